"""What the server remembers, all of it in memory, and when it forgets."""

import gc
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sojourn.app.order import Order
from sojourn.app.reading import Reading
from sojourn.app.runs import Run

# How long work is kept once no page shows it: enough for a reload, or to reopen a closed tab.
CLOSED_SECONDS = 90


@dataclass
class Step:
    """One order and what came of it. Each has its own address, so Back undoes a choice."""

    order: Order
    reading: Reading | None = None
    run: Run | None = None
    cancelled: bool = False

    def cancel(self) -> None:
        """Stop the analysis, if one is under way."""
        if self.run and self.run.outcome is None:
            self.run.stop()
            self.run, self.cancelled = None, True


@dataclass
class Session:
    """The work on one file."""

    key: str = field(default_factory=lambda: secrets.token_urlsafe(9))
    steps: list[Step] = field(default_factory=list)
    holders: int = 0
    heard: float = field(default_factory=time.monotonic)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep it while a page is open, or is waiting for its file to be read."""
        self.holders += 1
        try:
            yield
        finally:
            self.holders, self.heard = self.holders - 1, time.monotonic()

    @property
    def abandoned(self) -> bool:
        """Whether its pages have gone."""
        return not self.holders and time.monotonic() - self.heard > CLOSED_SECONDS

    def add(self, order: Order) -> int:
        """The number of a new step."""
        self.steps.append(Step(order))
        return len(self.steps) - 1

    def cancel(self) -> None:
        """Stop any analysis."""
        for step in self.steps:
            step.cancel()


class Sessions(dict[str, Session]):
    """The sessions, by key."""

    def begin(self, order: Order) -> Session:
        """A new session, whose first step is this order."""
        session = Session()
        session.add(order)
        self[session.key] = session
        return session

    def forget(self, key: str) -> None:
        """Drop a session's files, choices and results."""
        if key in self:
            self.pop(key).cancel()
            gc.collect()

    def sweep(self) -> None:
        """Forget those whose pages have gone."""
        for key in [key for key, own in self.items() if own.abandoned]:
            self.forget(key)
