format: 1
kind: classification
description: Decide whether a comment is positive or negative.
labels: [negative, positive]
label_words: {negative: terrible, positive: great}
templates:
  default:
    cloze: "{context} It was {mask}."
  verdict:
    cloze: "{context} All in all, it is {mask}."
  first:
    cloze: "This is {mask}: {context}"
