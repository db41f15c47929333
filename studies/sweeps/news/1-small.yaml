format: 1
tasks: [news]
shots: [10, 30, 100, 1000]
splits: [1, 2, 3]
grid:
  method: [naive-bayes, tfidf, embed, cnn, transformer, rnn]
