"""How a trial's counts vary, between patients and by chance, so that trials can be simulated.

Log rates are normal among the patients who are screened, and those with `entry` seizures or more
in the baseline get in. At a rate r, the total over a time t has the mean m = r t and the variance

    m + clustering m + noise m r + wander m²

Noise averages out over a longer diary, and wander does not. How each phase's total splits between
its halves, which is beta-binomial, tells them apart.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.random import Generator
from scipy import special

from sojourn.analysis.trial.arms import Arms
from sojourn.analysis.trial.diaries import Diaries, Phase
from sojourn.arrays import FloatArray

# Nodes around a patient's own log rate: 0.02 apart there, for sharp likelihoods, and reaching 5.
_STEPS = np.linspace(-4.6, 4.6, 41)
OFFSETS, WIDTHS = 0.1 * np.sinh(_STEPS), np.cosh(_STEPS)
NORMAL = np.linspace(-7, 7, 141)
SHARES = special.softmax(-(NORMAL**2) / 2)
# Weak normal priors, with the baseline as the unit of time: on the mean log rate (centred on the
# trial's own), the logs of its sd and of the three variances, and each arm's log multiplier.
PRIOR_CENTRES, PRIOR_SDS, ARM_SD = (0.0, -0.5, -3.0, -3.0), (1.5, 1.0, 2.0, 2.0, 2.0), 3.0
# Entrants to draw trials from: enough that the pool's own chance adds little to a power's error.
POOL = 20_000
# A simulated time on treatment has so many periods, after any of which a patient may leave.
PERIODS = 12


class Entrants(NamedTuple):
    """Simulated patients' true `rate` and `baseline` count, and their `share` of those screened."""

    rate: FloatArray
    baseline: FloatArray
    share: float


@dataclass(frozen=True)
class Variation:
    """The model's parameters, with rates and times in units of the trial's baseline.

    Attributes:
        length: The baseline's length in the trial's own units.
        placebo: The control arm's rate on treatment over its rate before, regression to the mean
            apart.
    """

    mean: float
    sd: float
    clustering: float
    noise: float
    wander: float
    placebo: float
    length: float

    def concentration(self, rate: FloatArray) -> FloatArray:
        """The Dirichlet parameter, per unit of time, by which a total splits among periods."""
        return rate / (self.clustering + self.noise * rate)

    def size(self, rate: FloatArray, time: FloatArray | float) -> FloatArray:
        """The negative binomial size of a total."""
        return 1 / (1 / (self.concentration(rate) * time) + self.wander)

    def totals(self, rng: Generator, rate: FloatArray, time: FloatArray | float) -> FloatArray:
        """A total for each rate."""
        size = self.size(rate, time)
        return np.asarray(rng.poisson(rng.gamma(size, rate * time / size)), dtype=float)

    def admitted(self, entry: float, times: FloatArray) -> FloatArray:
        """The chance that a screened patient is at each `NORMAL` node and gets in, in each time."""
        rate = np.exp(self.mean + self.sd * NORMAL)[:, None]
        size, mean = self.size(rate, times), rate * times
        tail = special.betainc(max(np.ceil(entry), 1), size, mean / (size + mean))
        return np.asarray(SHARES[:, None] * np.maximum(tail, 1e-200 if entry > 0 else 1))

    def entrants(self, rng: Generator, entry: float, baseline: float) -> Entrants:
        """Patients with at least `entry` seizures in a baseline of this length."""
        time = baseline / self.length
        chances = self.admitted(entry, np.array([time]))[:, 0]
        node = rng.choice(len(NORMAL), POOL, p=chances / chances.sum())
        rate = np.exp(self.mean + self.sd * NORMAL[node])
        size, tail = self.size(rate, time), (chances / SHARES)[node] * (1 - rng.random(POOL))
        counts = scipy.stats.nbinom.isf(tail, size, size / (size + rate * time))
        return Entrants(rate, np.maximum(counts, np.ceil(entry)), float(chances.sum()))


def fit_variation(diaries: Diaries, entry: float) -> Variation:
    """The posterior mode, given that each patient had at least `entry` baseline seizures."""
    before, after = diaries.before, diaries.after
    length = float(np.median(before.time[before.time > 0]))
    used = (before.time > 0) & (before.total >= entry)
    phases = [_halves(phase, length)[:, used, None] for phase in (before, after)]
    own = np.log((before.total + after.total + 0.5)[used] / (before.time + after.time)[used])
    nodes, arm = own[:, None] + np.log(length) + OFFSETS, diaries.arms.arm[used, None]
    times, which = np.unique(before.time[used] / length, return_inverse=True)
    count = len(diaries.arms.names)
    centres = np.array([own.mean() + np.log(length), *PRIOR_CENTRES, *[0.0] * count])
    sds = np.array([*PRIOR_SDS, *[ARM_SD] * count])

    def model(point: FloatArray) -> Variation:
        sd, clustering, noise, wander, placebo = np.exp(point[1:6])
        return Variation(point[0], sd, clustering, noise, wander, placebo, length)

    def objective(point: FloatArray) -> float:
        at = model(point)
        joint = np.log(WIDTHS / at.sd) - ((nodes - at.mean) / at.sd) ** 2 / 2
        joint += _log_density(at, np.exp(nodes), phases[0])
        joint += _log_density(at, np.exp(nodes + point[5:][arm]), phases[1])
        value = (
            special.logsumexp(joint, axis=1) - np.log(at.admitted(entry, times).sum(axis=0))[which]
        )
        return float((((point - centres) / sds) ** 2).sum() / 2 - value.sum()) / len(value)

    # Five prior sds bound the search, which keeps every rate and size finite.
    bounds = scipy.optimize.Bounds(centres - 5 * sds, centres + 5 * sds)
    return model(scipy.optimize.minimize(objective, centres, method="L-BFGS-B", bounds=bounds).x)


def _halves(phase: Phase, length: float) -> FloatArray:
    """Each patient's two counts, then their two times. One period makes one half."""
    first = phase.exposure.cumsum(axis=1) <= phase.time[:, None] / 2 * (1 + 1e-9)
    parts = phase.counts, phase.exposure / length
    return np.array([(part * half).sum(axis=1) for part in parts for half in (first, ~first)])


def _log_density(model: Variation, rate: FloatArray, halves: FloatArray) -> FloatArray:
    """Of a phase's total and its split, up to a constant. An empty half adds nothing."""
    counts, times = halves[:2], np.maximum(halves[2:], 1e-12)
    total, time = counts.sum(axis=0), times.sum(axis=0)
    size, mean, split = model.size(rate, time), rate * time, model.concentration(rate)

    def rising(start: FloatArray, steps: FloatArray) -> FloatArray:
        return np.asarray(special.gammaln(start + steps) - special.gammaln(start))

    value = rising(size, total) - size * np.log1p(mean / size) - total * np.log1p(size / mean)
    return np.asarray(value + rising(split * times, counts).sum(0) - rising(split * time, total))


def natural_responders(diaries: Diaries, model: Variation, entry: float, seed: int) -> float:
    """The share whose recorded rate would halve if nobody's true rate changed."""
    rng = np.random.default_rng(seed)
    rate, baseline, _ = model.entrants(rng, max(entry, 1), model.length)
    time = rng.choice(diaries.after.time[diaries.assessable], len(rate)) / model.length
    later = model.totals(rng, rate, np.maximum(time, 1e-12))
    return float(np.mean((time > 0) & (2 * later <= baseline * time * (1 + 1e-9))))


@dataclass(frozen=True, eq=False)
class NextDiaries:
    """A trial to be simulated. Lengths are in the pilot's units, and `dropout` is a share."""

    model: Variation
    pool: Entrants
    effect: float
    baseline: float
    length: float
    dropout: float
    reference: float

    def draw(self, rng: Generator, patients: int) -> Diaries:
        """One trial, with so many patients an arm."""
        arms, model = Arms.balanced(patients), self.model
        chosen = rng.integers(len(self.pool.rate), size=2 * patients)
        rate = self.pool.rate[chosen] * model.placebo * self.effect**arms.arm
        time = self.length / model.length
        split = np.repeat(model.concentration(rate)[:, None] * time / PERIODS, PERIODS, axis=1)
        shares = rng.gamma(split) + 1e-300
        totals = model.totals(rng, rate, time).astype(np.int64)
        counts = rng.multinomial(totals, shares / shares.sum(axis=1, keepdims=True))
        leaves = rng.random(2 * patients) < self.dropout
        stays = np.where(leaves, rng.integers(1, PERIODS, 2 * patients), PERIODS)
        kept, period = (np.arange(PERIODS) < stays[:, None]).astype(float), self.length / PERIODS
        before = Phase(self.pool.baseline[chosen, None], np.full((2 * patients, 1), self.baseline))
        after = Phase(counts * kept, kept * period)
        return Diaries(arms, before, after, (PERIODS - stays) * period, self.reference)

    def __call__(self, rng: Generator, patients: int) -> dict[str, float]:
        """The p-values of one trial."""
        return self.draw(rng, patients).p_values()
