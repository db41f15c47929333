from clues_eval.cli import main

main()
