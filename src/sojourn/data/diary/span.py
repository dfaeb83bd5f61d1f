"""When a diary was kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.appearance import as_text
from sojourn.data.cells.dates import parse_date
from sojourn.data.cells.times import month_number, month_start
from sojourn.data.clock import DAYS, Clock
from sojourn.errors import DataError
from sojourn.wording import Option

Stretches: TypeAlias = str | Sequence[Any]
FARTHEST_YEARS = 30


@dataclass(frozen=True)
class Span:
    """The first day and the day after the last, where given, and the breaks between.

    Days count from 1970. For a diary of numbered periods they are its own numbers.
    """

    start: int | None
    stop: int | None
    breaks: tuple[tuple[int, int], ...]

    @classmethod
    def given(
        cls, clock: Clock, start: object, end: object, not_kept: Stretches | None, order: str | None
    ) -> Self:
        """The span that the options describe."""
        first = None if start is None else _bounds(start, "start", clock, order)[0]
        stop = None if end is None else _bounds(end, "end", clock, order)[1]
        if first is not None and stop is not None and stop <= first:
            raise DataError(f"The diary's end, {end}, is before its start, {start}. Correct one.")
        breaks: list[tuple[int, int]] = []
        for low, high in sorted(_stretch(each, clock, order) for each in _each(not_kept)):
            if breaks and low <= breaks[-1][1]:
                low, high = breaks[-1][0], max(high, breaks.pop()[1])
            breaks.append((low, high))
        return cls(first, stop, tuple(breaks))

    def kept(self, low: IntArray, high: IntArray) -> IntArray:
        """How many of the days from each `low` up to its `high` the diary was kept."""
        if self.start is not None:
            low = np.maximum(low, self.start)
        if self.stop is not None:
            high = np.minimum(high, self.stop)
        days = (high - low).clip(0)
        for first, stop in self.breaks:
            days -= np.maximum(np.minimum(high, stop) - np.maximum(low, first), 0)
        return np.asarray(days)

    def refuse_far(self, times: FloatArray, clock: Clock) -> None:
        """Refuse a start or an end that lies decades from every row, as a mistyped year does."""
        early = 0 if self.start is None else times.min() - self.start
        late = 0 if self.stop is None else self.stop - times.max()
        years = max(early, late) * (DAYS[clock.unit] / DAYS["year"] if clock.unit else 0)
        if years > FARTHEST_YEARS:
            option = "start" if early > late else "end"
            raise DataError(
                "{option} is {years:,.0f} years from the nearest row. Correct it.",
                code="far-span",
                option=Option(option),
                years=years,
            )


def _each(not_kept: Stretches | None) -> Sequence[Any]:
    if not_kept is None:
        return []
    if isinstance(not_kept, str):
        return not_kept.split(",") if not_kept.count("..") > 1 else [not_kept]
    bare = all(not isinstance(each, list | tuple) and ".." not in str(each) for each in not_kept)
    return [not_kept] if isinstance(not_kept, tuple) and len(not_kept) == 2 and bare else not_kept


def _stretch(given: Any, clock: Clock, order: str | None) -> tuple[int, int]:
    ends = given if isinstance(given, list | tuple) else re.split(r"\.\.| to ", as_text(given))
    if len(ends) in (1, 2):
        low = _bounds(ends[0], "not_kept", clock, order)[0]
        high = _bounds(ends[-1], "not_kept", clock, order)[1]
        if low < high:
            return low, high
    raise DataError(
        "{given:shown} is not a stretch from one day to a later one. Write it like "
        "{--not-kept=2026-03-01..2026-03-14}.",
        code="bad-stretch",
        given=given,
    )


def _bounds(value: object, option: str, clock: Clock, order: str | None) -> tuple[int, int]:
    """The first day of what the value names, and the day after its last."""
    text = as_text(value)
    if not clock.dated:
        if not re.fullmatch(r"-?\d{1,15}", text):
            raise DataError(
                "The diary numbers its periods, so {option} must be a whole number, not "
                "{value:shown}.",
                code="bad-period-option",
                option=Option(option),
                value=value,
            )
        return int(text), int(text) + 1
    day = parse_date(value, option, order).astype("datetime64[D]").astype(np.int64)
    if re.fullmatch(r"\d{4}[-/]\d\d?|(\d\d?[-/]|[A-Za-z]+ )\d{4}", text):
        return int(day), int(month_start(month_number(np.array([day])) + 1)[0])
    return int(day), int(day) + (7 if re.fullmatch(r"\d{4}-?W\d\d", text) else 1)
