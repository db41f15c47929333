"""The classic text classifiers."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from clues_eval.methods.base import Count
from clues_eval.methods.linear.base import Features, Linear, both_classes
from clues_eval.protocol import Example, Predictor, Query, TaskInfo
from clues_eval.text.words import is_segmented, words_of


class _Counts:
    def __init__(self, unit: str, sizes: range, weighted: bool) -> None:
        self.unit, self.sizes, self.weighted = unit, sizes, weighted

    def fitted(self, queries: Sequence[Query], segmented: bool, state: Mapping[str, Any] | None = None) -> "_Counts":
        import numpy as np
        from sklearn.feature_extraction.text import TfidfVectorizer

        self.segmented = segmented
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
            words = words_of(segment, self.segmented)
            for parts in [words] if self.unit == "word" else [f" {word} " for word in words]:
                # A pair's two texts have terms of their own.
                terms += [
                    f"{index} {' '.join(parts[i : i + n])}" for n in self.sizes for i in range(len(parts) - n + 1)
                ]
        return terms

    def rows(self, queries: Sequence[Query]) -> Any:
        return self.vectorizer.transform(queries)

    def facts(self) -> dict[str, Any]:
        return {}

    def state(self) -> dict[str, Any]:
        idf = self.vectorizer.idf_.tolist() if self.weighted else None
        return {"terms": self.vectorizer.get_feature_names_out().tolist(), "idf": idf, "segmented": self.segmented}


class _Counting(Linear):
    def counts(self) -> _Counts:
        raise NotImplementedError

    def version_on(self, task: TaskInfo) -> int | None:
        return 2 if is_segmented(task) else None

    def features(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Features:
        return self.counts().fitted([example.query for example in train], is_segmented(task))

    def restored(self, state: Mapping[str, Any]) -> Features:
        return self.counts().fitted([], state.get("segmented", False), state)


class NaiveBayes(_Counting):
    """Multinomial naive Bayes over word counts, with Laplace smoothing."""

    alpha: Annotated[float, Field(gt=0)] = 1.0

    name: ClassVar[str] = "naive-bayes"

    def counts(self) -> _Counts:
        return _Counts("word", range(1, 2), weighted=False)

    def solve(self, rows: Any, classes: Sequence[int]) -> tuple[Any, Any]:
        from sklearn.naive_bayes import MultinomialNB

        model = MultinomialNB(alpha=self.alpha).fit(rows, classes)
        return model.feature_log_prob_, model.class_log_prior_


class Tfidf(_Counting):
    """TF-IDF of word 1-2-grams or character 2-5-grams, under logistic regression, an SVM or nearest neighbours."""

    analyzer: Literal["word", "char"] = "word"
    classifier: Literal["logistic", "svm", "knn"] = "logistic"
    neighbours: Count = 5

    name: ClassVar[str] = "tfidf"
    added: ClassVar[set[str]] = {"classifier", "neighbours"}

    def counts(self) -> _Counts:
        return _Counts(self.analyzer, range(1, 3) if self.analyzer == "word" else range(2, 6), weighted=True)

    def solve(self, rows: Any, classes: Sequence[int]) -> tuple[Any, Any]:
        from sklearn.svm import LinearSVC

        if self.classifier == "svm":
            return both_classes(LinearSVC(random_state=0).fit(rows, classes))
        return super().solve(rows, classes)

    def predictor(self, task: TaskInfo, features: Features, train: Sequence[Example]) -> Predictor:
        from clues_eval.methods.linear.neighbours import Neighbours

        if self.classifier == "knn":
            return Neighbours(task, features.rows, train, self.neighbours)
        return super().predictor(task, features, train)
