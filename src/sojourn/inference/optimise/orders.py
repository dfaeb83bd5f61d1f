"""The search for subtypes' paths, among the orders in which patients passed through the states.

It sees only which state followed which, never how long that took, so that patients who are merely
fast or slow make no subtype. The likelihood proper then fits, and judges, the paths that it finds.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.model.chains.paths import Path

# The chance that a state is passed between two visits, for slow, middling and fast patients.
SKIPPING = np.array([0.05, 0.35, 0.7])
# The share of decoded stays that end in a move back or off the path, as where a state is mistaken.
STRAY = 0.05
# Where states are seen without error, the likelihood allows no such move, so one outweighs a path.
NO_STRAY = 1e-15
# The cost of a move that is not allowed, or of a state on no path: more than any data could repay.
BARRED = 1e12
# The shares of the paths, and of those paces, need only be near enough to rank the candidates.
SHARE_ITERATIONS = 10
# How many of each kind of beginning a new path is grown from, and of the commonest records tried.
SEEDS, RECORDS_TRIED = 3, 200
# Paths that only leave out states of another may stand for fast patients: this many are tried.
SHORTCUTS = 2


class Orders:
    """The distinct orders of states in some records, and how well a set of paths explains them."""

    def __init__(self, records: Sequence[Path], allowed: BoolArray, stray: float) -> None:
        self.stray = stray
        self.states, self.allowed, tally = len(allowed), allowed, Counter(records)
        self.records = sorted(tally, key=lambda each: (-tally[each], each))
        self.counts = np.array([tally[each] for each in self.records], float)
        self.first = np.array([each[0] for each in self.records], np.int64)
        # What follows each stay: another state or, in the last column, the end of the record.
        moves = np.zeros((len(self.records), self.states, self.states + 1))
        for own, record in zip(moves, self.records, strict=True):
            np.add.at(own, (record, (*record[1:], self.states)), 1)
        self.moves, self.made = moves.reshape(len(moves), -1), np.tensordot(self.counts, moves, 1)
        self.stays = self.made.sum(axis=1)
        self.going_on = (self.made[:, :-1].sum(axis=1) + 0.5) / (self.stays + 1)
        # As in the BIC, half the log of the patients for a number; and the log of the choices.
        self.path_cost = np.log(len(records)) / 2
        self.state_cost = self.path_cost + np.log(self.states)
        self._known: dict[Path, tuple[FloatArray, BoolArray, float]] = {}

    def _of(self, path: Path) -> tuple[FloatArray, BoolArray, float]:
        """Each record's chance by pace given its first state, the states on the path, its cost."""
        if path not in self._known:
            place = np.full(self.states, np.nan)
            place[list(path)] = np.arange(len(path))
            skipped = (place - place[:, None])[..., None] - 1
            # The last state cannot be passed.
            landing = 1 - SKIPPING * (place < len(path) - 1)[:, None]
            onward = np.where(skipped >= 0, landing * SKIPPING ** np.fmax(skipped, 0), 0)
            going_on = (self.going_on * (place < len(path) - 1))[:, None, None]
            moving = (1 - self.stray) * going_on * onward + self.stray / self.states
            ending = (1 - self.stray) * (1 - going_on) * np.ones(len(SKIPPING))
            logs = self.moves @ np.log(np.hstack([moving, ending])).reshape(-1, len(SKIPPING))
            # A step as rare as a mistake would only join two paths that have nothing in common.
            unmade = sum(
                self.made[step] <= self.stray * self.stays[step[0]] for step in pairwise(path)
            )
            barred = sum(not self.allowed[step] for step in pairwise(path))
            cost = self.path_cost + self.state_cost * (len(path) + unmade) + BARRED * barred
            self._known[path] = np.exp(logs.clip(-600)), place >= 0, cost
        return self._known[path]

    def scores(self, candidates: Sequence[tuple[Path, ...]]) -> FloatArray:
        """The penalised log-likelihood of each set of so many paths, at its best shares."""
        parts = [[self._of(path) for path in paths] for paths in candidates]
        chance, on, cost = (np.array([[x[at] for x in own] for own in parts]) for at in range(3))
        starting = np.where(on[..., self.first], 1.0, self.stray / self.states)
        shares = np.ones((*cost.shape, 1))
        paces = np.full((len(cost), 1, len(SKIPPING), 1), 1 / len(SKIPPING))
        for _ in range(SHARE_ITERATIONS):
            prior = shares * starting / (shares * starting).sum(axis=1, keepdims=True)
            joint = prior * (chance @ paces)[..., 0]
            each = joint.sum(axis=1, keepdims=True)
            found, expected = joint / each @ self.counts, prior @ self.counts
            shares = shares * ((found + 1) / (expected + 1))[..., None]
            by_pace = ((prior / each * self.counts)[:, :, None] @ chance).sum(axis=1, keepdims=True)
            paces = paces * by_pace.mT / self.counts.sum()
        missed = (~on.any(axis=1)).sum(axis=1)
        return np.asarray(np.log(each[:, 0]) @ self.counts - cost.sum(axis=1) - BARRED * missed)

    def improved(self, paths: tuple[Path, ...]) -> tuple[float, tuple[Path, ...]]:
        """After changing one state of one path at a time, while that helps. With its score."""
        while True:
            candidates = [paths] + [
                (*paths[:at], other, *paths[at + 1 :])
                for at, path in enumerate(paths)
                for other in _neighbours(path, self.states)
            ]
            scores = self.scores(candidates)
            if scores.max() <= scores[0] + 1e-6 + 1e-13 * abs(scores[0]):
                return float(scores[0]), paths
            paths = candidates[int(scores.argmax())]

    def grown(self, paths: tuple[Path, ...]) -> tuple[float, tuple[Path, ...]]:
        """With one path more: begun as some patients' order, or by a fork in another."""
        seeds = [tuple(dict.fromkeys(each)) for each in self.records if len(each) > 1]
        candidates = [(*paths, seed) for seed in dict.fromkeys(seeds[:RECORDS_TRIED])]
        forked = [
            (*paths[:at], *fork, *paths[at + 1 :])
            for at, path in enumerate(paths)
            for fork in _forks(path)
        ]
        return max(
            self.improved(kind[at])
            for kind in filter(None, (candidates, forked))
            for at in np.argsort(-self.scores(kind), kind="stable")[:SEEDS]
        )


def _forks(path: Path) -> Iterator[tuple[Path, Path]]:
    """Two paths that each take one of two neighbouring stretches, and share the rest."""
    for begin, middle, end in combinations(range(len(path) + 1), 3):
        fork = path[:middle] + path[end:], path[:begin] + path[middle:]
        yield from [fork] if min(map(len, fork)) > 1 else []


def _neighbours(path: Path, states: int) -> Iterator[Path]:
    """With one state left out, added, moved or replaced. A path keeps at least one step."""
    absent = [state for state in range(states) if state not in path]
    for at, own in enumerate(path):
        rest = path[:at] + path[at + 1 :]
        yield from [rest] if len(rest) > 1 else []
        yield from ((*rest[:to], own, *rest[to:]) for to in range(len(path)) if to != at)
        yield from ((*rest[:at], other, *rest[at:]) for other in absent)
    yield from ((*path[:to], other, *path[to:]) for other in absent for to in range(len(path) + 1))


def _distinct(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """In order, less any that is only another with states left out."""
    unique = sorted(set(paths))

    def within(path: Path, other: Path) -> bool:
        return path != other and path == tuple(state for state in other if state in path)

    return tuple(path for path in unique if not any(within(path, other) for other in unique))


def records_of(states: IntArray, patient: IntArray) -> list[Path]:
    """Each patient's states in turn, with every stay counted once."""
    new = (np.diff(states, prepend=-1) != 0) | (np.diff(patient, prepend=-1) != 0)
    runs = np.split(states[new], np.flatnonzero(np.diff(patient[new])) + 1)
    return [tuple(run.tolist()) for run in runs if len(run)]


def best_paths(
    records: Sequence[Path], allowed: BoolArray, most: int, certain: bool = False
) -> list[tuple[Path, ...]]:
    """For 1 to `most` subtypes, their paths: fewer where the records show no further order."""
    orders = Orders(records, allowed, NO_STRAY if certain else STRAY)
    moves = orders.made[:, :-1]
    # States that lead to many others come early.
    early = np.argsort(np.sign(moves.T - moves).sum(axis=1), kind="stable")
    lines = (tuple(range(len(allowed))), tuple(early.tolist()))
    score, paths = max(orders.improved((line,)) for line in lines)
    found = [paths] * most
    while moves.any() and len(paths) < most + SHORTCUTS and len(found[-1]) < most:
        better, paths = orders.grown(paths)
        if better <= score:
            break
        score, distinct = better, _distinct(paths)
        found = [distinct if count >= len(distinct) else x for count, x in enumerate(found, 1)]
    return found
