format: 1
kind: classification
metric: accuracy
language: zh
description: 判断一条电商评论是好评（Positive）还是差评（Negative）。
question: Positive还是Negative？
labels: [Negative, Positive]
label_words: {Negative: 差, Positive: 好}
templates:
  # The label words are those of FewCLUE's LM-BFF baseline (Xu et al. 2021).
  default:
    cloze: "{context}。总之很{mask}。"
    prompt: "评论：{context}\n情感："
  leading:
    cloze: "这是一条{mask}评：{context}"
    prompt: "{context}\n这条评论是Positive还是Negative？\n答案："
source: EPRSTMT, reviews of products sold online, from FewCLUE (Xu et al. 2021)
credit: Xu et al. 2021, and those who collected and labelled the reviews
