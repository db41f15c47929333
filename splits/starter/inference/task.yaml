format: 1
kind: pair
description: >-
  Decide whether the hypothesis follows from the premise (entailment), conflicts with it
  (contradiction), or does neither (neutral).
labels: [entailment, neutral, contradiction]
label_words: {entailment: "Yes", neutral: Maybe, contradiction: "No"}
templates:
  default:
    cloze: "{first}? {mask}, {second}"
    prompt: "Premise: {first}\nHypothesis: {second}\nRelation:"
source: Written for clues-eval
credit: Model-written and model-labelled. It is for trying things out, and never ranks.
