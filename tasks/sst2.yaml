format: 1
kind: classification
description: Decide whether a phrase from a film review is positive or negative.
labels: [negative, positive]
label_words: {negative: terrible, positive: great}
templates:
  # The default cloze and the label words are those of the CLUES authors, from LM-BFF.
  default:
    cloze: "{context} It was {mask}."
    prompt: "Review: {context}\nSentiment:"
  verdict:
    cloze: "{context} All in all, it is {mask}."
    prompt: "{context}\nIs this review positive or negative?\nAnswer:"
  film:
    cloze: "The film is {mask}: {context}"
    prompt: "A critic wrote: {context}\nThe critic's opinion is"
source: Stanford Sentiment Treebank, sampled by CLUES (Mukherjee et al. 2021)
credit: Socher et al. 2013, and the crowd workers who labelled it
