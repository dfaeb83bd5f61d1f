"""Formulas to design matrices."""

from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Self

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.terms.factor import Factor
from sojourn.terms.population import Population
from sojourn.terms.syntax import Term, parse
from sojourn.terms.values import Covariates

MOST_COLUMNS = 1000  # a Newton step costs their cube

# A term whose zero is more standard deviations than this from its mean, such as a calendar year.
FAR = 20


@dataclass(frozen=True, eq=False)
class Terms:
    """A formula with all that it learned from data, so that new data gets the same columns.

    Attributes:
        names: The design matrix's columns. The constant is "1".
        variables: The data columns that are read.
        centre: Each column's mean over the rows learned from; 0 for the constant.
        scale: Each column's standard deviation; 1 for the constant. With `centre` it lets an
            engine condition its updates. The matrix itself stays in the user's units.
        formula: The text as it was given.
        role: The option that it was given to, for messages.
        factors: What the columns are made from.
        products: For each column, the (factor, column of that factor) pairs to multiply.
        population: For terms on the moves, the fitted patients in groups.
    """

    names: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    centre: FloatArray = field(default_factory=lambda: np.zeros(0))
    scale: FloatArray = field(default_factory=lambda: np.ones(0))
    formula: str = ""
    role: str = "terms"
    factors: tuple[Factor, ...] = ()
    products: tuple[tuple[tuple[int, int], ...], ...] = ()
    population: Population | None = None

    @classmethod
    def learn(
        cls,
        formula: str | None,
        data: Cohort,
        *,
        role: str,
        intercept: bool = False,
        needed: BoolArray | None = None,
    ) -> Self:
        """Terms whose levels, knots and scales come from the `needed` rows (the observed ones).

        With `intercept`, an explicit `1` makes a constant column. Without it the model has a
        constant of its own, so none is made and categories are compared with their first level.
        """
        if not (terms := _terms(formula, role)):
            return cls(role=role)
        needed = data.observed if needed is None else needed
        if not needed.any():
            raise DataError(f"The data has no rows from which to estimate `{role}`.")
        source = Covariates(data, role)
        texts = dict.fromkeys(text for term in terms for text in term)
        for name in dict.fromkeys(name for text in texts for name in Factor(text).variables):
            source.blank(name, needed)
        factors = {text: Factor.learn(text, source, needed) for text in texts}
        unscaled = cls._expand(formula or "", role, intercept, factors)
        rows = unscaled.matrix(data, needed)[needed]
        unscaled._check_estimable(rows, constant=not intercept or () in terms)
        varies = np.array([bool(pairs) for pairs in unscaled.products], dtype=bool)
        return replace(
            unscaled,
            centre=np.where(varies, rows.mean(axis=0), 0.0),
            scale=np.where(varies, rows.std(axis=0), 1.0),
            population=unscaled._population(source, needed, role == "by"),
        )

    def _population(self, source: Covariates, needed: BoolArray, whole: bool) -> Population | None:
        coded = {name for factor in self.factors if factor.levels for name in factor.plain_column}
        columns = {name: name in coded for name in self.variables}
        if not whole:
            held = [x for x in columns if x in source.data.covariates and not source.is_text(x)]
            return Population.clocks(source, [x for x in held if x not in coded], needed)
        return Population.learn(source, columns, needed) if columns else None

    @classmethod
    def assume(cls, formula: str | None, *, role: str, intercept: bool = False) -> Self:
        """Terms for a model given without data. Every column is taken to be numeric."""
        factors = {text: Factor(text) for term in _terms(formula, role) for text in term}
        return cls._expand(formula or "", role, intercept, factors)

    def matrix(self, data: Cohort, needed: BoolArray | None = None) -> FloatArray:
        """The (rows, columns) design in the user's units.

        A blank covariate is an error in a `needed` row (an observed one), and gives 0 elsewhere.
        """
        design = np.ones((len(data), len(self.names)))
        if not self.factors:
            return design
        source = Covariates(data, self.role)
        for name in self.variables:
            source.blank(name, data.observed if needed is None else needed)
        values = [factor.columns(source) for factor in self.factors]
        for column, pairs in zip(design.T, self.products, strict=True):
            for factor, part in pairs:
                column *= values[factor][:, part]
        design[np.isnan(design)] = 0.0
        return design

    @classmethod
    def _expand(cls, formula: str, role: str, intercept: bool, factors: dict[str, Factor]) -> Self:
        """Multiply out the terms, leaving out a first level where earlier terms already span it."""
        place = {text: index for index, text in enumerate(factors)}
        labels = [factor.names for factor in factors.values()]
        spanned: set[frozenset[str]] = set() if intercept else {frozenset()}
        products: list[tuple[tuple[int, int], ...]] = []
        for term in _terms(formula, role):
            categories = [text for text in term if factors[text].levels]
            if prod(len(labels[place[text]]) for text in term) + len(products) > MOST_COLUMNS:
                raise ModelError(f"`{role}` makes more than {MOST_COLUMNS} columns. Simplify it.")
            parts = ([(place[text], k) for k in range(len(labels[place[text]]))] for text in term)
            covered = set()
            for pairs in product(*parts):
                active = frozenset(
                    text
                    for text, (_, part) in zip(term, pairs, strict=True)
                    if part > 0 or text not in categories
                )
                covered.add(active)
                if active not in spanned:
                    products.append(pairs)
            spanned |= covered
        return cls(
            names=tuple(":".join(labels[f][k] for f, k in pairs) or "1" for pairs in products),
            variables=tuple(dict.fromkeys(v for f in factors.values() for v in f.variables)),
            centre=np.zeros(len(products)),
            scale=np.ones(len(products)),
            formula=formula,
            role=role,
            factors=tuple(factors.values()),
            products=tuple(products),
        )

    def _check_estimable(self, rows: FloatArray, *, constant: bool) -> None:
        varying = [index for index, pairs in enumerate(self.products) if pairs]
        names, rows = [self.names[index] for index in varying], rows[:, varying]
        rows_used = "first visit" if self.role in ("first_by", "personal_mean") else "row"
        for name, column in zip(names, rows.T, strict=True):
            if np.ptp(column) <= 1e-13 * abs(column[0]):
                raise DataError(
                    f"Column `{name}` is {column[0]:g} in every {rows_used}, so its effect cannot "
                    f"be estimated. Remove it from `{self.role}`."
                )
        if not names:
            return
        rows = rows - rows.mean(axis=0) * constant
        triangle = np.asarray(np.linalg.qr(rows / np.linalg.norm(rows, axis=0), mode="r"))
        unexplained = np.pad(np.abs(np.diag(triangle)), (0, len(names) - len(triangle)))
        if (redundant := np.flatnonzero(unexplained < 1e-7)).size:
            last = redundant[0]
            weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
            others = ", ".join(f"`{names[k]}`" for k in np.flatnonzero(np.abs(weights) > 1e-6))
            raise DataError(
                f"Column `{names[last]}` follows exactly from {others}, so their effects cannot be "
                f"told apart. Remove one from `{self.role}`."
            )


def distance(terms: Terms) -> FloatArray:
    """From where intercepts are reported to the terms' means: from 0, unless that is far away."""
    return np.where(np.abs(terms.centre) > FAR * terms.scale, 0.0, terms.centre)


def _terms(formula: str | None, role: str) -> tuple[Term, ...]:
    if formula is not None and not isinstance(formula, str):
        raise ModelError(f'`{role}` must be a formula such as "dose + age", not {formula!r}.')
    return parse(formula, role) if formula and formula.strip() else ()
