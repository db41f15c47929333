format: 1
kind: pair
metric: accuracy
description: >-
  Decide whether the speaker of the premise holds the hypothesis to be true (entailment), holds it to be false
  (contradiction), or leaves it open (neutral).
question: entailment, neutral or contradiction?
labels: [entailment, neutral, contradiction]
label_words: {entailment: "Yes", neutral: Maybe, contradiction: "No"}
templates:
  # The clozes and the label words are those of PET (Schick and Schütze 2021).
  default:
    cloze: "{first}? {mask}, {second}."
    prompt: "Premise: {first}\nHypothesis: {second}\nRelation:"
  quoted:
    cloze: '"{first}"? {mask}, "{second}"'
    prompt: "{first}\n{second}\nIs this entailment, neutral or contradiction?\nAnswer:"
source: The CommitmentBank, sampled by FewGLUE (Schick and Schütze 2021)
credit: de Marneffe, Simons and Tonhauser 2019, and the crowd workers who labelled it
