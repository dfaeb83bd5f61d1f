"""One factor of a term: a value, a set of categories, a spline or a cycle."""

import ast
from dataclasses import dataclass
from typing import Self

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.errors import DataError, ModelError
from sojourn.lazy import IMPORTING
from sojourn.terms.population import FEWEST_PATIENTS
from sojourn.terms.syntax import basis_of, column_of, columns_in, tree_of
from sojourn.terms.values import Covariates, label

WIDEST = 200  # more categories than this are identifiers


@dataclass(frozen=True)
class Factor:
    """A factor as it was written, with what it learned from the data.

    Attributes:
        text: The expression, such as "log(dose)". It is checked whenever a factor is made.
        levels: The categories, the reference first.
        knots: A spline's knots, with both ends of its range.
    """

    text: str
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        tree_of(self.text)

    @classmethod
    def learn(cls, text: str, source: Covariates, needed: BoolArray) -> Self:
        """The factor with the levels or knots that the needed rows show."""
        basis, argument, options = basis_of(tree_of(text))
        plain = cls(text)
        if basis == "C" or (
            basis is None and isinstance(argument, ast.Name) and source.is_text(column_of(argument))
        ):
            seen = source.labels(argument)[needed].remove_unused_categories().categories
            return cls(text, levels=_levels(text, list(seen), options, source.role))
        if basis in ("bs", "cr"):
            values = plain._finite(source)[needed]
            degree = plain._whole("degree", 3) if basis == "bs" else 1
            pieces = plain._whole("df", max(degree, 3), least=degree) - degree + 1
            knots = _knots(text, values, pieces)
            if source.data.patients > 1:
                knots = _rounded(knots, values, source.data.patient[needed])
            return cls(text, knots=tuple(knots.tolist()))
        return plain

    @property
    def variables(self) -> tuple[str, ...]:
        """The data columns that it reads."""
        return columns_in(tree_of(self.text))

    @property
    def plain_column(self) -> tuple[str, ...]:
        """The column that it takes as it stands, with no arithmetic, if there is one."""
        return self.variables if isinstance(basis_of(tree_of(self.text))[1], ast.Name) else ()

    @property
    def names(self) -> tuple[str, ...]:
        """Its columns' names, with one for every category."""
        basis, argument, _ = basis_of(tree_of(self.text))
        stem = column_of(argument) if isinstance(argument, ast.Name) else self.text
        if self.levels:
            return tuple(f"{stem}[{level}]" for level in self.levels)
        if basis is None:
            return (self.text if stem == "1" else stem,)
        if basis == "cycle":
            harmonics = range(1, self._whole("harmonics", 1) + 1)
            return tuple(f"{self.text}[{wave}{k}]" for k in harmonics for wave in ("sin", "cos"))
        if not self.knots:
            raise ModelError(f"`{self.text}` takes its levels or knots from data. Pass `data=`.")
        width = len(self.knots) - 2 + (self._whole("degree", 3) if basis == "bs" else 1)
        return tuple(f"{self.text}[{column + 1}]" for column in range(width))

    def columns(self, source: Covariates) -> FloatArray:
        """Its values, as (rows, names), NaN where a covariate is blank."""
        basis, argument, options = basis_of(tree_of(self.text))
        if self.levels:
            return self._indicators(source, argument)
        values = self._finite(source)
        if basis is None:
            return values[:, None]
        if basis == "cycle":
            period = options.get("period")
            if not isinstance(period, int | float) or not 0 < period < np.inf:
                raise ModelError(f"`{self.text}` needs a positive period, as in cycle(day, 7).")
            return _waves(values, period, self._whole("harmonics", 1))
        return self._spline(basis, values)

    def _whole(self, option: str, default: int, least: int = 1) -> int:
        value = basis_of(tree_of(self.text))[2].get(option, default)
        if not isinstance(value, int) or not least <= value <= WIDEST:
            raise ModelError(
                f"In `{self.text}`, `{option}` must be a whole number from {least} to {WIDEST}."
            )
        return value

    def _finite(self, source: Covariates) -> FloatArray:
        values = source.value(basis_of(tree_of(self.text))[1])
        wrong = ~np.isfinite(values)
        for name in self.variables if wrong.any() else ():
            wrong &= source.column(name).notna().to_numpy()
        if wrong.any():
            row = int(wrong.argmax())
            held = ", ".join(
                f"`{v}` is {label(source.column(v).iloc[row])}" for v in self.variables
            )
            raise DataError(
                f"`{self.text}` in `{source.role}` is not a finite number at "
                f"{source.data.locate(row)}, where {held}. Correct the value or change the term "
                "(log1p, unlike log, accepts 0)."
            )
        return values

    def _indicators(self, source: Covariates, argument: ast.expr) -> FloatArray:
        labels = source.labels(argument)
        codes = labels.set_categories(list(self.levels)).codes
        if (unseen := np.flatnonzero((codes < 0) & (labels.codes >= 0))).size:
            raise DataError(
                f"`{self.text}` is {labels[unseen[0]]!r} at {source.data.locate(unseen[0])}, a "
                f"category that `{source.role}` was not fitted to. Use one of: "
                f"{', '.join(self.levels)}."
            )
        return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(self.levels)))

    def _spline(self, basis: str, values: FloatArray) -> FloatArray:
        """Beyond the knots `bs` holds its last value, and `cr` goes on in a straight line."""
        with IMPORTING:
            from formulaic.transforms import basis_spline, natural_cubic_spline

        blank = np.isnan(values)
        values = np.where(blank, self.knots[0], values)
        state = {"lower_bound": self.knots[0], "upper_bound": self.knots[-1]}
        if basis == "bs":
            degree = self._whole("degree", 3)
            padded = {"knots": np.pad(self.knots, degree, mode="edge").tolist()}
            made = basis_spline(values, degree=degree, extrapolation="clip", _state=state | padded)
            columns = list(made.values())
        else:
            made = natural_cubic_spline(values, _state=state | {"knots": list(self.knots)})
            columns = list(made.values())[1:]  # the whole basis sums to the constant
        return np.where(blank[:, None], np.nan, np.column_stack(columns))


def _levels(text: str, seen: list[str], options: dict[str, object], role: str) -> tuple[str, ...]:
    if len(seen) == 1:
        raise DataError(
            f"`{text}` is {seen[0]!r} in every row, so its effect cannot be estimated. "
            f"Remove it from `{role}`."
        )
    if len(seen) > WIDEST:
        raise DataError(
            f"`{text}` has {len(seen)} categories, and the limit is {WIDEST}. Group them, or "
            f"remove it from `{role}`."
        )
    reference = label(options.get("reference", seen[0]))
    if reference not in seen:
        raise DataError(f"`{text}`: {reference!r} is not among the categories {', '.join(seen)}.")
    return (reference, *(level for level in seen if level != reference))


def _knots(text: str, values: FloatArray, pieces: int) -> FloatArray:
    """Quantiles of the values, or of the distinct values where ties would merge two knots."""
    for sample in (values, np.unique(values)):
        knots = np.quantile(sample, np.linspace(0, 1, pieces + 1))
        if (np.diff(knots) > 0).all():
            return np.asarray(knots)
    raise DataError(f"`{text}` needs a column that varies, and it is {values[0]:g} in every row.")


def _rounded(knots: FloatArray, values: FloatArray, patient: IntArray) -> FloatArray:
    """Round numbers in place of knots that few patients share: a quantile is someone's value."""
    gaps, half_range = np.diff(knots), np.ptp(knots) / 2
    # An inner knot moves by at most a quarter of the way to the next, and the ends move outward.
    room = np.r_[half_range, np.minimum(gaps[:-1], gaps[1:]) / 2, half_range]
    unit = 10 ** np.floor(np.log10(room))
    counts = np.rint(knots / unit)
    counts[[0, -1]] = np.ceil(knots[0] / unit[0]) - 1, np.floor(knots[-1] / unit[-1]) + 1
    shared = [len(np.unique(patient[values == knot])) >= FEWEST_PATIENTS for knot in knots]
    return np.where(shared, knots, counts * unit)


def _waves(times: FloatArray, period: float, harmonics: int) -> FloatArray:
    angles = 2 * np.pi * np.outer(times % period / period, np.arange(1, harmonics + 1))
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(times), 2 * harmonics)
    return waves.round(13)  # so that a wave sampled only at its zeros is seen to be constant
