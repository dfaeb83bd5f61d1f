"""The mixtures that the forward pass leaves, as arrays."""

from typing import Any, NamedTuple

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.inference.integrate.gaussian.filtering import LAST, Components, Track, run_filter
from sojourn.inference.integrate.gaussian.records import Setting
from sojourn.parallel import checkpoint

# A mode with less of a patient's posterior than this is not worth drawing from.
FAINT = 1e-5


def per_state(states: int) -> int:
    """How many components the forward pass keeps for each state."""
    return int(np.clip(32 // states, 2, 8))


def _track(setting: Setting) -> Track:
    block, rows, states = setting.block, setting.rows, setting.block.model.states
    owners = np.arange(states) if block.owners is None else block.owners
    visit = np.full(len(block.data), -1)
    visit[rows.seen] = np.arange(len(rows.seen))
    possible = np.ones((len(visit), states)) if block.pins is None else np.exp(block.pins)
    chain = predicting = block.chain(setting.params)
    if block.unforeseen is not None:
        predicting = block.chain(setting.params, block.unforeseen)
    covers = np.zeros((states, states), bool)
    if block.owners is None:
        covers = ~((chain.matrices == 0) @ (chain.matrices > 0).mT).any(axis=0)
    ends, possible = block.data.ends, possible[:, owners]
    arrays: list[Any] = [*chain, *predicting[1:], ends, owners, covers, visit, possible]
    return Track(*(np.require(array, None, ["C", "W"]) for array in arrays))


def forward(setting: Setting, kind: int) -> tuple[FloatArray, Components]:
    """Each patient's log-likelihood by the forward pass, and its components."""
    checkpoint()
    block, rows, slots = setting.block, setting.rows, per_state(setting.emission.states)
    total, parts, used = run_filter(setting.records, _track(setting), slots, kind)
    if not np.isfinite(total).all():
        block.require_possible(setting.params)
    constant = np.add.reduceat(rows.at_rows(rows.constant), block.data.starts)
    return total + constant, Components._make(array[:used] for array in parts)


def ranks(owner: IntArray) -> IntArray:
    """Each entry's place among those with the same owner, which lie together in rising order."""
    return np.arange(len(owner)) - np.searchsorted(owner, owner)


class Modes(NamedTuple):
    """The components of each patient's effects given the whole record, heaviest first."""

    patient: IntArray
    weight: FloatArray
    mean: FloatArray
    covariance: FloatArray

    @classmethod
    def of(cls, setting: Setting) -> "Modes":
        """From the forward pass."""
        return cls.among(setting, forward(setting, LAST)[1])

    @classmethod
    def among(cls, setting: Setting, parts: Components) -> "Modes":
        """From the components that the forward pass left at each patient's last row."""
        patient, weight = setting.patient[parts.row], parts.inner.sum(axis=1)
        order = np.lexsort((-weight, patient))
        order = order[weight[order] > FAINT]
        patient, weight = patient[order], weight[order]
        weight /= np.bincount(patient, weight)[patient]
        return cls(patient, weight, parts.mean[order], parts.covariance[order])

    @property
    def places(self) -> IntArray:
        """(patients, most modes): where each patient's modes are, then -1."""
        rank = ranks(self.patient)
        index = np.full((self.patient[-1] + 1, rank.max() + 1), -1)
        index[self.patient, rank] = np.arange(len(rank))
        return index

    def padded(self, values: FloatArray, filler: float = 0.0) -> FloatArray:
        """Values by mode as (patients, most modes, ...)."""
        return np.concatenate([values, np.full((1, *values.shape[1:]), filler)])[self.places]

    def take(self, patients: BoolArray) -> "Modes":
        """Those of these patients, who are numbered afresh."""
        kept = patients[self.patient]
        renumbered = (np.cumsum(patients) - 1)[self.patient[kept]]
        return Modes(renumbered, self.weight[kept], self.mean[kept], self.covariance[kept])
