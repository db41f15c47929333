format: 1
tasks: [news]
shots: [all]
splits: [1]  # every split holds the same examples
grid:
  method: [naive-bayes, tfidf, embed, cnn, transformer, rnn]
