format: 1
method: embed
tasks: [news]
shots: [10, 30, 100, 1000]
splits: [1]
grid:
  model: [google-bert/bert-base-uncased]
