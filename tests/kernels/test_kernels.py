from itertools import product

import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import chisquare

from sojourn.kernels.forward import forward, log_likelihoods
from sojourn.kernels.paths import sample_paths, simulate_paths
from sojourn.kernels.smooth import smooth
from sojourn.kernels.viterbi import viterbi


def random_inputs(seed, states, lengths, matrices=1, spread=1.0, zeros=0.0, tiny=0.0):
    rng = np.random.default_rng(seed)
    rows = sum(lengths)

    def distributions(*shape):
        weights = rng.random((*shape, states))
        weights *= np.where(rng.random(weights.shape) < tiny, 1e-200, 1)
        weights *= (rng.random(weights.shape) >= zeros) | (np.arange(states) == states - 1)
        return weights / weights.sum(axis=-1, keepdims=True)

    lines = min(rows, 50)
    return (
        spread * rng.normal(size=(lines, states)),
        rng.integers(lines, size=rows),
        distributions(),
        distributions(matrices, states),
        rng.integers(matrices, size=rows),
        np.cumsum(lengths),
    )


def every_path(inputs, start, end):
    """All paths over some rows, and the joint log-probability of each."""
    log_density, codes, initial, matrices, moves, _ = inputs
    paths = np.array(list(product(range(len(initial)), repeat=end - start)))
    with np.errstate(divide="ignore"):
        steps = np.log(matrices[moves[start + 1 : end], paths[:, :-1], paths[:, 1:]])
        prior = np.log(initial[paths[:, 0]]) + steps.sum(axis=1)
    return paths, prior + log_density[codes[start:end], paths].sum(axis=1)


def smoothed(inputs):
    rows = len(inputs[1])
    return smooth(*inputs, np.arange(rows), rows)


cases = st.builds(
    random_inputs,
    seed=st.integers(0, 10**6),
    states=st.integers(1, 4),
    lengths=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    matrices=st.sampled_from([1, 1, 3]),
    spread=st.sampled_from([1.0, 30.0, 150.0, 1000.0]),
    zeros=st.sampled_from([0.0, 0.5]),
    tiny=st.sampled_from([0.0, 0.3]),
)


many_states = st.builds(
    random_inputs,
    seed=st.integers(0, 10**6),
    states=st.integers(8, 10),
    lengths=st.lists(st.integers(1, 3), min_size=1, max_size=2),
    matrices=st.sampled_from([1, 3]),
    spread=st.sampled_from([1.0, 150.0]),
    zeros=st.sampled_from([0.0, 0.3]),
    tiny=st.sampled_from([0.0, 0.3]),
)


@settings(max_examples=500)
@given(cases | many_states)
def test_every_kernel_matches_enumeration(inputs):
    _, _, initial, matrices, moves, ends = inputs
    states, close = len(initial), {"rtol": 1e-9, "atol": 1e-9}
    log_likelihood, probability, first, counts = smoothed(inputs)
    log_predictive, _, filtered = forward(*inputs)
    np.testing.assert_array_equal(log_likelihoods(*inputs), log_likelihood)
    log_joint, path = viterbi(*inputs)
    drawn = sample_paths(*inputs, np.random.default_rng(0))
    expected_first, expected_counts = np.zeros(states), np.zeros_like(matrices)
    for series, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        paths, scores = every_path(inputs, start, end)
        weights = np.exp(scores - logsumexp(scores))
        np.testing.assert_allclose(log_likelihood[series], logsumexp(scores), **close)
        np.testing.assert_allclose(log_joint[series], scores.max(), **close)
        best = scores[(paths == path[start:end]).all(axis=1)]
        np.testing.assert_allclose(best, scores.max(), **close)
        assert weights[(paths == drawn[start:end]).all(axis=1)] > 1e-9
        expected_first += np.bincount(paths[:, 0], weights, states)
        for step, row in enumerate(range(start, end)):
            marginal = np.bincount(paths[:, step], weights, states)
            np.testing.assert_allclose(probability[row], marginal, **close)
            if step:
                np.add.at(
                    expected_counts[moves[row]], tuple(paths[:, step - 1 : step + 1].T), weights
                )
            heads, so_far = every_path(inputs, start, row + 1)
            now = np.bincount(heads[:, -1], np.exp(so_far - logsumexp(so_far)), states)
            np.testing.assert_allclose(filtered[row], now, **close)
            np.testing.assert_allclose(
                log_predictive[start : row + 1].sum(), logsumexp(so_far), **close
            )
    np.testing.assert_allclose(first, expected_first, **close)
    np.testing.assert_allclose(counts, expected_counts, **close)


@pytest.mark.parametrize(
    ("states", "spread", "zeros"),
    [(2, 1, 0), (3, 5, 0), (7, 1, 0), (5, 200, 0.4), (21, 3, 0), (9, 60, 0.3), (12, 1, 0.8)],
)
def test_large_cases_match_hmmlearn(states, spread, zeros):
    lengths = [3000, 1, 700, 52]
    inputs = random_inputs(states, states, lengths, spread=spread, zeros=zeros)
    # Every row gets a line of its own, as repeated ones make paths tie.
    codes = np.arange(sum(lengths))
    log_density = spread * np.random.default_rng(0).normal(size=(len(codes), states))
    inputs, initial, matrices = (log_density, codes, *inputs[2:]), inputs[2], inputs[3]

    class Tabulated(BaseHMM):
        def _compute_log_likelihood(self, rows):
            return log_density[rows[:, 0]]

    peer = Tabulated(states)
    peer.startprob_, peer.transmat_ = initial, matrices[0]
    total, probability = peer.score_samples(codes[:, None], lengths)
    best, path = peer.decode(codes[:, None], lengths)
    assert smoothed(inputs)[0].sum() == pytest.approx(total, rel=1e-12)
    np.testing.assert_allclose(smoothed(inputs)[1], probability, atol=1e-9)
    assert viterbi(*inputs)[0].sum() == pytest.approx(best, rel=1e-12)
    np.testing.assert_array_equal(viterbi(*inputs)[1], path)


@pytest.mark.parametrize(
    ("states", "matrices", "tiny"), [(2, 1, 0), (3, 1, 0), (3, 2, 0), (4, 1, 0.3)]
)
def test_paths_are_drawn_in_proportion_to_their_probability(states, matrices, tiny):
    inputs, copies = random_inputs(5, states, [3], matrices, tiny=tiny), 20_000
    log_density, codes, initial, stack, moves, _ = inputs
    rng, ends, moves = (
        np.random.default_rng(1),
        3 * np.arange(1, copies + 1),
        np.tile(moves, copies),
    )
    given_data = sample_paths(log_density, np.tile(codes, copies), initial, stack, moves, ends, rng)
    from_prior = simulate_paths(initial, stack, moves, ends, rng.random(3 * copies))
    for drawn, source in ((given_data, inputs), (from_prior, (0 * log_density, *inputs[1:]))):
        scores = every_path(source, 0, 3)[1]
        expected = copies * np.exp(scores - logsumexp(scores))
        seen = np.bincount(
            drawn.reshape(-1, 3) @ states ** np.arange(3)[::-1], minlength=len(scores)
        )
        possible = expected > 1e-9
        assert not seen[~possible].any()
        assert chisquare(seen[possible], expected[possible]).pvalue > 0.001


def one_series(log_density, initial, matrix):
    rows = len(log_density)
    arrays = (np.array(x, float) for x in (log_density, initial, [matrix]))
    log_density, initial, matrices = arrays
    return log_density, np.arange(rows), initial, matrices, np.zeros(rows, int), np.array([rows])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.builds(
        random_inputs,
        seed=st.integers(0, 10**6),
        states=st.integers(2, 13),
        lengths=st.lists(st.integers(1, 9), min_size=30, max_size=50),
        spread=st.sampled_from([1.0, 30.0, 150.0, 1000.0]),
        zeros=st.sampled_from([0.0, 0.5]),
        tiny=st.sampled_from([0.0, 0.3]),
    ),
    st.sampled_from([0.0, 0.01, 0.3]),
)
def test_many_series_abreast_give_what_each_gives_alone(inputs, ruled_out):
    table, codes, initial, matrices, moves, ends = inputs
    rng = np.random.default_rng(0)
    table[rng.random(table.shape) < ruled_out] = -np.inf
    shares = rng.random(len(ends))
    alone = [
        smooth(table, own, initial, matrices, 0 * own, np.array([len(own)]), own, len(table), share)
        for own, share in zip(np.split(codes, ends[:-1]), shares[:, None], strict=True)
    ]
    logs, *sums = zip(*alone, strict=True)
    found = smooth(table, codes, initial, matrices, moves, ends, codes, len(table), shares)
    for ours, theirs in zip(found, [np.concatenate(logs), *map(sum, sums)], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("gap", [60.0, 2000.0])
def test_a_zero_probability_is_not_floored(gap):
    log_likelihood, probability, _, _ = smoothed(one_series([[-gap, 0]], [1, 0], np.eye(2)))
    assert log_likelihood[0] == pytest.approx(-gap, abs=1e-12)
    assert probability.tolist() == [[1, 0]]


def test_a_path_that_underflows_and_later_wins_is_kept():
    rows = [[-10, 0]] * 200 + [[0, -30]] * 200
    log_likelihood, probability, _, _ = smoothed(one_series(rows, [0.5, 0.5], np.eye(2)))
    assert log_likelihood[0] == pytest.approx(-2000 + np.log(0.5))
    np.testing.assert_allclose(probability[:, 0], 1)


def test_impossible_data_give_minus_infinity_and_no_nan():
    inputs = one_series([[0, 0], [-np.inf, 0], [0, 0]], [1, 0], np.eye(2))
    log_likelihood, *sums = smoothed(inputs)
    assert log_likelihood[0] == -np.inf
    assert not any(array.any() for array in sums)
    assert forward(*inputs)[0][:2].tolist() == [0, -np.inf]


def test_a_million_steps_do_not_underflow():
    rows, shares = 1_000_000, np.array([0.2, 0.3, 0.5])
    log_density, codes, _, _, moves, ends = random_inputs(0, 3, [rows], spread=20)
    inputs = log_density, codes, shares, np.tile(shares, (1, 3, 1)), moves, ends
    independent = logsumexp(log_density, b=shares, axis=1)[codes].sum()
    assert smoothed(inputs)[0][0] == pytest.approx(independent, rel=1e-11)
