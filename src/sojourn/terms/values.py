"""Covariates as numbers or as labels, and arithmetic on them. NaN stands for a blank."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.terms.syntax import column_of, columns_in, tree_of

OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
FUNCTIONS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "I": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "sqrt": np.sqrt,
}


# A covariate that every cohort has: 0 in each patient's first row, and 1 in the rest.
AFTER_BASELINE = "after_baseline"


def with_baseline(data: Cohort) -> Cohort:
    """The data with `AFTER_BASELINE` written out, as it must be before taking some of the rows."""
    if AFTER_BASELINE in data.covariates:
        return data
    later = (data.position > 0).astype(float)
    return replace(data, covariates=data.covariates.assign(**{AFTER_BASELINE: later}))


def label(value: object) -> str:
    """A category's name, the same whether it was read as 2, 2.0 or "2"."""
    return f"{value + 0:.15g}" if isinstance(value, int | float | np.number) else str(value)


def _named(values: "pd.Series | FloatArray") -> pd.Categorical:
    categories = pd.Categorical(values)
    codes, names = pd.factorize(pd.Index([label(c) for c in categories.categories], dtype=str))
    return pd.Categorical.from_codes(np.append(codes, -1)[categories.codes], pd.Index(names))


@dataclass(frozen=True)
class Covariates:
    """The columns of a cohort that the formula of the option `role` may read."""

    data: Cohort
    role: str

    def column(self, name: str) -> "pd.Series":
        """A covariate, the time or the exposure."""
        data = self.data
        if name == data.clock.name:
            return pd.Series(data.clock.numbers(data.times))
        if name in data.covariates:
            return data.covariates[name]
        if name == data.exposure_name:
            return pd.Series(data.exposure)
        if name == AFTER_BASELINE:
            return with_baseline(data).covariates[name]
        if name in data.outcomes:
            raise DataError(
                f"`{self.role}` uses `{name}`, which is an outcome. To make it a covariate, "
                "list the outcomes without it (`outcomes=`, `--outcomes`)."
            )
        known = ", ".join(map(str, [data.clock.name, *data.covariates.columns]))
        raise DataError(
            f"`{self.role}` uses `{name}`, but the data has no such covariate. It has: {known}."
        )

    def blank(self, name: str, needed: BoolArray) -> BoolArray:
        """Where a column is blank, which it must not be in a needed row."""
        blank = self.column(name).isna().to_numpy()
        if (rows := np.flatnonzero(blank & needed)).size:
            more = f" and {rows.size - 1} more" if rows.size > 1 else ""
            raise DataError(
                f"Column `{name}` is blank at {self.data.locate(rows[0])}{more}, and `{self.role}` "
                "needs it. Fill it in, or repeat each patient's last value with "
                "`carry_forward=` (`--carry-forward`)."
            )
        return blank

    def is_text(self, name: str) -> bool:
        """Whether a column holds categories. Numbers with a stray word among them do not."""
        column = self.column(name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            return True
        if column.dtype.kind != "O":
            return False
        return bool(pd.to_numeric(column.dropna(), errors="coerce").isna().mean() > 0.5)

    def numbers(self, name: str) -> FloatArray:
        """A column as numbers. Dates become days since 1970."""
        column = self.column(name)
        if column.dtype.kind == "M":
            return Clock(dated=True).numbers(column.dt.tz_localize(None).to_numpy())
        if column.dtype.kind in "biuf":
            return column.to_numpy(dtype=float, na_value=np.nan)
        numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
        if (rows := np.flatnonzero(numbers.isna() & column.notna())).size:
            raise DataError(
                f"Column `{name}` holds {column.iloc[rows[0]]!r} at {self.data.locate(rows[0])}, "
                f"where `{self.role}` needs a number. Correct it, or use C({name}) for categories."
            )
        return np.asarray(numbers, dtype=float)

    def columns_of(self, condition: str) -> tuple[str, ...]:
        """The columns that `flags` reads."""
        return (condition,) if condition in self.data.covariates else columns_in(tree_of(condition))

    def flags(self, condition: str) -> BoolArray:
        """A 0/1 column, or a comparison such as "kind == 2". A blank is 0."""
        plain = self.columns_of(condition) == (condition,)
        flags = np.nan_to_num(self.numbers(condition) if plain else self.value(tree_of(condition)))
        if (bad := np.flatnonzero((flags != 0) & (flags != 1))).size:
            raise DataError(
                f"Column `{condition}` has {flags[bad[0]]:g} at {self.data.locate(bad[0])}, but "
                f'`{self.role}` needs 0 or 1, or a condition such as "{condition} == 2".'
            )
        return np.asarray(flags == 1)

    def categories(self, name: str) -> pd.Categorical:
        """A column as categories, which are numbers if it holds numbers."""
        column = self.column(name)
        return pd.Categorical(column) if column.dtype.kind in "iuf" else _named(column)

    def labels(self, node: ast.expr) -> pd.Categorical:
        """A column or an expression as categories with text names, in their own order."""
        return _named(
            self.column(column_of(node)) if isinstance(node, ast.Name) else self.value(node)
        )

    def value(self, node: ast.expr) -> FloatArray:
        """The value in each row of a tree that `tree_of` has checked."""
        with np.errstate(all="ignore"):
            match node:
                case ast.Name():
                    return self.numbers(column_of(node))
                case ast.Constant(int() | float() as number):
                    return np.full(len(self.data), float(number))
                case ast.Compare(left, [operator], [ast.Constant(str() as text)]):
                    labels = self.labels(left)
                    agrees = np.asarray(labels == text) == isinstance(operator, ast.Eq)
                    return np.where(labels.isna(), np.nan, agrees)
                case ast.Compare(left, [operator], [right]):
                    return self._apply(operator, left, right)
                case ast.BinOp(left, arithmetic, right):
                    return self._apply(arithmetic, left, right)
                case ast.UnaryOp(sign, operand):
                    return self._apply(sign, operand)
                case ast.Call(ast.Name(name), [argument]):
                    return FUNCTIONS[name](self.value(argument))
        raise AssertionError(f"unchecked syntax: {ast.dump(node)}")

    def _apply(self, operator: ast.AST, *operands: ast.expr) -> FloatArray:
        values = [self.value(operand) for operand in operands]
        return np.where(np.isnan(values).any(axis=0), np.nan, OPERATORS[type(operator)](*values))
