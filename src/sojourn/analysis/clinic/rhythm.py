"""A diary's days as clusters, cycles and spells on a slow level, weighed against one another.

A day's count is negative binomial with mean `level * (1 - branching) * factor + branching *
excitation`. The factor is that of a hidden chain: a phase on a ring, or a quiet or bad spell. The
kernels sum the chain out, and the few parameters are summed over lattices.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.diary.days import Days, by_day
from sojourn.kernels.forward import forward, log_likelihoods
from sojourn.kernels.smooth import smooth
from sojourn.lazy import IMPORTING
from sojourn.model.chains.lattices import ANGLES, PHASES, ring, waves
from sojourn.parallel import checkpoint
from sojourn.parameters import systematic

Inputs: TypeAlias = tuple[FloatArray, IntArray, FloatArray, FloatArray, IntArray, IntArray]

# A rhythm may change over the years, and older days say nothing of its phase now.
MOST_DAYS = 1096
# The level is a moving average too wide to follow any cycle, with one seizure's worth of the mean.
LEVEL_SD_DAYS, LEVEL_PRIOR = 45, 1.0
LEVEL_REACH = 4 * LEVEL_SD_DAYS
LEVEL_WEIGHTS = np.exp(-(np.linspace(-4, 4, 2 * LEVEL_REACH + 1) ** 2) / 2)
LEVEL_WEIGHTS *= 2.5 * LEVEL_SD_DAYS / LEVEL_WEIGHTS.sum()
# What is left of a seizure's excitation after each day, and when none is left.
DECAY, DECAY_DAYS = 0.4, 45
BRANCHINGS, LOG_SIZES = np.array([0, 0.07, 0.18, 0.33, 0.5, 0.7]), np.linspace(-3.5, 3.5, 8)
# Splines through those lattices are summed over these, since a long diary's peak is narrower.
FINE_BRANCHINGS, FINE_LOG_SIZES = np.linspace(0, 0.7, 29), np.linspace(-3.5, 3.5, 71)
# Half of the prior is on no clusters. Less branching than 0.1 is not worth the name.
CLUSTERED = FINE_BRANCHINGS > 0.099
LOG_PRIOR = np.log(np.where(CLUSTERED, 0.5 / CLUSTERED.sum(), 0.5 / (~CLUSTERED).sum()))
# Each period is near enough to the next for the slipping of the phase to cover the gap.
PERIODS = np.geomspace(6.5, 36, 66)
# The rate at a cycle's peak is exp(2 * strength) times that at its trough. Strong cycles are rare.
STRENGTHS = np.array([0.5, 0.9, 1.5, 3.0, 7.0])
# The variance of the phase's slip in a cycle, in squared radians: 2 days in 28, or under 1.
SLIPS = np.array([0.25, 0.03])
CYCLE_PRIOR = np.outer([0.75, 0.25], [0.35, 0.35, 0.2, 0.06, 0.04]) / len(PERIODS)
# The rival spells: a bad one's rate over a quiet one's, their share of days, and their mean length.
SPELL_RATIOS = np.array([2.0, 3.0, 4.5, 7.0, 15.0])
SPELL_SHARES, SPELL_DAYS = (0.15, 0.3, 0.45, 0.6, 0.75), (7, 20)
# Of neither, a multi-day cycle and spells; and of a cycle that follows the week or the menses.
PRIORS, LOCKED_PRIOR = np.array([0.4, 0.4, 0.2]), 0.2
# How many seizures' worth of belief there is in a wave's shape, on each day of a cycle.
SHAPE_PRIOR = 1.0
# Where the draws of the phase have a shorter mean vector (an sd of a fifth of a cycle), it is lost.
PHASE_KNOWN = 0.45
# Beside its sampling error, the level's own sd over the coming weeks.
WANDER = 0.25


class Hidden(NamedTuple):
    """A chain, and the factor on the rate for each day and state."""

    factors: FloatArray
    initial: FloatArray
    matrix: FloatArray


class Noise(NamedTuple):
    """The share of seizures that others beget, the negative binomial size, and their evidence."""

    branching: float
    size: float
    log_evidence: float
    clustered: float


class Locked(NamedTuple):
    """A cycle that keeps to known dates: the angle of its `peak`, and its `strength`."""

    probability: float
    peak: float
    strength: float


@dataclass(frozen=True, eq=False)
class Series:
    """Recent days' numbers, counts, slow level and excitation, the last with tomorrow's too."""

    days: IntArray
    counts: FloatArray
    level: FloatArray
    excitation: FloatArray

    @classmethod
    def of(cls, days: Days) -> Self:
        """From a diary that has some seizure in its last `MOST_DAYS`."""
        counts, numbers = days.counts[-MOST_DAYS:], days.first + np.arange(len(days.counts))
        seen, mean = ~np.isnan(counts), np.nanmean(counts)
        events, watched = (
            np.convolve(each, LEVEL_WEIGHTS)[LEVEL_REACH:-LEVEL_REACH]
            for each in (np.nan_to_num(counts), seen.astype(float))
        )
        level = (events + LEVEL_PRIOR) / (watched + LEVEL_PRIOR / mean)
        filled = np.append(level[0], np.where(seen, counts, level))
        excitation = np.convolve(filled, (1 - DECAY) * DECAY ** np.arange(DECAY_DAYS))
        return cls(numbers[-MOST_DAYS:], counts, level, excitation[: len(filled)])

    def means(self, factors: FloatArray, branching: float) -> FloatArray:
        """(..., days, states), as `factors` is."""
        fresh = (1 - branching) * self.level[:, None] * factors
        return fresh + branching * self.excitation[:-1, None]

    def table(self, means: FloatArray, size: float) -> FloatArray:
        """The log mass of each day's count, less its log factorial, and 0 if it is not known."""
        counts, busy = np.nan_to_num(self.counts)[:, None], self.counts > 0
        table = np.log1p(means / size) * (-(counts + size) * ~np.isnan(self.counts)[:, None])
        rising = special.gammaln(counts[busy] + size) - special.gammaln(size)
        table[..., busy, :] += rising + counts[busy] * np.log(means[..., busy, :] / size)
        return np.asarray(table)

    def inputs(self, tables: FloatArray, hidden: Hidden) -> Inputs:
        """For the kernels, with a stack of tables as records that lie end to end."""
        table = np.ascontiguousarray(tables).reshape(-1, len(hidden.initial))
        rows, length = np.arange(len(table)), len(self.counts)
        ends = rows[length - 1 :: length] + 1
        return table, rows, hidden.initial, hidden.matrix[None], np.zeros_like(rows), ends

    def under(self, hidden: Hidden, noise: Noise) -> Inputs:
        """The same, for one chain or a stack of its factors."""
        tables = self.table(self.means(hidden.factors, noise.branching), noise.size)
        return self.inputs(tables, hidden)

    def cycles(self, period: float, noise: Noise) -> FloatArray:
        """(slips, strengths): the log-likelihood of cycles of one period."""
        checkpoint()
        inputs = self.under(self.cycle(period, 0.0, STRENGTHS[:, None, None]), noise)
        matrices = (ring(slip / period)[None] for slip in SLIPS)
        return np.array([log_likelihoods(*inputs[:3], each, *inputs[4:]) for each in matrices])

    def noise(self, hidden: Hidden) -> Noise:
        """The likeliest branching and size under one chain, and the evidence with both unknown."""
        with IMPORTING:
            from scipy.interpolate import CubicSpline  # slow to import, and only days need it

        means = np.array([self.means(hidden.factors, each) for each in BRANCHINGS])
        logs = [
            log_likelihoods(*self.inputs(self.table(means, s), hidden)) for s in np.exp(LOG_SIZES)
        ]
        by_size = CubicSpline(LOG_SIZES, np.array(logs))(FINE_LOG_SIZES)
        fine = CubicSpline(BRANCHINGS, by_size, axis=1)(FINE_BRANCHINGS) + LOG_PRIOR
        size, branching = np.unravel_index(fine.argmax(), fine.shape)
        return Noise(
            float(FINE_BRANCHINGS[branching]),
            float(np.exp(FINE_LOG_SIZES[size])),
            float(special.logsumexp(fine)),
            float(special.softmax(fine)[:, CLUSTERED].sum()),
        )

    def cycle(self, period: float, slip: float, strength: FloatArray | float) -> Hidden:
        """A cycle whose phase slips."""
        factors = waves(2 * np.pi * self.days / period, strength)
        return Hidden(factors, np.full(PHASES, 1 / PHASES), ring(slip / period))

    def spells(self, share: float, stay: float) -> Hidden:
        """A stack of quiet and bad spells: on the slow level, and in place of it."""
        rates = np.column_stack([np.ones_like(SPELL_RATIOS), SPELL_RATIOS])
        shares, end = np.array([1 - share, share]), 1 / stay
        levels = np.array([np.ones(len(self.days)), np.nanmean(self.counts) / self.level])
        factors = levels[:, None, :, None] * (rates / (rates @ shares)[:, None])[:, None]
        onset = end * share / (1 - share)
        matrix = np.array([[1 - onset, onset], [end, 1 - end]])
        return Hidden(factors.reshape(-1, len(self.days), 2), shares, matrix)

    def locked(self, angles: FloatArray, noise: Noise) -> Locked:
        """A cycle that is at these angles on each day, or NaN where that is not known."""
        strengths = np.array([0, 0.25, *STRENGTHS[:-1]])
        factors = np.nan_to_num(waves(angles, strengths[:, None, None]), nan=1.0)
        logs = self.table(self.means(factors, noise.branching), noise.size).sum(axis=1)
        odds = _log_mean(logs[1:]) - logs[0, 0] + special.logit(LOCKED_PRIOR)
        weights = special.softmax(logs[1:])
        peak = np.angle(weights.sum(axis=0) @ np.exp(-1j * ANGLES)) % (2 * np.pi)
        return Locked(float(special.expit(odds)), peak, float(weights.sum(axis=1) @ strengths[1:]))


@dataclass(frozen=True, eq=False)
class Rhythm:
    """The posterior of the daily model.

    Attributes:
        probabilities: Of neither a multi-day cycle nor spells, of a cycle, and of spells.
        noises: The branching and the size under each of those.
        weights: (periods, slips, strengths): the posterior given a cycle.
        weekly: The cycle of the days of the week. The `series` has its factor in the level.
    """

    series: Series
    probabilities: FloatArray
    noises: tuple[Noise, ...]
    weights: FloatArray
    weekly: Locked

    @classmethod
    def of(cls, diary: Cohort) -> Self | None:
        """None without whole days, as with an exposure column, or without a seizure."""
        days = None if diary.exposure_name else by_day(diary)
        if days is None or not np.nansum(days.counts[-MOST_DAYS:]):
            return None
        series = Series.of(days)
        found = cls._scanned(series, Locked(0.0, 0.0, 0.0))
        weeks = round(found.period / 7)
        whole_weeks = abs(found.period - 7 * weeks) < 0.5
        if whole_weeks and weeks > 1 and found.cyclic > 0.5:  # it favours some weekdays by itself
            return found
        cycle = 1.0 if whole_weeks else found.factors()
        weekly = replace(series, level=series.level * cycle).locked(
            2 * np.pi * series.days / 7, found.noises[found.probabilities.argmax()]
        )
        if weekly.probability <= 0.5:
            return replace(found, weekly=weekly)
        level = series.level * _by_weekday(weekly, series.days)
        return cls._scanned(replace(series, level=level), weekly)

    @classmethod
    def _scanned(cls, series: Series, weekly: Locked) -> Self:
        plain = series.noise(Hidden(np.ones((len(series.days), 1)), np.ones(1), np.ones((1, 1))))
        cycles = np.array([series.cycles(period, plain) for period in PERIODS])
        rivals = [series.spells(*each) for each in product(SPELL_SHARES, SPELL_DAYS)]
        lone = plain._replace(branching=0.0)  # or clusters would stand in for the spells
        spells = np.array([log_likelihoods(*series.under(each, lone)) for each in rivals])
        chain, member = np.unravel_index(spells.argmax(), spells.shape)
        weighed = cycles + np.log(CYCLE_PRIOR)
        best = int(weighed.argmax())
        # Each bank is scanned at one noise, which is then summed out at its best.
        noises = (
            plain,
            series.noise(series.cycle(*_cycle_at(best))),
            series.noise(rivals[chain]._replace(factors=rivals[chain].factors[member])),
        )
        spread = 0, special.logsumexp(weighed) - cycles.flat[best], _log_mean(spells) - spells.max()
        evidence = np.log(PRIORS) + spread + [each.log_evidence for each in noises]
        return cls(series, special.softmax(evidence), noises, special.softmax(weighed), weekly)

    @property
    def cyclic(self) -> float:
        """The probability of a multi-day cycle."""
        return float(self.probabilities[1])

    @property
    def clustered(self) -> float:
        """The probability that one seizure makes another likelier over the next days."""
        return float(self.probabilities @ [each.clustered for each in self.noises])

    @property
    def period(self) -> float:
        """The cycle's: the posterior mean about the likeliest, leaving out any harmonic."""
        weights = self.weights.sum(axis=(1, 2))
        near = abs(np.log(PERIODS / PERIODS[weights.argmax()])) < 0.15
        return float(np.average(PERIODS, weights=weights * near))

    @property
    def strength(self) -> float:
        """The cycle's posterior mean."""
        return float(self.weights.sum(axis=(0, 1)) @ STRENGTHS)

    def factors(self) -> FloatArray:
        """By day, the factor on the rate that cycles explain."""
        series, (period, *shape) = self.series, _cycle_at(int(self.weights.argmax()))
        hidden, rows = series.cycle(period, *shape), len(series.days)
        phases = smooth(*series.under(hidden, self.noises[1]), np.arange(rows), rows)[1]
        cycle = (phases * hidden.factors).sum(axis=1)
        # A real cycle is no neat wave, so each of its days is drawn towards the counts seen on it.
        turns = series.days / period + np.angle(phases @ np.exp(1j * ANGLES)) / (2 * np.pi)
        day = (turns % 1 * round(period)).astype(np.int64)
        seen = np.bincount(day, np.nan_to_num(series.counts)) + SHAPE_PRIOR
        due = np.bincount(day, series.level * cycle * ~np.isnan(series.counts)) + SHAPE_PRIOR
        cycle = 1 + self.cyclic * (cycle * (seen / due)[day] - 1)
        return np.asarray(cycle * _by_weekday(self.weekly, series.days))

    def simulate(self, rate: float, days: int, paths: int, rng: Generator) -> FloatArray:
        """(days, paths): the coming counts, where the slow level is about `rate` a day."""
        series, coming = self.series, self.series.days[-1] + 1 + np.arange(days)
        cyclic = rng.random(paths) < self.cyclic
        branching, size = np.array([each[:2] for each in self.noises])[cyclic.astype(int)].T
        period, slip, strength, phase = self._phases(paths, rng)
        events = rate * np.isfinite(series.counts[-365:]).sum()
        shape = 1 / (WANDER**2 + 1 / (1 + events / (1 + rate / size)) / (1 - branching) ** 2)
        strength *= cyclic
        level = rate * (1 - branching) * rng.gamma(shape, 1 / shape) / special.i0(strength)
        excitation, counts = np.full(paths, series.excitation[-1]), np.empty((days, paths))
        for at, weekday in enumerate(_by_weekday(self.weekly, coming)):
            phase += np.sqrt(slip / period) * rng.standard_normal(paths)
            factor = weekday * np.exp(strength * np.cos(2 * np.pi * coming[at] / period + phase))
            mean = level * factor + branching * excitation
            counts[at] = rng.poisson(mean * rng.gamma(size, 1 / size))
            excitation += (1 - DECAY) * (counts[at] - excitation)
        return counts

    def next_peak(self) -> float:
        """The days from the diary's end to the cycle's next peak, or NaN if its phase is lost."""
        period, _, _, phase = self._phases(1000, np.random.default_rng(0))
        mean = np.exp(1j * (2 * np.pi * self.series.days[-1] / period + phase)).mean()
        now = np.angle(mean) if abs(mean) >= PHASE_KNOWN else np.nan
        return float(-now / (2 * np.pi) % 1 * self.period)

    def _phases(self, paths: int, rng: Generator) -> FloatArray:
        """Draws of a cycle's period, slip and strength, and of its phase at the diary's end."""
        drawn = []
        # A few of the bank stand for the rest, since each costs a pass over the diary.
        for cell in systematic(self.weights.ravel(), 24):
            cycle = _cycle_at(cell)
            now = forward(*self.series.under(self.series.cycle(*cycle), self.noises[1]))[2][-1]
            drawn += [(*cycle, angle) for angle in ANGLES[systematic(now, 50)]]
        return np.array(drawn)[rng.integers(len(drawn), size=paths)].T.copy()


def _cycle_at(cell: int) -> tuple[float, float, float]:
    period, slip, strength = np.unravel_index(cell, (len(PERIODS), *CYCLE_PRIOR.shape))
    return float(PERIODS[period]), float(SLIPS[slip]), float(STRENGTHS[strength])


def _by_weekday(weekly: Locked, days: IntArray) -> FloatArray:
    """The week's factor, which comes in by degrees once it is likelier than not."""
    factor = waves(2 * np.pi * days / 7 - weekly.peak, weekly.strength)[:, 0]
    return 1 + max(2 * weekly.probability - 1, 0) * (factor - 1)


def _log_mean(logs: FloatArray) -> float:
    return float(special.logsumexp(logs) - np.log(logs.size))
