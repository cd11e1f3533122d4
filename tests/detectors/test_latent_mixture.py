import itertools

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from offkilter.detectors.latent_gaussian.exclusive_pairs import exclusive_pairs
from offkilter.detectors.latent_gaussian.latent_mixture import LatentMixture
from offkilter.detectors.latent_gaussian.variational import one_hot
from offkilter.stats.level_counts import LevelCounts


def fit(codes, n_levels=None):
    n_levels = codes.max(axis=0) + 1 if n_levels is None else np.array(n_levels)
    return LatentMixture.fit(
        LevelCounts.of(codes, n_levels),
        codes,
        np.zeros(len(n_levels), bool),
        8,
        np.random.default_rng(0),
    )


def related_codes(n_rows, n_levels):
    rng = np.random.default_rng(1)
    hidden = (rng.random((n_rows, 1)) + 0.3 * rng.random((n_rows, len(n_levels)))) / 1.3
    codes = (hidden * n_levels).astype(np.int32)
    codes[rng.random(codes.shape) < 0.05] = -1
    return codes


def every_row(n_levels):
    return np.array(list(itertools.product(*(range(n + 1) for n in n_levels))), np.int32)


@pytest.fixture(scope="module")
def model():
    return fit(related_codes(300, [2, 3, 4]))


@pytest.mark.parametrize(
    ("n_rows", "n_levels"), [(12, [2, 2, 2]), (300, [2, 3, 4]), (2000, [150, 3])]
)
def test_probabilities_sum_to_one(n_rows, n_levels):
    codes = related_codes(n_rows, n_levels)
    codes = np.column_stack([np.searchsorted(np.unique(c[c >= 0]), c) - (c < 0) for c in codes.T])
    scores = fit(codes).score(every_row(codes.max(axis=0) + 1))
    assert np.exp(-scores).sum() == pytest.approx(1, abs=1e-4)


def test_scores_and_positions_match_the_plain_mixture(model):
    rows = every_row([2, 3, 4])
    logs = np.log(model.table.astype(float))[model.levels.slots(rows)].sum(axis=1)
    assert model.score(rows) == pytest.approx(-logsumexp(logs, 1, 1 / logs.shape[1]), abs=1e-4)
    assert model.positions(rows) == pytest.approx(softmax(logs, 1) @ model.anchors.T, abs=1e-4)


def test_a_blank_is_summed_over(model):
    filled = np.array([[1, level, 3] for level in range(4)])
    assert model.score(np.array([[1, -1, 3]])) == pytest.approx(
        -logsumexp(-model.score(filled)), abs=1e-4
    )
    assert model.score(np.full((1, 3), -1)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("n_levels", [[2, 3, 4], [150, 3]])
def test_surprisal_is_what_the_best_change_of_one_cell_would_gain(n_levels):
    model, rows = fit(related_codes(2000, n_levels), n_levels), related_codes(15, n_levels)
    surprisal, expected = model.surprisal(rows)
    for row, column in np.argwhere(rows >= 0):
        changed = np.repeat(rows[[row]], n_levels[column] + 1, axis=0)
        changed[:, column] = np.arange(len(changed))
        scores = model.score(changed)
        gain = scores[rows[row, column]] - scores.min()
        assert surprisal[row, column] == pytest.approx(gain, abs=1e-3)
        assert scores[expected[row, column]] == pytest.approx(scores.min(), abs=1e-3)
    assert (surprisal[rows < 0] == 0).all()


def test_a_score_does_not_depend_on_its_batch(model):
    rows = every_row([2, 3, 4])
    assert model.score(rows).tolist() == [model.score(row[None])[0] for row in rows]


def test_one_missing_combination_stands_out_among_unrelated_columns():
    rng = np.random.default_rng(0)
    combinations = np.append(rng.integers(8, size=800), [8] * 50)
    codes = np.column_stack([*np.divmod(combinations, 3), rng.integers(4, size=(850, 6))])
    scores = fit(codes[:300]).score(codes[300:])
    assert scores[-50:].min() > np.quantile(scores[:-50], 0.99)


def test_levels_that_had_no_chance_to_meet_are_not_exclusive():
    starts = np.array([0, 2, 4])
    apart = np.array([[0, -1], [1, -1], [-1, 2], [-1, 3]] * 50)
    assert len(exclusive_pairs(one_hot(apart, 4), starts, np.zeros(2, bool), 1.0)) == 0
    tied = np.array([[0, 2], [1, 3]] * 50)
    assert sorted(exclusive_pairs(one_hot(tied, 4), starts, np.zeros(2, bool), 1.0).tolist()) == [
        [0, 3],
        [1, 2],
    ]
    assert len(exclusive_pairs(one_hot(tied[:6], 4), starts, np.zeros(2, bool), 1.0)) == 0


def test_thousands_of_levels_share_few_slots_and_keep_their_relations():
    rng = np.random.default_rng(0)
    part = rng.integers(2000, size=31_000)
    supplier = part % 5
    supplier[-500:] = (supplier[-500:] + 1) % 5
    codes = np.column_stack([part, supplier, rng.integers(3, size=len(part))])
    model = fit(codes[:30_000])
    assert len(model.table) < 80
    scores = model.score(codes[30_000:])
    assert (scores[-500:] > np.quantile(scores[:-500], 0.99)).mean() > 0.9
