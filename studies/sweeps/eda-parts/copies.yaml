format: 1
method: cnn
tasks: [hotel, tnews]
shots: [500]
splits: [1, 2, 3]
set: {max_words: 48, augment: eda}
grid:
  augment.copies: [1, 4, 16]
