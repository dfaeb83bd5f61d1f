"""Split and merge: a way out of a local optimum (Ueda and others, 2000).

A poor optimum mostly spends two states on what one would cover, and one on what needs two. EM
cannot undo that, as it would have to carry a state across a region of low likelihood.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from sojourn.model.model import Model
from sojourn.parameters import Params, blend, relabel

# How far the halves of a split state, and the chain, are moved: enough to set the halves apart.
SHARE = 0.3


def split_and_merged(
    model: Model, best: Params, donors: Sequence[Params], neutral: Params, rng: Generator
) -> Params:
    """`best` less one state, and with another split in two or else one of a donor's added.

    Its chain is eased towards the `neutral` one, so that the new state can be entered and left.
    """
    layout, chain, living = model.emission.layout, model.transition, model.living
    dropped, split = rng.choice(living, 2, replace=False)
    order = np.sort(np.append(np.delete(np.arange(model.states), dropped), split))
    point = relabel(best, layout, order)
    donor = relabel(donors[int(rng.integers(len(donors)))], layout, rng.permutation(living))
    share = (order[:living] == split) * SHARE
    if rng.random() < 1 / 2:
        share = np.eye(living)[rng.choice(np.flatnonzero(share))]
    for name, axes in layout.items():
        if "state" in axes:
            weight = share.reshape(-1, *[1] * (len(axes) - 1))
            point[name] = (1 - weight) * point[name] + weight * donor[name]
    if not chain.labels_fixed:
        point |= chain.unpack(chain.pack(relabel(best, chain.layout, order)))
    point = blend(point, {name: neutral[name] for name in chain.layout}, SHARE)
    return {name: point[name] for name in model.layout}
