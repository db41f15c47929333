format: 1
kind: mrc
description: Answer the question with a short span of the passage. The passage may hold no answer.
allows_empty: true
source: Written for clues-eval
credit: Model-written and model-labelled. It is for trying things out, and never ranks.
