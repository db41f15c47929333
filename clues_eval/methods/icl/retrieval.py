"""Finding the training shots that are most like a query (Liu et al. 2022)."""

from collections.abc import Sequence
from functools import partial

from sklearn.feature_extraction.text import TfidfVectorizer

from clues_eval.protocol import Query, TaskInfo
from clues_eval.text.prompting import Shot
from clues_eval.text.words import is_segmented, words_of


class Retriever:
    """Ranks shots by the cosine between the TF-IDF vectors of their contexts and a query's."""

    def __init__(self, task: TaskInfo, shots: Sequence[Shot]) -> None:
        words = partial(words_of, segmented=is_segmented(task))
        # The empty term keeps the vocabulary from being empty.
        self._vectorizer = TfidfVectorizer(analyzer=lambda text: words(text) or [""], sublinear_tf=True)
        self._vectors = self._vectorizer.fit_transform([shot[0].query.context for shot in shots])

    def nearest(self, query: Query, count: int) -> tuple[int, ...]:
        """The indices of the `count` nearest shots, the nearest first. Of equally near ones, the earlier wins."""
        cosines = (self._vectors @ self._vectorizer.transform([query.context]).T).toarray()[:, 0]
        return tuple((-cosines).argsort(kind="stable")[:count].tolist())
