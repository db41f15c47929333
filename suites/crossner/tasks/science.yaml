format: 1
kind: ner
metric: entity-f1
description: >-
  List every name of the requested type in a sentence from Wikipedia about the natural sciences. There may be none.
  A name has only its most specific type.
entity_types:
  List all the academic journals in the context: academic journal
  List all the astronomical objects in the context: astronomical object
  List all the awards in the context: award
  List all the chemical compounds in the context: chemical compound
  List all the chemical elements in the context: chemical element
  List all the countries in the context: country
  List all the disciplines in the context: discipline
  List all the enzymes in the context: enzyme
  List all the events in the context: event
  List all the locations in the context: location
  List all the miscellaneous entities in the context: miscellaneous entity
  List all the other organisations in the context: organisation
  List all the other people in the context: person
  List all the proteins in the context: protein
  List all the scientists in the context: scientist
  List all the theories in the context: theory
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
