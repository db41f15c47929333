format: 1
kind: ner
metric: entity-f1
description: >-
  List every name of the requested type in a sentence from Wikipedia about politics. There may be none.
  A name has only its most specific type.
entity_types:
  List all the countries in the context: country
  List all the elections in the context: election
  List all the events in the context: event
  List all the locations in the context: location
  List all the miscellaneous entities in the context: miscellaneous entity
  List all the other organisations in the context: organisation
  List all the other people in the context: person
  List all the political parties in the context: political party
  List all the politicians in the context: politician
templates:
  # The same wording as for the NER tasks of CLUES.
  default:
    cloze: "{context} The {type} named here is {mask}."
    prompt: "Context: {context}\nQuestion: {question}\nAnswer:"
  listed:
    cloze: "{context} Name of the {type}: {mask}."
    prompt: "Sentence: {context}\nEach {type} named:"
source: CrossNER (Liu et al. 2021)
credit: Liu et al. 2021, and their annotators; the text is from Wikipedia
