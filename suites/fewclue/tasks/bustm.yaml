format: 1
kind: pair
metric: accuracy
language: zh
description: 判断对语音助手说的两句话意思相同（same）还是不同（different）。
question: same还是different？
labels: [different, same]
label_words: {different: 不, same: 很}
templates:
  default:
    cloze: "“{first}”和“{second}”的意思{mask}相似。"
    prompt: "句子一：{first}\n句子二：{second}\n意思："
  leading:
    cloze: "下面两句话{mask}像：{first}。{second}"
    prompt: "{first}\n{second}\n这两句话的意思是same还是different？\n答案："
source: BUSTM, pairs of requests to OPPO's assistant XiaoBu, from FewCLUE (Xu et al. 2021)
credit: OPPO's XiaoBu team and Xu et al. 2021, and those who labelled the pairs
