format: 1
kind: pair
metric: accuracy
description: Read a passage from Wikipedia, and decide whether the answer to the question is yes (true) or no (false).
question: true or false?
labels: ["false", "true"]
label_words: {"false": "No", "true": "Yes"}
templates:
  # The clozes and the label words are those of PET (Schick and Schütze 2021).
  default:
    cloze: "{first} Question: {second}? Answer: {mask}."
    prompt: "Passage: {first}\nQuestion: {second}? True or false?\nAnswer:"
  based:
    cloze: "{first} Based on the previous passage, {second}? {mask}."
    prompt: "{first}\nBased on the previous passage, {second}? True or false?\nAnswer:"
source: BoolQ, sampled by FewGLUE (Schick and Schütze 2021)
credit: Clark et al. 2019, and the annotators who answered the questions; the text is from Wikipedia
