format: 1
method: prompt-ft
tasks: [hotel, tnews]
shots: [500]
splits: [1]
set:
  model: google-bert/bert-base-chinese
  window: 40
  learning_rate: 1e-4
  batch_size: 16
  epochs: 4
  augment.copies: 4
grid:
  tuning: [top]
  augment: [none, eda]
