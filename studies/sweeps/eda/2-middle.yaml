format: 1
tasks: [hotel]
shots: [2000]
splits: [1]
set: {max_words: 48}
grid:
  method: [cnn, rnn]
  augment: [none, eda]
