"""The experiments behind docs/findings.md and docs/studies.md, and the code that writes their tables."""
