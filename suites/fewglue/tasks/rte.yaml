format: 1
kind: pair
metric: accuracy
description: Decide whether the hypothesis follows from the premise (entailment) or does not (not_entailment).
question: entailment or not_entailment?
labels: [entailment, not_entailment]
label_words: {entailment: "Yes", not_entailment: "No"}
templates:
  # The clozes and the label words are those of PET (Schick and Schütze 2021).
  default:
    cloze: "{first}? {mask}, {second}"
    prompt: "Premise: {first}\nHypothesis: {second}\nRelation:"
  quoted:
    cloze: '"{first}"? {mask}, "{second}"'
    prompt: "{first}\n{second}\nIs this entailment or not_entailment?\nAnswer:"
source: The RTE challenges 1, 2, 3 and 5, sampled by FewGLUE (Schick and Schütze 2021)
credit: Dagan et al. 2006, Bar-Haim et al. 2006, Giampiccolo et al. 2007, Bentivogli et al. 2009, and their annotators
