format: 1
kind: classification
description: 判断新闻标题的类别。
question: 什么类别？
language: zh
labels: [故事, 文化, 娱乐, 体育, 财经, 房产, 汽车, 教育, 科技, 军事, 旅游, 国际, 股票, 农业, 电竞]
templates:
  default:
    cloze: "{mask}新闻：{context}"
