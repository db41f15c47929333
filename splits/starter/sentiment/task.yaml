format: 1
kind: classification
description: Decide whether a short review is positive or negative.
labels: [negative, positive]
label_words: {negative: terrible, positive: great}
templates:
  default:
    cloze: "{context} It was {mask}."
    prompt: "Review: {context}\nSentiment:"
  verdict:
    cloze: "{context} All in all, it is {mask}."
    prompt: "{context}\nIs this review positive or negative?\nAnswer:"
source: Written for clues-eval
credit: Model-written and model-labelled. It is for trying things out, and never ranks.
