format: 1
kind: pair
metric: accuracy
language: zh
description: 判断假设是能由前提推出（entailment），与前提矛盾（contradiction），还是两者都不是（neutral）。
question: entailment、neutral还是contradiction？
labels: [entailment, neutral, contradiction]
label_words: {entailment: 所以, neutral: 而且, contradiction: 但是}
templates:
  # The mask is the connective between the two sentences, as in PET (Schick and Schütze 2021).
  default:
    cloze: "{first}，{mask}{second}"
    prompt: "前提：{first}\n假设：{second}\n关系："
  quoted:
    cloze: "“{first}”，{mask}“{second}”"
    prompt: "{first}\n{second}\n这是entailment、neutral还是contradiction？\n答案："
source: OCNLI, sampled by FewCLUE (Xu et al. 2021)
credit: Hu et al. 2020, and the students who wrote and labelled it
