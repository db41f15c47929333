format: 1
method: cnn
tasks: [hotel, tnews]
shots: [500]
splits: [1, 2, 3]
set: {max_words: 48, augment: eda, augment.copies: 4, augment.replace: 0, augment.insert: 0, augment.delete: 0}
grid:
  augment.swap: [0.1, 0.3]
