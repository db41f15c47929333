# Prompted methods read the description, question, templates and label words: improve them.
format: 1
kind: classification
description: Choose the label that fits the text.
question: negative or positive?
language: en
labels:
- negative
- positive
allows_empty: false
max_answers: 1
label_words:
  negative: negative
  positive: positive
templates:
  default:
    cloze: '{context} {question} {mask}.'
    prompt: "Text: {context}\nQuestion: {question}\nAnswer:"
