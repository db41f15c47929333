"""What requests cost, and stopping before they cost too much."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clues_eval.backends.openai.ledger import Ledger
from clues_eval.errors import CluesError


@dataclass(frozen=True)
class Budget:
    command: str
    """All cells of one command draw on the same budget."""
    prices: tuple[float, float] | None
    """For a million prompt tokens, and for a million completion tokens."""
    most_cost: float | None
    most_tokens: int | None

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self.prices and (self.prices[0] * prompt_tokens + self.prices[1] * completion_tokens) / 1e6

    @contextmanager
    def reserving(self, prompt_tokens: int, completion_tokens: int) -> Iterator[Callable[[int, int], None]]:
        """Set aside the most that a request may use. It gives the function that reports what was used."""
        used: list[int] = [0, 0]

        def report(*tokens: int) -> None:
            used[:] = tokens

        if self.most_cost is None and self.most_tokens is None:
            yield report
            return
        tokens, cost = self._spend(prompt_tokens, completion_tokens)
        try:
            if self.most_tokens is not None and tokens > self.most_tokens:
                raise _exhausted(f"{self.most_tokens:,} tokens")
            if self.most_cost is not None and cost > self.most_cost:
                raise _exhausted(f"{self.most_cost:g}")
            yield report
        finally:
            self._spend(used[0] - prompt_tokens, used[1] - completion_tokens)

    def _spend(self, prompt_tokens: int, completion_tokens: int) -> tuple[int, float]:
        cost = self.cost(prompt_tokens, completion_tokens) or 0.0
        return Ledger().spend(self.command, prompt_tokens + completion_tokens, cost)


def _exhausted(budget: str) -> CluesError:
    return CluesError(
        f"the next request could pass the budget of {budget}, so the run stopped. "
        "Repeat the command to go on with a new budget; finished cells and cached replies are not paid for again"
    )
