"""A Gaussian model's parameters and data, in the user's units and in standard ones."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.gaussian.normal import LOG_2PI
from sojourn.model.families.gaussian.rows import GaussianRows, Noise, Standard, Visits
from sojourn.model.families.gaussian.scales import Scales, checked_values
from sojourn.parameters import Layout, Params, numbered
from sojourn.terms.design import Terms

Covariance: TypeAlias = Literal["full", "diagonal", "tied"]

# A personal sd of 0 is held here, in standard units, so that its precision is finite.
LEAST_SD = 1e-8


@dataclass(frozen=True, eq=False, kw_only=True)
class Structure:
    """Which parameters there are, and the units of each.

    `offset_states` is 1 for each state in which the personal offset applies.
    """

    outcomes: tuple[str, ...]
    scales: Scales
    offset_states: tuple[int, ...]
    covariance: Covariance = "full"
    by_state: Terms = field(default_factory=Terms)
    shared: Terms = field(default_factory=Terms)
    personal: Terms = field(default_factory=Terms)
    traits: Terms = field(default_factory=Terms)

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.offset_states)

    @property
    def own(self) -> int:
        """How many columns of the design have a coefficient for each state."""
        return 1 + len(self.by_state.names)

    @property
    def groups(self) -> int:
        """How many independent groups the outcomes form."""
        return len(self.outcomes) if self.covariance == "diagonal" else 1

    @cached_property
    def layout(self) -> Layout:
        """The parameters' names, axes and labels."""
        state, outcome = {"state": numbered(self.states)}, {"outcome": self.outcomes}
        other, personal = {"with": self.outcomes}, {"term": self.personal.names}
        layout: Layout = {
            "mean": {**state, **outcome},
            "covariance": {
                **({} if self.covariance == "tied" else state),
                **outcome,
                **({} if self.covariance == "diagonal" else other),
            },
            "by_state": {**state, **outcome, "term": self.by_state.names},
            "shared": {**outcome, "term": self.shared.names},
            "personal_sd": {**outcome, **personal},
            "personal_mean": {**outcome, **personal, "trait": self.traits.names},
        }
        return {name: axes for name, axes in layout.items() if all(map(len, axes.values()))}

    @cached_property
    def term_centre(self) -> FloatArray:
        """The mean of each column of the design but the constant."""
        return np.concatenate([self.by_state.centre, self.shared.centre])

    @cached_property
    def term_scale(self) -> FloatArray:
        """Their standard deviations."""
        return np.concatenate([self.by_state.scale, self.shared.scale])

    @cached_property
    def personal_scale(self) -> FloatArray:
        """Each personal term's root mean square. Centring one would change the model."""
        return np.hypot(self.personal.centre, self.personal.scale)

    @cached_property
    def effect_unit(self) -> FloatArray:
        """(personal terms, outcomes): a standard unit of each personal effect, in the user's."""
        return self.scales.scale / self.personal_scale[:, None]

    @cached_property
    def gates(self) -> FloatArray:
        """(states, personal terms): 1 where the term applies."""
        offset = np.array([name == "1" for name in self.personal.names], bool)
        return np.where(offset, np.array(self.offset_states, float)[:, None], 1.0)

    @cached_property
    def fold(self) -> FloatArray:
        """(personal terms, states, terms): the coefficients that equal one unit of each effect.

        It is 0 for a personal term that has no counterpart in the design.
        """
        names = ("1", *self.by_state.names, *self.shared.names)
        fold = np.zeros((len(self.personal.names), self.states, len(names)))
        for term, name in enumerate(self.personal.names):
            if name == "1":
                fold[term, :, 0] = self.offset_states
            elif name in names:
                column = names.index(name)
                fold[term, :, 0] = self.term_centre[column - 1]
                fold[term, :, column] = self.term_scale[column - 1]
        return fold / self.personal_scale[:, None, None]

    @cached_property
    def _covariance_unit(self) -> FloatArray:
        scale = self.scales.scale.reshape(self.groups, -1)
        return scale[:, :, None] * scale[:, None, :]

    def rows(self, data: Cohort) -> GaussianRows:
        """The data in standard units."""
        seen = np.flatnonzero(data.observed)
        values = checked_values(data).take(seen, axis=0)
        values -= self.scales.centre
        values /= self.scales.scale
        absent = np.isnan(values)
        visit, item = np.divmod(np.flatnonzero(absent), len(self.outcomes))
        values[visit, item] = 0.0
        units = -0.5 * LOG_2PI - np.log(self.scales.scale)
        incomplete = np.flatnonzero(np.bincount(visit))
        incomplete = incomplete[np.lexsort(np.packbits(absent[incomplete], axis=1).T)]
        terms = np.hstack([self.by_state.matrix(data), self.shared.matrix(data)])
        design = np.column_stack([np.ones(len(data)), (terms - self.term_centre) / self.term_scale])
        return GaussianRows(
            codes=np.arange(len(data)),
            patient=data.patient,
            seen=seen,
            ends=np.searchsorted(seen, data.ends),
            visits=Visits(values, absent, design.take(seen, axis=0), incomplete),
            constant=units.sum() - np.bincount(visit, units[item], len(seen)),
            design=design,
            personal=self.personal.matrix(data) / self.personal_scale,
            traits=(self.traits.matrix(data, entry(data))[entry(data)] - self.traits.centre)
            / self.traits.scale,
        )

    def _slopes(self, params: Params) -> FloatArray:
        """(..., states, outcomes, terms) in the user's units."""
        shape = params["mean"].shape
        by_state = params.get("by_state", np.empty((*shape, 0)))
        shared = params.get("shared", np.empty((shape[-1], 0)))[..., None, :, :]
        return np.concatenate([by_state, np.broadcast_to(shared, (*shape, shared.shape[-1]))], -1)

    def intercepts(self, params: Params) -> FloatArray:
        """(..., states, outcomes): standard means at the terms' means. Also takes a stack."""
        mean = params["mean"] + self._slopes(params) @ self.term_centre
        return np.asarray((mean - self.scales.centre) / self.scales.scale)

    def standard(self, params: Params) -> Standard:
        """The parameters in standard units."""
        slopes = (self._slopes(params) * self.term_scale).mT / self.scales.scale
        unit, effect = self._covariance_unit, self.effect_unit
        covariance = params["covariance"].reshape(-1, *unit.shape) / unit
        noise = Noise.of(covariance)
        if self.covariance == "tied":
            noise = noise.take(np.zeros(self.states, np.int64))
        sd = params.get("personal_sd", effect.T).T / effect
        centring = params.get("personal_mean", np.empty((*effect.T.shape, 0))) * self.traits.scale
        coefficients = np.concatenate([self.intercepts(params)[:, None], slopes], axis=1)
        return Standard(
            np.ascontiguousarray(coefficients),
            noise,
            np.ascontiguousarray(np.maximum(sd, LEAST_SD)),
            centring.T / effect,
        )

    def named(
        self, coefficients: FloatArray, covariance: FloatArray, sd: FloatArray, centring: FloatArray
    ) -> Params:
        """The inverse of `standard`, also for a stack."""
        scaled = (coefficients * self.scales.scale).mT
        slopes = scaled[..., 1:] / self.term_scale
        distinct = covariance[..., 0, :, :, :] if self.covariance == "tied" else covariance
        params = {
            "mean": self.scales.centre + scaled[..., 0] - slopes @ self.term_centre,
            "covariance": distinct * self._covariance_unit,
            "by_state": slopes[..., : self.own - 1],
            "shared": slopes[..., 0, :, self.own - 1 :],
            "personal_sd": (sd * self.effect_unit).mT,
            "personal_mean": (centring * self.effect_unit).swapaxes(-1, -3) / self.traits.scale,
        }
        lead = coefficients.shape[:-3]
        return {
            name: np.ascontiguousarray(params[name]).reshape([*lead, *map(len, axes.values())])
            for name, axes in self.layout.items()
        }


def entry(data: Cohort) -> BoolArray:
    """Marks each patient's first row with an outcome, or their first row if they have none."""
    rows = len(data)
    first = np.minimum.reduceat(np.where(data.observed, np.arange(rows), rows), data.starts)
    marks = np.zeros(rows, bool)
    marks[np.where(first < rows, first, data.starts)] = True
    return marks
