format: 1
method: prompt-ft
tasks: [news]
shots: [0, 10, 30, 100]
splits: [1]
set: {model: google-bert/bert-base-uncased}
grid:
  tuning: [full]
