"""The likelihood of a spell at risk whose log cumulative hazard is normal."""

import math

from sojourn.kernels.compile import internal

# The trapezoid rule's error is then under 1e-9: its step is about the integrand's standard
# deviation, and at most half a unit of log hazard.
STEP, WIDEST = 0.9, 0.5
# Nodes are added on each side of the mode until they count for less than this.
NEGLIGIBLE = 1e-11
# No record survives such a log hazard, and its powers are still finite.
HIGHEST = 40.0


@internal
def _lambert(log_argument: float) -> float:
    """Lambert's W, by Winitzki's approximation and Newton's method."""
    if log_argument < -HIGHEST:
        return 0.0
    wide = math.log1p(math.exp(log_argument))
    root = wide * (1 - math.log1p(wide) / (2 + wide))
    for _ in range(2):
        root *= (1 + log_argument - math.log(root)) / (1 + root)
    return root


@internal
def spell(mean: float, variance: float, events: float) -> tuple[float, float, float, float, float]:
    """log E[exp(events u - exp(u))] for a normal u, and the expectation's first four derivatives
    in the mean, each as a share of it."""
    sd, tilted = math.sqrt(variance), min(mean + events * variance, HIGHEST)
    pull = _lambert(math.log(variance) + tilted)
    mode, hazard = -pull / sd if pull > 0 else 0.0, math.exp(tilted - pull)
    step, peak = STEP / math.sqrt(1 + pull + variance / WIDEST**2), -hazard - mode * mode / 2
    total = first = second = third = fourth = 0.0
    for side in (1.0, -1.0):
        ratio, weight = math.exp(side * step * sd), 1.0
        z, rate = (mode, hazard) if side > 0 else (mode - step, hazard * ratio)
        while weight > NEGLIGIBLE:
            weight = math.exp(-(rate - hazard) - (z * z - mode * mode) / 2)
            g = events - rate
            total += weight
            first += weight * g
            second += weight * (g * g - rate)
            third += weight * (g * (g * g - 3 * rate) - rate)
            fourth += weight * (g * g * (g * g - 6 * rate) + rate * (3 * rate - 4 * g - 1))
            z, rate = z + side * step, rate * ratio
    log_total = math.log(total * step / math.sqrt(2 * math.pi)) + peak
    log_total += events * (mean + events * variance / 2)
    return log_total, first / total, second / total, third / total, fourth / total
