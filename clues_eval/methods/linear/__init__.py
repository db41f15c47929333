"""Linear classifiers over word counts or sentence embeddings."""
