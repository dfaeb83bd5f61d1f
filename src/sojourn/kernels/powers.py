"""The exponential and the logarithm of several numbers at once, which libm cannot do."""

import math

from sojourn.kernels.compile import inlined
from sojourn.kernels.lanes import Lanes, or_bits, shift_bits

LOG_2 = math.log(2)
# The bits of a float's fraction, and what its exponent is stored above.
FRACTION, BIAS = 52, 1023
DOWN = -FRACTION
# A small number that is added to this is rounded to a whole one, and stands in the lowest bits.
WHOLE = 2.0**FRACTION
# Taylor's coefficients, highest first. Within log(2) / 2 of 0 they leave an error of 4e-18.
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
# Those of 2 atanh(s) / s in the square of s. For |s| < 0.172 they leave an error of 3e-17.
LOG_SERIES = tuple(2 / power for power in range(19, 0, -2))


@inlined
def _polynomial(value: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Odd and even powers are summed apart, so that neither waits for the other."""
    square = value * value
    odd, even = (
        square * coefficients[0] + coefficients[2],
        square * coefficients[1] + coefficients[3],
    )
    for place in range(4, len(coefficients), 2):
        odd, even = odd * square + coefficients[place], even * square + coefficients[place + 1]
    return odd * value + even


@inlined
def exp(value: Lanes) -> Lanes:
    """For -700 <= value <= 700, as accurate as the rounding of `value` allows."""
    stored = value * (1 / LOG_2) + (WHOLE + BIAS)
    rest = value - (stored - (WHOLE + BIAS)) * LOG_2
    return _polynomial(rest, EXP_SERIES) * shift_bits(stored, FRACTION)


@inlined
def log1p(value: Lanes) -> Lanes:
    """log(1 + value) for 0 <= value <= 1e300, from the power of two nearest to 1 + value."""
    exponent = shift_bits((value + 1.0) * math.sqrt(2.0), DOWN)
    power = shift_bits(exponent, FRACTION)
    ratio = (value + (1.0 - power)) / (value + (1.0 + power))
    twos = or_bits(exponent, WHOLE) - (WHOLE + BIAS)
    return twos * LOG_2 + ratio * _polynomial(ratio * ratio, LOG_SERIES)
