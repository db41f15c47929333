"""How many requests may be on their way at once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Throttle:
    """A rate limit halves the number, and each round of successes adds one, as in TCP."""

    def __init__(self, most: int) -> None:
        self.most, self.limit = most, float(most)
        self._running = self._cuts = 0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[Callable[[], None]]:
        """Waits for room. It gives the function that reports a rate limit."""
        with self._changed:
            self._changed.wait_for(lambda: self._running < int(self.limit))
            self._running += 1
            cuts = self._cuts

        def back_off() -> None:
            with self._changed:
                if cuts == self._cuts:  # requests that were sent together are refused together
                    self.limit, self._cuts = max(self.limit / 2, 1), cuts + 1

        succeeded = False
        try:
            yield back_off
            succeeded = True
        finally:
            with self._changed:
                self._running -= 1
                self.limit = min(self.limit + succeeded / self.limit, self.most)
                self._changed.notify_all()
