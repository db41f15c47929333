format: 1
kind: ner
description: List every name of the requested type in a line from Wikipedia. There may be none.
entity_types:
  List all the people names in the context: person
  List all the organizations in the context: organization
  List all the locations in the context: location
templates:
  default:
    cloze: "{context} The {type} named here is {mask}."
    prompt: "Context: {context}\nQuestion: {question}\nAnswer:"
  listed:
    cloze: "{context} Name of the {type}: {mask}."
    prompt: "Sentence: {context}\nEach {type} named:"
source: WikiANN (English), sampled by CLUES (Mukherjee et al. 2021)
credit: Pan et al. 2017, who derived the labels from the links of Wikipedia's editors
