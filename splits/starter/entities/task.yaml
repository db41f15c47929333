format: 1
kind: ner
description: List every name of the requested type in a sentence. There may be none.
entity_types:
  List all the people names in the context: person
  List all the organizations in the context: organization
  List all the locations in the context: location
source: Written for clues-eval
credit: Model-written and model-labelled. It is for trying things out, and never ranks.
