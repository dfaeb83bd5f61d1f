"""What the server remembers, all of it in memory, and when it forgets."""

import gc
import secrets
import time
from dataclasses import dataclass, field

from sojourn.app.order import Order
from sojourn.app.reading import Reading
from sojourn.app.runs import Run

# A page says when it is left. The next page, or another tab, then has this long to be heard, and
# browsers let a tab in the background speak only once a minute.
CLOSED_SECONDS = 90
# For a page that falls silent without a word, because its browser crashed or put it to sleep.
SILENT_SECONDS = 3600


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
    expires: float = field(default_factory=lambda: time.monotonic() + SILENT_SECONDS)

    def keep_for(self, seconds: float) -> None:
        """Forget it after this long, unless it is heard from."""
        self.expires = time.monotonic() + seconds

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
        for key in [key for key, own in self.items() if own.expires < time.monotonic()]:
            self.forget(key)
