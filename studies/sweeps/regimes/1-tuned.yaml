format: 1
method: classic-ft
tasks: [sentiment]
splits: [1]
set: {model: openai-community/gpt2, batch_size: 8}
grid:
  tuning: [lora, full, lp-ft, soft-prompt, top]
  epochs: [4]
