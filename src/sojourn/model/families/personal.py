"""What every emission with personal effects has in common.

Such an emission says so through `personal`, and has a parameter `personal_sd` whose last axis is
`term`. The effects themselves are never estimated parameters: an integrator in `inference` adds
them to a set of parameters for as long as it needs them, under names of the emission's choosing.
"""

from sojourn.arrays import IntArray
from sojourn.parameters import Params

# Entries named with this prefix have a first axis over a cohort's rows. What is known of a
# patient's effects changes from row to row when only the past may be used.
BY_ROW = "row_"


def at_rows(params: Params, rows: IntArray) -> Params:
    """The same parameters for a cohort that holds only these rows."""
    return {name: x[rows] if name.startswith(BY_ROW) else x for name, x in params.items()}
