format: 1
kind: classification
description: 判断酒店评论的好坏。
question: 差还是好？
language: zh
labels: [差, 好]
templates:
  default:
    cloze: "很{mask}。{context}"
