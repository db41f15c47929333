"""Answering queries that do not all share one prefix."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

from clues_eval.methods.icl.predictor import GenerativePredictor
from clues_eval.protocol import Prediction, Query

Route = TypeVar("Route", bound=Hashable)


class RoutedPredictor(Generic[Route]):
    """Groups queries by their `route`, and answers each group with the predictor that `build` makes for it.

    The predictors share a back end, which holds one prefix, so only the latest is kept. The `first` is built at once,
    so that bad settings fail in `fit`.
    """

    def __init__(
        self, route: Callable[[Query], Route], build: Callable[[Route], GenerativePredictor], first: Route
    ) -> None:
        self._route, self._build = route, build
        self._latest, self._predictor, self._items_cut = first, build(first), 0
        self._facts = self._predictor.facts()

    def facts(self) -> dict[str, Any]:
        return self._facts | {"items_cut": self._items_cut}

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        groups: dict[Route, list[int]] = {}
        for index, query in enumerate(queries):
            groups.setdefault(self._route(query), []).append(index)
        self._items_cut, predictions = 0, dict[int, Prediction]()
        for route, indices in groups.items():
            if route != self._latest:
                self._latest, self._predictor = route, self._build(route)
            predictions.update(zip(indices, self._predictor.predict([queries[n] for n in indices]), strict=True))
            self._items_cut += self._predictor.items_cut
        return [predictions[index] for index in range(len(queries))]
