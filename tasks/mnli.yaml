format: 1
kind: pair
description: >-
  Decide whether the hypothesis follows from the premise (entailment), conflicts with it
  (contradiction), or does neither (neutral).
labels: [entailment, neutral, contradiction]
label_words: {entailment: "Yes", neutral: Maybe, contradiction: "No"}
templates:
  # The default cloze and the label words are those of the CLUES authors, from LM-BFF.
  # No template uses {question}: the official one misspells "contradiction".
  default:
    cloze: "{first}? {mask}, {second}"
    prompt: "Premise: {first}\nHypothesis: {second}\nRelation:"
  quoted:
    cloze: '"{first}" {mask}, "{second}"'
    prompt: "{first}\n{second}\nIs this entailment, neutral or contradiction?\nAnswer:"
  asked:
    cloze: "{first} Does that mean: {second} {mask}."
    prompt: "Given: {first}\nClaim: {second}\nVerdict:"
source: MultiNLI, sampled by CLUES (Mukherjee et al. 2021)
credit: Williams, Nangia and Bowman 2018, and the crowd workers who wrote and labelled it
