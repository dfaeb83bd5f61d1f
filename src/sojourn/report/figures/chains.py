"""Figures of whether a sampler converged."""

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.report.chart import Axis, Chart, Dots, Line, Mark, level
from sojourn.report.palette import CHAINS, INK, MUTED
from sojourn.report.readings import Readings


def _colour(chain: int) -> str:
    return CHAINS[(chain - 1) % len(CHAINS)]


def trace_chart(parameter: str, chains: FloatArray, most: int = 5000) -> Chart:
    """Each chain's draws in order, thinned to about `most`."""
    every = -(-chains.shape[1] // most)
    x = np.arange(1, chains.shape[1] + 1)[::every]
    marks = [
        Line(x, draws[::every], _colour(chain), f"Chain {chain}", 0.7, width=0.7)
        for chain, draws in enumerate(chains, 1)
    ]
    return Chart(
        f"Trace of {parameter}",
        f"{len(chains)} chains of {chains.shape[1]:,} draws of {parameter}.",
        Axis("Draw", 0, chains.shape[1], whole=True),
        Axis(parameter),
        marks,
        height=7,
        readings=Readings({"Draw": x} | {mark.label: mark.y for mark in marks}, x),
    )


def shrink_chart(parameter: str, path: pd.DataFrame) -> Chart:
    """Gelman and Rubin's factor as the chains lengthen."""
    return Chart(
        f"Gelman-Rubin factor of {parameter}",
        f"The factor ends at {path['shrink'].iloc[-1]:.3f}. It nears 1 as the chains agree.",
        Axis("Draws", 0, whole=True),
        Axis("Shrink factor"),
        [
            level(1),
            Line(path["draws"], path["upper"], MUTED, "97.5% limit", width=1),
            Line(path["draws"], path["shrink"], INK, "Factor"),
        ],
        height=7,
    )


def geweke_chart(parameter: str, path: pd.DataFrame) -> Chart:
    """Geweke's z for each chain as more of its start is left out."""
    marks: list[Mark] = [level(-1.96), level(1.96)]
    for chain in path["chain"].unique():
        own = path[path["chain"] == chain]
        marks.append(Dots(own["discarded"], own["z"], _colour(chain), f"Chain {chain}", size=5))
    return Chart(
        f"Geweke's z of {parameter}",
        f"{(path['z'].abs() > 1.96).sum()} of {len(path)} scores lie beyond 1.96.",
        Axis("Draws left out", whole=True),
        Axis("z"),
        marks,
        height=7,
    )
