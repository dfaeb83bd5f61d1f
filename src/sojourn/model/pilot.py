"""Which models can be bound to a sample of a cohort, and then fitted to all of it."""

from sojourn.data.pilot import PILOT_ROWS
from sojourn.errors import ModelError
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.families.observed import Observed
from sojourn.model.model import Description


def require_learnable(description: Description) -> None:
    """Refuse what would report a figure of the pilot sample as if it were the cohort's."""
    emission, moves = description.emission, description.transitions
    limit = f"partitions of over {PILOT_ROWS:,} rows in all"
    if getattr(emission, "drift", None):
        raise ModelError(f"`drift` cannot be used with {limit}. Name time in `shared`.")
    if (
        isinstance(emission, Observed)
        and isinstance(moves, ContinuousTime)
        and not moves.first_state
    ):
        raise ModelError(
            f"Observed() in continuous time needs `first_state` with {limit}. If patients start "
            "in different states, use sj.read."
        )
