"""Intermediate training (Phang et al. 2018): models that practised on labelled data outside CLUES, as `auto`'s sources.

`data` reads the public data sets, `python -m studies.intermediate` trains the models, and `method` runs them.
"""
