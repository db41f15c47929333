"""The classic text classifiers."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from clues_eval.methods.linear import Features, Linear
from clues_eval.models.spans import UNSPACED
from clues_eval.types import Query

# In a script without spaces, each character counts as a word.
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[^\w\s]")


class _Counts:
    def __init__(self, unit: str, sizes: range, weighted: bool) -> None:
        self.unit, self.sizes, self.weighted = unit, sizes, weighted

    def fitted(self, queries: Sequence[Query], state: Mapping[str, Any] | None) -> "_Counts":
        import numpy as np
        from sklearn.feature_extraction.text import TfidfVectorizer

        weighting = {"sublinear_tf": True} if self.weighted else {"use_idf": False, "norm": None}
        self.vectorizer = TfidfVectorizer(analyzer=self._terms, vocabulary=state and state["terms"], **weighting)
        if state and self.weighted:
            self.vectorizer.idf_ = np.array(state["idf"])
        else:
            self.vectorizer.fit(queries or [Query("", "")])
        return self

    def _terms(self, query: Query) -> list[str]:
        terms = []
        for index, segment in enumerate(query.segments):
            words = _WORD.findall(segment.casefold())
            for parts in [words] if self.unit == "word" else [f" {word} " for word in words]:
                # A pair's two texts have terms of their own.
                terms += [
                    f"{index} {' '.join(parts[i : i + n])}" for n in self.sizes for i in range(len(parts) - n + 1)
                ]
        return terms

    def __call__(self, queries: Sequence[Query]) -> Any:
        return self.vectorizer.transform(queries)

    def facts(self) -> dict[str, Any]:
        return {}

    def state(self) -> dict[str, Any]:
        idf = self.vectorizer.idf_.tolist() if self.weighted else None
        return {"terms": self.vectorizer.get_feature_names_out().tolist(), "idf": idf}


class NaiveBayes(Linear):
    """Multinomial naive Bayes over word counts, with Laplace smoothing."""

    alpha: Annotated[float, Field(gt=0)] = 1.0

    name: ClassVar[str] = "naive-bayes"

    def features(self, queries: Sequence[Query], state: Mapping[str, Any] | None) -> Features:
        return _Counts("word", range(1, 2), weighted=False).fitted(queries, state)

    def solve(self, rows: Any, classes: Sequence[int]) -> tuple[Any, Any]:
        from sklearn.naive_bayes import MultinomialNB

        model = MultinomialNB(alpha=self.alpha).fit(rows, classes)
        return model.feature_log_prob_, model.class_log_prior_


class Tfidf(Linear):
    """Logistic regression over TF-IDF of word 1-2-grams, or of character 2-5-grams."""

    analyzer: Literal["word", "char"] = "word"

    name: ClassVar[str] = "tfidf"

    def features(self, queries: Sequence[Query], state: Mapping[str, Any] | None) -> Features:
        sizes = range(1, 3) if self.analyzer == "word" else range(2, 6)
        return _Counts(self.analyzer, sizes, weighted=True).fitted(queries, state)
