"""What an outcome that is the state itself calls each state: numbers from 1 or 0, or text."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.options import several
from sojourn.errors import DataError, ModelError
from sojourn.terms.values import label

Labels: TypeAlias = tuple[str, ...]


class Coding(NamedTuple):
    """The outcome's value for each label. Text is held as positions among its `levels`."""

    codes: tuple[float, ...]
    levels: Labels


def stated_labels(value: Any) -> Labels:
    """The user's list, as text."""
    labels = tuple(
        several(value) if isinstance(value, str) else map(label, np.ravel(value).tolist())
    )
    if not labels or len(set(labels)) < len(labels):
        raise ModelError(f"`labels` must name each state once, in order, not {value!r}.")
    return labels


def found_labels(data: Cohort, states: int, others: Sequence[Any], ordered: bool) -> Labels:
    """Those that the data show, apart from `others` that are no state.

    Text has no order of its own, so it is refused if the model's options need an `ordered` one.
    """
    name = data.outcomes[0]
    if name not in data.levels:
        found = np.setdiff1d(data.values[:, 0], [x for x in others if not isinstance(x, str)])
        first = 0 if 0 in found and states not in found else 1
        return tuple(map(str, range(first, first + states)))
    labels = tuple(level for level in data.levels[name] if level not in map(label, others))
    # Such as "stage 1", "stage 2", which the reader has sorted by their numbers.
    numbered = len({level.rstrip("0123456789") for level in labels}) == 1
    if ordered and not numbered and name not in data.ordered:
        raise DataError(
            "Column {column:shown} holds the states {labels:and}, and the options count states "
            "from 1. Give their order with {--labels}.",
            code="no-state-order",
            column=name,
            labels=labels,
        )
    return labels


def coding(labels: Sequence[Any], data: Cohort | None) -> Coding:
    """For these data, or for any that are matched to the model later."""
    texts = tuple(map(label, labels))
    levels = () if data is None else data.levels.get(data.outcomes[0], ())
    if not levels:
        try:
            return Coding(tuple(map(float, texts)), ())
        except ValueError:
            if data is not None:
                raise DataError(
                    "{--labels} has text, but column {column:shown} holds numbers. List those "
                    "numbers, in the states' order.",
                    code="labels-not-numbers",
                    column=data.outcomes[0],
                ) from None
    levels = tuple(dict.fromkeys((*levels, *texts)))
    return Coding(tuple(float(levels.index(text)) for text in texts), levels)
