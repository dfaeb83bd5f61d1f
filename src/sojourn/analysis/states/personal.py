"""How each patient differs from the rest."""

import numpy as np
import pandas as pd

from sojourn.analysis.patients import by_block
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.integrator import Effects, integrator
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared


def personal(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Each patient's effects with 95% intervals, at the point estimate, by outcome and term."""
    emission = estimate.model.emission
    if not emission.personal:
        raise ModelError('This model has no personal effects. Add them with personal="1", say.')
    parts = by_block(_effects, estimate, data, "Estimating personal effects")
    effects = Effects(*(np.concatenate(field) for field in zip(*parts, strict=True)))
    axes = next(axes for name, axes in emission.layout.items() if name.endswith("personal_sd"))
    patient, outcome, term = np.indices(effects.estimate.shape).reshape(3, -1)
    named = {} if data.id_name is None else {data.id_name: data.ids[patient]}
    labels = {
        "outcome": np.array(data.outcomes, object)[outcome],
        "term": np.array(axes["term"], object)[term],
    }
    values = {name: array.ravel() for name, array in effects._asdict().items()}
    return pd.concat([pd.DataFrame(named), pd.DataFrame(labels | values)], axis=1)


def _effects(estimate: Estimate, block: Prepared) -> Effects:
    return integrator(estimate.model.emission).effects(block, estimate.point)
