format: 1
kind: mrc
description: Answer the question with a short span of the passage. The passage may hold no answer.
allows_empty: true
templates:
  # The default cloze follows FewshotQA (Chada and Natarajan 2021).
  default:
    cloze: "Question: {question} Answer: {mask}. Context: {context}"
    prompt: "Passage: {context}\nQuestion: {question}\nAnswer:"
  plain:
    cloze: "{context} {question} {mask}."
    prompt: "{context}\nQ: {question}\nA:"
source: SQuAD 2.0, sampled by CLUES (Mukherjee et al. 2021)
credit: Rajpurkar, Jia and Liang 2018, and the crowd workers who wrote and answered the questions
