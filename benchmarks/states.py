"""An EM iteration with 2 to 12 states, beside the faster of dynamax and hmmlearn, on one core.

The number of series, their length and the number of outcomes are drawn at random for each row.
"""

import numpy as np

from benchmarks import peer_models
from benchmarks.jobs import Job
from benchmarks.measure import options
from benchmarks.timing import iteration_ms, pin_to_one_core, show

# With fewer rows in all, an iteration is too short to time.
ROWS = 100_000, 400_000
STEPS, OUTCOMES = (10, 200), (2, 10)


def compare(kind, states, rng, given):
    rows, steps, outcomes = (int(np.exp(rng.uniform(*np.log(x)))) for x in (ROWS, STEPS, OUTCOMES))
    outcomes = 1 if kind == "poisson" else outcomes
    job = Job(kind, kind, given.size(rows // steps), steps, states, outcomes)
    data, values, start = job.simulate(given.seed)
    model = job.model()
    initial = model.given(**start)

    def ours(count):
        return lambda: model.fit(data, start=initial, max_iter=count, tol=0, jobs=1)

    own = iteration_ms(ours, 20, 2)
    peers = {"dynamax": peer_models.dynamax_ms(job, values, start)}
    if kind != "poisson":  # for counts it is ten times slower than dynamax
        peers["hmmlearn"] = iteration_ms(peer_models.hmmlearn(job, values, start), 2, 1)
    shape = {"states": states, "series": job.patients, "steps": steps, "outcomes": outcomes}
    return (
        {"ms": kind} | shape | {"sojourn": own, "times faster": min(peers.values()) / own} | peers
    )


def main():
    given = options(__doc__)
    pin_to_one_core()
    cases = [(kind, states) for kind in ("poisson", "diagonal") for states in range(2, 13)]
    show(
        [
            compare(kind, states, np.random.default_rng([given.seed, place]), given)
            for place, (kind, states) in enumerate(cases)
            if given.wants(f"{kind} {states:02}")
        ]
    )


if __name__ == "__main__":
    main()
