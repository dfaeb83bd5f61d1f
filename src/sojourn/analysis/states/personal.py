"""How each patient differs from the rest."""

from itertools import product

import numpy as np
import pandas as pd

from sojourn.analysis.patients import by_block
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.integrate.base import Effects
from sojourn.inference.integrate.choice import integrator
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared


def personal(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Each patient's effects with 95% intervals, at the point estimate, by outcome and term.

    An effect on a move has that move, such as "1-2", as its outcome. A personal course gives
    its `slope` at the last visit, beyond the mean pace and on the transformed scale.
    """
    model = estimate.model
    if not (model.personal or model.course):
        raise ModelError('This model has no personal effects. Add them with personal="1", say.')
    parts = by_block(_effects, estimate, data, "Estimating personal effects")
    effects = Effects(*(np.concatenate(field) for field in zip(*parts, strict=True)))
    names = dict(zip(model.emission.outcomes, data.outcomes, strict=True))
    cells = np.array(
        [
            (names.get(label, label), term)
            for each in model.personal
            for label, term in product(each.predictors, each.terms.names)
        ]
        + [(label, "slope") for label in (model.course.factors if model.course else ())],
        object,
    )
    patient, effect = np.indices(effects.estimate.shape).reshape(2, -1)
    named = {} if data.id_name is None else {data.id_name: data.ids[patient]}
    labels = {"outcome": cells[effect, 0], "term": cells[effect, 1]}
    values = {name: array.ravel() for name, array in effects._asdict().items()}
    return pd.concat([pd.DataFrame(named), pd.DataFrame(labels | values)], axis=1)


def _effects(estimate: Estimate, block: Prepared) -> Effects:
    return integrator(estimate.model).effects(block, estimate.point)
