class Nearest:
    def __init__(self, lowercase=True):  # only store settings here; load models in fit
        self.lowercase = lowercase

    def fit(self, task, train, seed):
        self.train = train
        return self

    def words(self, query):
        text = f"{query.context} {query.question}"
        return set((text.lower() if self.lowercase else text).split())

    def predict(self, queries):  # one collection of strings for each query
        return [max(self.train, key=lambda e: len(self.words(e.query) & self.words(q))).answer for q in queries]
