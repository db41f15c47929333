format: 1
kind: pair
description: Decide whether the hypothesis follows from the premise, conflicts with it, or does neither.
labels: [entailment, neutral, contradiction]
label_words: {entailment: "Yes", neutral: Maybe, contradiction: "No"}
templates:
  default:
    cloze: "{first}? {mask}, {second}"
  quoted:
    cloze: '"{first}" {mask}, "{second}"'
  asked:
    cloze: "{first} Does that mean: {second} {mask}."
