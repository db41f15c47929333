"""Run the command line as `python -m clues_eval`."""

from clues_eval.cli import main

main()
