"""Probing whether a method keeps the protocol. Each probe changes one thing that must not change an answer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from clues_eval.data.task import Task
from clues_eval.errors import AdapterError, CluesError, explain, origin
from clues_eval.protocol import Example, Method, Prediction, Query
from clues_eval.runner.cell import fit_copy, predict

_TEST_QUERIES = 9
_OTHER_QUERIES = 3
_CONFIRMING_FITS = 4


def check_method(build: Callable[[], Method], task: Task) -> list[str]:
    """Return the problems that the method shows on a task, in plain words.

    `build` should make the method from freshly loaded code, so that state kept in a class or a module shows.
    """
    try:
        return [problem for problem in _probes(build, task) if problem]
    except AdapterError as error:
        return [str(error)]
    except CluesError:
        raise
    except Exception as error:
        return [f"it raised {explain(error)}{origin(error)}"]


def _probes(build: Callable[[], Method], task: Task) -> Iterator[str | None]:
    shots = min(task.shots, default=0)
    splits = task.splits(shots)
    train = [item.example for item in task.train(shots, splits[0])]
    other = [_relabel(item.example, task.info.labels) for item in task.train(shots, splits[-1])]
    # A method that remembers an earlier fit shows it best on the examples of that fit.
    unseen = [e.query for e in other if e.answer and e.query not in [known.query for known in train]]
    queries = [item.query for item in task.test[:_TEST_QUERIES]] + unseen[:_OTHER_QUERIES]

    predictor = fit_copy(build(), task.info, train, 0)
    expected = predict(predictor, queries)

    def fresh_answers() -> list[Prediction]:
        return predict(fit_copy(build(), task.info, train, 0), queries)

    def changed(found: Sequence[Prediction], when: str, advice: str) -> str | None:
        difference = _first_difference(queries, expected, found)
        return difference and f"{when}, {difference}. {advice}"

    def instability(first: Sequence[Prediction], fits: int) -> str | None:
        again = (_first_difference(queries, first, fresh_answers()) for _ in range(fits))
        difference = next(filter(None, again), None)
        advice = "Draw all randomness from the seed that fit() is given, as in random.Random(seed)."
        return difference and f"it is not deterministic: fitted again with the same seed, {difference}. {advice}"

    if unstable := instability(expected, 1):
        yield unstable
        return  # every other probe would differ too, for no reason of its own

    alone = "Answer each query from the training set and that query alone."
    backwards = predict(predictor, queries[::-1])[::-1]
    problems = [changed(backwards, "it depends on query order: with the queries reversed", alone)]

    singly = [predict(predictor, [query])[0] for query in queries]
    problems.append(changed(singly, "it depends on the other queries: asked one at a time", alone))

    method = build()
    predict(fit_copy(method, task.info, other, 1), queries)
    after = predict(fit_copy(method, task.info, train, 0), queries)
    advice = "Keep what is learned on the instance, not in a class attribute, a global or a file."
    problems.append(changed(after, "state leaks between fits: after a fit on other examples", advice))

    # Two random fits can agree by chance, so make sure before another cause is named.
    unstable = instability(fresh_answers(), _CONFIRMING_FITS) if any(problems) else None
    yield from [unstable] if unstable else problems


def _relabel(example: Example, labels: Sequence[str]) -> Example:
    """Give the example another label, so that anything that leaks from it is wrong and stands out."""
    if not labels:
        return example
    return replace(example, answer=frozenset(labels[labels.index(label) - 1] for label in example.answer))


def _first_difference(
    queries: Sequence[Query], expected: Sequence[Prediction], found: Sequence[Prediction]
) -> str | None:
    for query, old, new in zip(queries, expected, found, strict=True):
        before, after = (sorted(p.answer) if p.status == "ok" else p.status for p in (old, new))
        if before != after:
            return f"its answer for {query.context[:40]!r} went from {before} to {after}"
    return None
