"""Personal effects that move a log rate or a log-odds: normal, and independent across outcomes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.families.integrable import EFFECTS, Integrable, Shiftable
from sojourn.model.families.marginals import Marginal
from sojourn.parameters import Layout, Params, Statistics, blend, relabel, total
from sojourn.terms.design import Terms

# Patients who never vary would drive the sd to infinity, so beyond this it is penalised.
WIDEST_SD = 5.0


class Gate(NamedTuple):
    """Some `states`, the personal `terms` as they apply there, and the base's rows so moved."""

    states: BoolArray
    terms: FloatArray
    rows: Any


class OffsetRows(NamedTuple):
    """Each row is a line. `opens` marks a patient's first. The rest come with being placed."""

    codes: IntArray
    base: Any
    terms: FloatArray
    opens: BoolArray
    effects: FloatArray | None = None
    gates: tuple[Gate, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Offsets(Integrable[OffsetRows]):
    """The `base` emission's parameters, and `personal_sd`.

    The constant term applies only in the states that `mask` marks. Statistics and gradients are of
    the joint density of the data and the effects.
    """

    states: int
    outcomes: tuple[str, ...]
    base: Shiftable[Any]
    terms: Terms
    mask: tuple[int, ...]

    @cached_property
    def layout(self) -> Layout:
        own: Layout = {"personal_sd": {"outcome": self.outcomes, "term": self.terms.names}}
        return self.base.layout | own

    @property
    def labels_fixed(self) -> bool:
        return not all(self.mask)

    @property
    def effect_names(self) -> tuple[tuple[str, str], ...]:
        return tuple((outcome, term) for outcome in self.outcomes for term in self.terms.names)

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.base.covariates + self.terms.variables

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return self.base.levels

    @property
    def notes(self) -> tuple[str, ...]:
        return self.base.notes

    @cached_property
    def _unit(self) -> FloatArray:
        """Each term's typical size. Terms are never centred, which would change the model."""
        return np.hypot(self.terms.centre, self.terms.scale)

    def prepare(self, data: Cohort) -> OffsetRows:
        rows = np.arange(len(data))
        return OffsetRows(
            rows, self.base.prepare(data), self.terms.matrix(data), data.position == 0
        )

    def prior_sd(self, params: Params) -> FloatArray:
        return params["personal_sd"].ravel()

    def spread(self, params: Params, rows: OffsetRows) -> FloatArray:
        return (np.abs(rows.terms)[:, None] * params["personal_sd"]).reshape(len(rows.terms), -1)

    def placed(
        self, params: Params, rows: OffsetRows, index: IntArray, effects: FloatArray
    ) -> OffsetRows:
        terms, mask = rows.terms.take(index, axis=0), np.array(self.mask, bool)
        effects = effects.reshape(len(index), *params["personal_sd"].shape)
        gates = []
        for states in (mask, ~mask):
            if states.any():
                own = terms if states is mask else terms * (np.array(self.terms.names) != "1")
                offset = np.einsum("rit,it,rt->ri", effects, params["personal_sd"], own)
                gates.append(Gate(states, own, self.base.moved(rows.base, index, offset)))
        lines = np.arange(len(index))
        return OffsetRows(lines, None, terms, rows.opens[index], effects, tuple(gates))

    def _ready(self, params: Params, rows: OffsetRows) -> OffsetRows:
        """The rows at their own effects, or else at those in `params`, or else at none."""
        if rows.gates:
            return rows
        effects = params.get(EFFECTS, np.zeros((len(rows.codes), len(self.effect_names))))
        return self.placed(params, rows, rows.codes, effects)

    def shape(
        self, params: Params, rows: OffsetRows, weights: FloatArray, starts: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        sd, items = params["personal_sd"], np.arange(len(self.outcomes))
        slope, bend = np.zeros((len(starts), *sd.shape)), np.zeros((len(starts), *sd.shape * 2))
        for gate in rows.gates:
            rise, turn = self.base.offset_moments(params, gate.rows, weights * gate.states)
            unit = gate.terms[:, None] * sd
            slope += np.add.reduceat(rise[..., None] * unit, starts)
            outer = turn[..., None, None] * unit[..., None] * unit[:, :, None]
            bend[:, items, :, items] += np.add.reduceat(outer, starts).swapaxes(0, 1)
        return slope.reshape(-1, sd.size), bend.reshape(-1, sd.size, sd.size)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        start, sd = self.base.start(data, rng, attempt, progressive), 0.3
        if attempt % 2 == 0:  # much of the spread between rows may be that between patients
            mirrored = relabel(start, self.base.layout, np.arange(self.states)[::-1])
            start, sd = blend(start, mirrored, 0.2), 1.0
        return start | {"personal_sd": np.tile(sd / self._unit, (len(self.outcomes), 1))}

    def log_density(self, params: Params, rows: OffsetRows) -> FloatArray:
        first, *others = self._ready(params, rows).gates
        table = self.base.log_density(params, first.rows)
        for gate in others:
            table = np.where(gate.states, self.base.log_density(params, gate.rows), table)
        return table

    def _squares(self, rows: OffsetRows, weights: FloatArray) -> Statistics:
        assert rows.effects is not None
        share = weights[rows.opens].sum(axis=1)
        squares = np.tensordot(share, rows.effects[rows.opens] ** 2, 1)
        return {"personal squares": squares, "personal count": np.asarray(share.sum())}

    def statistics(self, params: Params, rows: OffsetRows, weights: FloatArray) -> Statistics:
        rows = self._ready(params, rows)
        parts = (self.base.statistics(params, g.rows, weights * g.states) for g in rows.gates)
        return total(parts) | self._squares(rows, weights)

    def update(self, params: Params, statistics: Statistics) -> Params:
        ratio = np.sqrt(statistics["personal squares"] / statistics["personal count"])
        sd = params["personal_sd"]
        capped = np.minimum(sd * ratio, np.maximum(sd, WIDEST_SD / self._unit))
        return self.base.update(params, statistics) | {"personal_sd": capped}

    def _excess(self, params: Params) -> FloatArray:
        return np.maximum(params["personal_sd"] * self._unit - WIDEST_SD, 0)

    def log_prior(self, params: Params) -> float:
        return self.base.log_prior(params) - float((self._excess(params) ** 2).sum() / 2)

    def prior_gradient(self, params: Params) -> FloatArray:
        own = -self._excess(params) * params["personal_sd"] * self._unit
        return np.concatenate([self.base.prior_gradient(params), own.ravel()])

    def level(self, params: Params) -> FloatArray:
        return self.base.level(params)

    def marginals(self, params: Params, rows: OffsetRows) -> list[Marginal]:
        first, *others = self._ready(params, rows).gates
        found = self.base.marginals(params, first.rows)
        for gate in others:
            pairs = zip(found, self.base.marginals(params, gate.rows), strict=True)
            found = [_spliced(old, new, gate.states) for old, new in pairs]
        return found

    def with_latent(self, params: Params, rows: OffsetRows, rng: Generator, fresh: bool) -> Params:
        if EFFECTS in params and not fresh:
            return params
        drawn = rng.standard_normal((rows.opens.sum(), len(self.effect_names)))
        return params | {EFFECTS: drawn[np.cumsum(rows.opens) - 1]}

    def validate(self, params: Params) -> None:
        self.base.validate(params)
        if (params["personal_sd"] < 0).any():
            raise ModelError("`personal_sd` cannot be negative.")

    def pack(self, params: Params) -> FloatArray:
        sd = np.maximum(params["personal_sd"] * self._unit, 1e-12)
        return np.concatenate([self.base.pack(params), np.log(sd).ravel()])

    def unpack(self, vector: FloatArray) -> Params:
        base, own = np.split(vector, [-len(self.effect_names)])
        sd = np.exp(own).reshape(len(self.outcomes), -1) / self._unit
        return self.base.unpack(base) | {"personal_sd": sd}

    def gradient(self, params: Params, rows: OffsetRows, weights: FloatArray) -> FloatArray:
        rows = self._ready(params, rows)
        parts = [self.base.gradient(params, g.rows, weights * g.states) for g in rows.gates]
        squares, count = self._squares(rows, weights).values()
        return np.concatenate([np.sum(parts, axis=0), (squares - count).ravel()])


def _spliced(old: Marginal, new: Marginal, states: BoolArray) -> Marginal:
    arrays = [np.array(array) for array in old]
    for array, replacement in zip(arrays, new, strict=True):
        array[:, states] = replacement[:, states]
    return type(old)(*arrays)
