format: 1
kind: classification
metric: accuracy
language: zh
description: 判断一条新闻标题属于哪个类别。
question: 这条新闻属于哪个类别？
labels: [news_agriculture, news_car, news_culture, news_edu, news_entertainment, news_finance, news_game, news_house,
  news_military, news_sports, news_stock, news_story, news_tech, news_travel, news_world]
label_words:
  news_agriculture: 农业
  news_car: 汽车
  news_culture: 文化
  news_edu: 教育
  news_entertainment: 娱乐
  news_finance: 财经
  news_game: 电竞
  news_house: 房产
  news_military: 军事
  news_sports: 体育
  news_stock: 股票
  news_story: 故事
  news_tech: 科技
  news_travel: 旅游
  news_world: 国际
templates:
  # The default cloze is the one with which FewCLUE explains PET (Xu et al. 2021).
  default:
    cloze: "下面报导一则{mask}新闻。{context}"
    prompt: "标题：{context}\n类别："
  trailing:
    cloze: "{context}。这是一条{mask}新闻。"
    prompt: "{context}\n这条新闻属于哪个类别？\n答案："
source: TNEWS, headlines from Toutiao, from CLUE (Xu et al. 2020), sampled by FewCLUE (Xu et al. 2021)
credit: Xu et al. 2020, and those who collected and labelled the headlines
