format: 1
kind: ner
metric: entity-f1
description: >-
  List every name of the requested type in a sentence from Wikipedia about artificial intelligence. There may be none.
  A name has only its most specific type.
entity_types:
  List all the algorithms in the context: algorithm
  List all the conferences in the context: conference
  List all the countries in the context: country
  List all the fields in the context: field
  List all the locations in the context: location
  List all the metrics in the context: metric
  List all the miscellaneous entities in the context: miscellaneous entity
  List all the other organisations in the context: organisation
  List all the other people in the context: person
  List all the products in the context: product
  List all the programming languages in the context: programming language
  List all the researchers in the context: researcher
  List all the tasks in the context: task
  List all the universities in the context: university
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
