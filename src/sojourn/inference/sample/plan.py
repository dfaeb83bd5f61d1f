"""How much to sample, and the estimate that the draws make."""

from dataclasses import dataclass

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.integrate.choice import integrator
from sojourn.inference.optimise.estimates import unseen_moves
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

# Two gigabytes.
MAX_RECORDED = 250_000_000


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Each of `chains` discards `warmup` sweeps, then keeps `draws`, one in every `thin`.

    The defaults are the seizure paper's protocol.
    """

    seed: int = 0
    chains: int = 3
    draws: int = 5000
    thin: int = 10
    warmup: int = 1000

    def __post_init__(self) -> None:
        require_count("seed", self.seed, 0, 2**63 - 1)
        require_count("chains", self.chains, 1, 1000)
        require_count("draws", self.draws, 1, 10_000_000)
        require_count("thin", self.thin, 1, 100_000)
        require_count("warmup", self.warmup, 0, 10_000_000)

    def require_room(self, width: int) -> None:
        """Refuse more draws of this many numbers than memory should hold."""
        if self.chains * self.draws * width > MAX_RECORDED:
            raise DataError(f"These draws would hold over {MAX_RECORDED:,} numbers. Keep fewer.")


def posterior(model: Model, data: Cohort, point: Params, draws: Params, plan: Sampling) -> Estimate:
    """The estimate with these (chain, draw) values around a central `point`."""
    prepared, method, drift = Prepared(model, data), integrator(model), model.random_drift
    census = method.census(point, prepared)
    return Estimate(
        model=model,
        point=point,
        method="MCMC",
        draws=draws,
        uncertainty="posterior",
        # Integrating a drift out costs more than a short run, so it is left to the caller.
        log_likelihood=np.nan if drift else float(method.log_likelihood(prepared, point)[0].sum()),
        observations=data.observations,
        occupancy=census["occupancy"],
        iterations=plan.warmup + plan.draws * plan.thin,
        seed=plan.seed,
        # One record may never leave a state, and the prior on its moves is made for that.
        extras=unseen_moves(model, census["followed"]) if data.patients > 1 else {},
    )
