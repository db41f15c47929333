"""Fitting a few linear weights under a Gaussian prior, and holding examples out."""

from collections.abc import Callable, Iterator, Sequence

import torch

_FOLDS = 5


def most_probable(loss: Callable[[torch.Tensor], torch.Tensor], prior: torch.Tensor, variance: float) -> torch.Tensor:
    """The weights that minimise a summed loss plus their squared distance from the prior."""
    shift = torch.zeros_like(prior, requires_grad=True)
    solver = torch.optim.LBFGS(
        [shift], max_iter=40, history_size=10, tolerance_change=1e-3, line_search_fn="strong_wolfe"
    )

    def objective() -> torch.Tensor:
        solver.zero_grad()
        total = loss(prior + shift) + shift.square().sum() / (2 * variance)
        total.backward()
        return total

    solver.step(objective)
    return prior + shift.detach()


def softmax_weights(rows: torch.Tensor, offsets: torch.Tensor, classes: torch.Tensor, variance: float) -> torch.Tensor:
    """Logistic regression that corrects the logits `offsets`."""
    return most_probable(
        lambda weights: torch.nn.functional.cross_entropy(rows @ weights + offsets, classes, reduction="sum"),
        torch.zeros(rows.shape[1], offsets.shape[1]),
        variance,
    )


class Scaler:
    """Standardises a block of features, and scales it so that a row has about this length, however wide it is."""

    def __init__(self, rows: torch.Tensor, length: float = 1.0) -> None:
        self.mean = rows.mean(0)
        spread = rows.std(0, correction=0)
        # A feature that barely varies in a few examples must not be blown up in the next.
        self.factor = length / (spread + 0.05 * spread.mean() + 1e-4) / rows.shape[1] ** 0.5

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        scaled: torch.Tensor = (rows - self.mean) * self.factor
        return scaled


def folds(count: int) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
    """Indices to learn from, and those held out."""
    for fold in range(min(_FOLDS, count)):
        yield [index for index in range(count) if index % _FOLDS != fold], range(fold, count, _FOLDS)
