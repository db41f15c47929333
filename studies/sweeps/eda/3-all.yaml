format: 1
tasks: [hotel, tnews]
shots: [all]
splits: [1]
set: {max_words: 48}
grid:
  method: [cnn, rnn]
  augment: [none, eda]
