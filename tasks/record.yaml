format: 1
kind: mrc
description: Read a news passage, and name the entity in it that fills the gap marked @placeholder.
placeholder: "@placeholder"
templates:
  # The default cloze follows PET (Schick and Schütze 2021): the passage, then the sentence with its gap.
  default:
    cloze: "{context} {question}"
    prompt: "Passage: {context}\nQuestion: {question}\nAnswer:"
source: ReCoRD, sampled by CLUES (Mukherjee et al. 2021)
credit: Zhang et al. 2018, and the crowd workers who validated it; the text is from CNN and the Daily Mail
