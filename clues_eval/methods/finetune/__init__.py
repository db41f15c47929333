"""Fine-tuning: one training loop, the regimes that say which weights it changes, and its objectives."""
