format: 1
tasks: [hotel, tnews]
shots: [500]
splits: [1, 2, 3]
set: {max_words: 48}
grid:
  method: [cnn, rnn]
  augment: [none, eda]
