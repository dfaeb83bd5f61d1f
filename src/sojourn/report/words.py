"""Numbers, chances and times as a reader would say them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sojourn.data.clock import DAYS, Clock

SPELL_NAMES = {2: ("quiet", "bad"), 3: ("quiet", "middling", "bad")}
# An interval's lower end is written as 0 if it is tiny, and under this share of the upper one.
NEGLIGIBLE = 1e-3
# The share by which 30 days fall short of a month.
WHOLE_DAYS = 0.015


def number(value: float, digits: int = 2) -> str:
    """At least `digits` significant figures and every whole one. Blank if it is not known."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        text = "\N{INFINITY}" if value > 0 else "-\N{INFINITY}"
    elif value == 0:
        text = "0"
    elif not 1e-6 <= abs(value) < 1e9:
        text = f"{value:.{digits - 1}e}"
    else:
        rounded = float(f"{value:.{digits - 1}e}")
        text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def plain(value: float) -> str:
    """A count or a time: without decimals if it is whole, and otherwise to three figures."""
    return f"{value:.0f}" if float(value).is_integer() else number(value, 3).replace(",", "")


def span(lower: float, upper: float, digits: int = 2) -> str:
    """The two ends of an interval, or nothing if they are not known."""
    if math.isnan(lower + upper):
        return ""
    if 0 < lower < NEGLIGIBLE * upper < math.inf and lower < 1e-4:
        lower = 0
    reach = "or more" if lower < upper == math.inf else f"to {number(upper, digits)}"
    return f"{number(lower, digits)} {reach}"


def figures(lower: float, upper: float) -> int:
    """Two significant figures, or three where those would blur so narrow an interval."""
    return 3 if 0 < upper - lower < 0.15 * abs(upper) else 2


def estimated(estimate: float, lower: float, upper: float, unit: str = "") -> str:
    """An estimate, with its interval in brackets if it has one."""
    digits = figures(lower, upper)
    interval = span(lower, upper, digits)
    return number(estimate, digits) + unit + (f" ({interval})" if interval else "")


def ranged(value: float, lower: float, upper: float, after: str = "") -> str:
    """An estimate and whatever comes `after` it, then its interval, which is named as one."""
    digits = figures(lower, upper)
    interval = span(lower, upper, digits)
    return number(value, digits) + after + (f" (95% interval {interval})" if interval else "")


def percent(share: float) -> str:
    """A share in whole percent, which never rounds to none or to all."""
    if math.isnan(share):
        return ""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def frequency(chance: float, one: str = " time", several: str = " times") -> str:
    """A chance as a natural frequency, which never claims certainty: "about 7 times in 10"."""
    if chance < 0.01:
        return f"less than 1{one} in 100"
    if chance > 0.99:
        return f"more than 99{several} in 100"
    out_of = 10 if 0.095 <= chance <= 0.905 else 100
    times = round(chance * out_of)
    return f"about {times}{one if times == 1 else several} in {out_of}"


def odds(chance: float) -> str:
    """The same, to follow "the chance is": "about 7 in 10"."""
    return frequency(chance, "", "")


def joined(parts: Sequence[str]) -> str:
    """Parts as a phrase: a, b and c."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def sentence(text: str) -> str:
    """The text with a capital, unless it opens with a name such as pH."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def moment(time: Any) -> str:
    """A date as 5 Feb 2024, or a number as it is."""
    if isinstance(time, np.datetime64 | pd.Timestamp):
        date = pd.Timestamp(time)
        return f"{date.day} {date:%b %Y}"
    return plain(time)


def time_name(clock: Clock) -> str:
    """What goes before a numbered time: "year" for a column called years."""
    return clock.unit if clock.unit and clock.name.lower() == f"{clock.unit}s" else clock.name


def period_at(clock: Clock, time: Any) -> str:
    """One period by name: "the week of 5 Feb 2024", "February 2024" or "day 12"."""
    if not clock.dated:
        return f"{time_name(clock)} {moment(time)}"
    if clock.period == "month" and pd.Timestamp(time).day == 1:
        return f"{pd.Timestamp(time):%B %Y}"
    if clock.period == "day" or clock.step is None:
        return moment(time)
    return f"the {clock.period} {'of' if clock.period == 'week' else 'from'} {moment(time)}"


def lapse(gap: float, clock: Clock) -> str:
    """A length of time in the clock's numbers, in the largest unit that suits: "18 months"."""
    unit = "day" if clock.dated else clock.unit
    if unit is None:
        steps = gap / (clock.step or 1)
        return f"{steps:.3g} {'period' if clock.step else 'time unit'}{'' if steps == 1 else 's'}"
    for name, days in reversed(DAYS.items()):
        size = gap * DAYS[unit] / days
        # Months and years stray from their mean lengths, on a calendar or in whole days or weeks.
        slack = 3 / days if clock.dated and clock.unit in ("month", "year") else 1e-3
        if clock.step is None and name in ("month", "year") and unit in ("day", "week"):
            slack = WHOLE_DAYS * size
        if round(size) and abs(size - round(size)) <= slack:
            return f"{round(size):,} {name}{'' if round(size) == 1 else 's'}"
    return f"{gap:.3g} {unit}s"


def state_names(states: int, living: int | None = None) -> list[str]:
    """What to call each state of any model. Those past the `living` ones are deaths."""
    last = states if living is None else living
    return [f"State {k}" if k <= last else f"Died (state {k})" for k in range(1, states + 1)]


def spell_names(states: int) -> list[str]:
    """What to call a spell in each state of a diary, whose rates rise with their numbers."""
    kinds = SPELL_NAMES.get(states) or [f"level-{state}" for state in range(1, states + 1)]
    return [f"{kind} spell" for kind in kinds]
