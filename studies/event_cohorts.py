"""Simulated cohorts in which the sick have events. Neither simulator uses Sojourn."""

import numpy as np
import pandas as pd

# Per year: moves among mild, moderate and severe, and each one's hazard of the event.
MOVES = np.array([[0, 0.25, 0], [0.15, 0, 0.25], [0, 0.2, 0]])
LEAVING = np.array([0.02, 0.1, 0.7])
STAYS = 1 / MOVES.sum(axis=1)
PACE, TICK = 1.0, 0.02


def schedule(rng, years, gap, jitter):
    planned = np.arange(0, years + 1e-9, gap)
    return np.append(0, planned[1:] - gap * jitter * rng.random(len(planned) - 1))


def staged(patients, seed, years=8, gap=0.5, jitter=0.4, leaving=LEAVING):
    """Visits and events of a chain in continuous time, by Gillespie's method."""
    rng, visits, events = np.random.default_rng(seed), [], []
    for patient in range(patients):
        state, now, times = rng.choice(3, p=[0.7, 0.2, 0.1]), 0.0, schedule(rng, years, gap, jitter)
        while True:
            rates = np.append(MOVES[state], leaving[state])
            until = now + rng.exponential(1 / rates.sum())
            seen = times[(times >= now) & (times < until)]
            visits += [(patient, t, rng.normal(3 * state)) for t in seen]
            state, now = rng.choice(4, p=rates / rates.sum()), until
            if now > years or state == 3:
                events.append((patient, min(now, years), "left" if now <= years else None))
                break
    return _tables(visits, events)


def smooth(patients, seed, years=8, gap=1.0, jitter=0.4, selection=1.0):
    """Straight personal lines with a random walk. The level drives one cause, and age the other."""
    rng, ticks = np.random.default_rng(seed), np.arange(0, years + TICK / 2, TICK)
    visits, events, ages = [], [], rng.normal(65, 8, patients)
    for patient, age in enumerate(ages):
        walk = np.append(0, rng.normal(0, 0.5 * np.sqrt(TICK), len(ticks) - 1)).cumsum()
        level = rng.normal(10, 2) + rng.normal(PACE, 0.7) * ticks + walk
        hazards = [
            0.03 * selection * np.exp(0.5 * (level - 11)),
            0.02 * np.exp((age + ticks - 65) / 12),
        ]
        ends = [
            np.interp(rng.exponential(), x.cumsum() * TICK, ticks, right=np.inf) for x in hazards
        ]
        end, times = min(*ends, years), schedule(rng, years, gap, jitter)
        seen = times[times <= end]
        scores = np.interp(seen, ticks, level) + rng.normal(0, 2, len(seen))
        visits += [(patient, t, y) for t, y in zip(seen, scores, strict=True)]
        events.append((patient, end, ("left", "other")[np.argmin(ends)] if end < years else None))
    visits, events = _tables(visits, events)
    return visits.assign(age=ages[visits["id"]] + visits["year"]), events


def _tables(visits, events):
    return (
        pd.DataFrame(visits, columns=["id", "year", "score"]),
        pd.DataFrame(events, columns=["id", "time", "event"]),
    )
