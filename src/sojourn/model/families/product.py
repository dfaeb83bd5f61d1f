"""Outcomes of several kinds, independent of one another given the state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.base import Emission
from sojourn.model.families.integrable import EFFECTS, Integrable
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.naming import Naming
from sojourn.parameters import Layout, Params, Statistics, relabel


class ProductRows(NamedTuple):
    """Each part's rows, and its own line for each line of the whole."""

    codes: IntArray
    parts: tuple[Any, ...]
    lines: tuple[IntArray, ...]

    def shares(self, weights: FloatArray) -> Iterator[FloatArray]:
        """The weights summed over each part's own lines."""
        for rows, lines in zip(self.parts, self.lines, strict=True):
            entries = np.ones(len(lines)), lines, np.arange(len(lines) + 1)
            summing = sparse.csc_array(entries, (rows.codes.max() + 1, len(lines)))
            yield np.ascontiguousarray(summing @ weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Integrable[ProductRows]):
    """Each of the `parts` describes some of the `outcomes`, with `sizes` free parameters."""

    states: int
    outcomes: tuple[str, ...]
    parts: tuple[Emission[Any], ...]
    sizes: tuple[int, ...]

    @cached_property
    def naming(self) -> Naming:
        """How the parts' parameters are named in the whole."""
        return Naming(self.parts)

    @cached_property
    def order(self) -> IntArray:
        """Where each outcome is among those of the parts, taken end to end."""
        names = [name for part in self.parts for name in part.outcomes]
        return np.array([names.index(name) for name in self.outcomes])

    def _each(self, params: Params, *more: Any) -> Iterator[tuple[Any, ...]]:
        shares = self.naming.split(params)
        if EFFECTS in params:
            for at, (_, columns) in self._personal.items():
                shares[at][EFFECTS] = params[EFFECTS][:, columns]
        return zip(self.parts, shares, *more, strict=True)

    @cached_property
    def _personal(self) -> dict[int, tuple[Integrable[Any], slice]]:
        """By place among the parts: each that has personal effects, and which are its own."""
        found, end = {}, 0
        for at, part in enumerate(self.parts):
            if isinstance(part, Integrable):
                start, end = end, end + len(part.effect_names)
                found[at] = part, slice(start, end)
        return found

    def _each_personal(self, params: Params, *more: Any) -> Iterator[tuple[Any, ...]]:
        return (own for at, own in enumerate(self._each(params, *more)) if at in self._personal)

    @property
    def effect_names(self) -> tuple[tuple[str, str], ...]:
        return tuple(name for part, _ in self._personal.values() for name in part.effect_names)

    @property
    def layout(self) -> Layout:
        return self.naming.layout

    @property
    def labels_fixed(self) -> bool:
        return any(part.labels_fixed for part in self.parts)

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.covariates))

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {name: own for part in self.parts for name, own in part.levels.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for part in self.parts for note in part.notes))

    def columns(self, data: Cohort) -> list[Cohort]:
        """Each part's share of the data."""
        names = dict(zip(self.outcomes, data.outcomes, strict=True))
        return [data.select(tuple(names[name] for name in part.outcomes)) for part in self.parts]

    def prepare(self, data: Cohort) -> ProductRows:
        pairs = zip(self.parts, self.columns(data), strict=True)
        parts = tuple(part.prepare(own) for part, own in pairs)
        codes, chosen = distinct_rows(data, [rows.codes for rows in parts])
        return ProductRows(codes, parts, tuple(rows.codes[chosen] for rows in parts))

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        starts = []
        for at, (part, own) in enumerate(zip(self.parts, self.columns(data), strict=True)):
            start = part.start(own, rng, attempt, progressive)
            if at and attempt % 2 and not (progressive or part.labels_fixed):
                # Outcomes need not rise together.
                start = relabel(start, part.layout, rng.permutation(self.states))
            starts.append(start)
        return self.naming.join(starts)

    def log_density(self, params: Params, rows: ProductRows) -> FloatArray:
        table = np.zeros((len(rows.lines[0]), self.states))
        for part, own, part_rows, lines in self._each(params, rows.parts, rows.lines):
            table += part.log_density(own, part_rows)[lines]
        return table

    def statistics(self, params: Params, rows: ProductRows, weights: FloatArray) -> Statistics:
        each = self._each(params, rows.parts, rows.shares(weights))
        return {
            f"{at} {name}": value
            for at, (part, *arguments) in enumerate(each)
            for name, value in part.statistics(*arguments).items()
        }

    def update(self, params: Params, statistics: Statistics) -> Params:
        shares: list[Statistics] = [{} for _ in self.parts]
        for key, value in statistics.items():
            at, name = key.split(" ", 1)
            shares[int(at)][name] = value
        return self.naming.join([part.update(*own) for part, *own in self._each(params, shares)])

    def log_prior(self, params: Params) -> float:
        return float(sum(part.log_prior(own) for part, own in self._each(params)))

    def prior_gradient(self, params: Params) -> FloatArray:
        return np.concatenate([part.prior_gradient(own) for part, own in self._each(params)])

    def level(self, params: Params) -> FloatArray:
        levels = [len(part.outcomes) * part.level(own) for part, own in self._each(params)]
        return np.asarray(np.sum(levels, axis=0) / len(self.outcomes))

    def marginals(self, params: Params, rows: ProductRows) -> list[Marginal]:
        found = [
            type(marginal)(*(array[lines] for array in marginal))
            for part, own, part_rows, lines in self._each(params, rows.parts, rows.lines)
            for marginal in part.marginals(own, part_rows)
        ]
        return [found[at] for at in self.order]

    def draw(self, params: Params, rows: ProductRows, path: IntArray, rng: Generator) -> FloatArray:
        values = [part.draw(*own, path, rng) for part, *own in self._each(params, rows.parts)]
        return np.ascontiguousarray(np.hstack(values)[:, self.order])

    def with_latent(self, params: Params, rows: ProductRows, rng: Generator, fresh: bool) -> Params:
        each = self._each_personal(params, rows.parts)
        drawn = [part.with_latent(*own, rng, fresh)[EFFECTS] for part, *own in each]
        return params | {EFFECTS: np.hstack(drawn)} if drawn else params

    def prior_sd(self, params: Params) -> FloatArray:
        return np.concatenate([part.prior_sd(own) for part, own in self._each_personal(params)])

    def spread(self, params: Params, rows: ProductRows) -> FloatArray:
        each = self._each_personal(params, rows.parts)
        return np.hstack([part.spread(*own) for part, *own in each])

    def placed(
        self, params: Params, rows: ProductRows, index: IntArray, effects: FloatArray
    ) -> ProductRows:
        parts, lines = list(rows.parts), [own.codes[index] for own in rows.parts]
        codes, shares = np.arange(len(index)), self.naming.split(params)
        for at, (part, columns) in self._personal.items():
            parts[at], lines[at] = (
                part.placed(shares[at], parts[at], index, effects[:, columns]),
                codes,
            )
        return ProductRows(codes, tuple(parts), tuple(lines))

    def shape(
        self, params: Params, rows: ProductRows, weights: FloatArray, starts: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        size, shares = len(self.effect_names), self.naming.split(params)
        slope, bend = np.zeros((len(starts), size)), np.zeros((len(starts), size, size))
        for at, (part, own) in self._personal.items():
            slope[:, own], bend[:, own, own] = part.shape(
                shares[at], rows.parts[at], weights, starts
            )
        return slope, bend

    def validate(self, params: Params) -> None:
        for part, own in self._each(params):
            part.validate(own)

    def pack(self, params: Params) -> FloatArray:
        return np.concatenate([part.pack(own) for part, own in self._each(params)])

    def unpack(self, vector: FloatArray) -> Params:
        pieces = zip(self.parts, np.split(vector, np.cumsum(self.sizes)[:-1]), strict=True)
        return self.naming.join([part.unpack(piece) for part, piece in pieces])

    def gradient(self, params: Params, rows: ProductRows, weights: FloatArray) -> FloatArray:
        each = self._each(params, rows.parts, rows.shares(weights))
        return np.concatenate([part.gradient(*arguments) for part, *arguments in each])
