"""EM beside hmmlearn, dynamax and pomegranate, on one core: `python -m benchmarks.em [JOB ...]`."""

import sys

import numpy as np

from benchmarks import peer_models
from benchmarks.jobs import JOBS, personalized
from benchmarks.timing import iteration_ms, least_seconds, pin_to_one_core, show
from sojourn.inference.uncertainty.bootstrap import REFIT_TOL

PEERS = (peer_models.hmmlearn, peer_models.dynamax, peer_models.pomegranate)
REFITS = 1000


def compare_iterations(job, seed):
    data, values, start = job.simulate(seed)
    model, tiny = job.model(), len(data) < 1000
    given = model.given(**start)

    def ours(count):
        return lambda: model.fit(data, start=given, max_iter=count, tol=0, jobs=1)

    times = {}
    for peer in PEERS:
        if peer is peer_models.pomegranate and job.steps > 10_000:
            continue  # it loops over time in Python, and takes half a minute an iteration
        quick = peer is peer_models.dynamax
        extra = (1000 if quick else 20) if tiny else (10 if quick else 3)
        times[peer.__name__] = iteration_ms(peer(job, values, start), extra, 9 if tiny else 2)
    own = iteration_ms(ours, 1000 if tiny else 20, 9 if tiny else 3)
    ratio = min(times.values()) / own
    return {"ms an iteration": job.name, "sojourn": own, "ratio": ratio} | times


def compare_personalized(plain, seed):
    """Against the fastest peer's plain iteration on job D."""
    model, data = personalized(seed)
    start = model.fit(data, starts=1, max_iter=2, tol=0)

    def ours(count):
        return lambda: model.fit(data, start=start, max_iter=count, tol=0, jobs=1)

    own, peer = iteration_ms(ours, 20, 3), plain["sojourn"] * plain["ratio"]
    name = f"D with personal effects, {data.observations / data.patients:.0f} visits seen"
    return {"ms an iteration": name, "sojourn": own, "ratio": peer / own}


def compare_whole_fits(seed):
    job = JOBS["A"]
    data, values, start = job.simulate(seed)
    model = job.model()
    fit = model.fit(data)
    fitted = {name: value.to_numpy() for name, value in fit.params.items()}
    eased = {name: 0.95 * fitted[name] + 0.05 * start[name] for name in ("initial", "transition")}

    def hmmlearn_bootstrap(**options):
        source = peer_models.hmmlearn_model(job, fitted)
        for refit in range(REFITS):
            rows, _ = source.sample(job.steps, random_state=refit)
            peer_models.hmmlearn_model(job, fitted | eased, **options).fit(rows)

    def dynamax_call():
        peer, params, properties = peer_models.dynamax_model(job, start)
        np.asarray(peer.fit_em(params, properties, values[0], verbose=False)[1])

    bootstrap = least_seconds(lambda: model.fit(data, bootstrap=REFITS, jobs=1))
    same = {"n_iter": 2000, "tol": REFIT_TOL * job.steps}
    cases = (
        (
            "1,000 refits, hmmlearn at our tolerance",
            bootstrap,
            lambda: hmmlearn_bootstrap(**same),
        ),
        (
            "1,000 refits, hmmlearn at its default of 10 iterations",
            bootstrap,
            hmmlearn_bootstrap,
        ),
        (
            "Default fit of A, a plain dynamax call",
            least_seconds(lambda: model.fit(data), 20),
            dynamax_call,
        ),
    )
    for name, own, run in cases:
        peer = least_seconds(run, 1)
        yield {"seconds": name, "sojourn": own, "peer": peer, "ratio": peer / own}


def main(names=(), seed=1):
    pin_to_one_core()
    rows = {name: compare_iterations(JOBS[name], seed) for name in names or JOBS}
    if "D" in rows:
        rows["personalized"] = compare_personalized(rows["D"], seed)
    show(list(rows.values()))
    if not names or "A" in names:
        show(list(compare_whole_fits(seed)))


if __name__ == "__main__":
    main(sys.argv[1:])
