"""Fine-tuning: the settings of `classic-ft` and `prompt-ft`, and the objective that each uses for each kind of task."""
