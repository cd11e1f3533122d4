import numpy as np
import polars as pl
import pytest
from scipy.stats import dirichlet_multinomial

import offkilter as ok
from offkilter.detectors.naive_bayes import likeliest_pseudo_count
from offkilter.stats.level_counts import LevelCounts

TABLE = pl.DataFrame({"first": list("aaabbbcc"), "second": list("xxxyyyxy")})


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"model": "multinomial"}, [1.673976, 28.324168]),
        ({"pseudo_count": 1}, [1.887070, 3.273364]),
    ],
)
def test_worked_example(parameters, expected):
    rows = pl.DataFrame({"first": ["a", "q"], "second": ["x", "x"]})
    scores = ok.NaiveBayes(**parameters).fit(TABLE).anomaly_score(rows)
    assert scores == pytest.approx(expected, abs=1e-6)


def test_blanks_are_neither_counted_nor_scored():
    table = pl.DataFrame({"first": [*"aaab", None, None], "second": list("xyxyxy")})
    model = ok.NaiveBayes(model="multinomial").fit(table)
    rows = pl.DataFrame({"first": ["a", None], "second": [None, "y"]})
    assert model.anomaly_score(rows) == pytest.approx(-np.log([3 / 4, 1 / 2]))


@pytest.mark.parametrize("concentration", [0.05, 1, 30])
def test_the_pseudo_count_maximises_the_marginal_likelihood(concentration):
    rng = np.random.default_rng(0)
    codes = np.column_stack(
        [rng.choice(k, 80, p=rng.dirichlet([concentration] * k)) for k in (3, 9, 20)]
    )
    columns = [np.append(np.unique(column, return_counts=True)[1], 0) for column in codes.T]

    def evidence(added):
        return sum(dirichlet_multinomial.logpmf(n, [added] * len(n), 80) for n in columns)

    found = likeliest_pseudo_count(LevelCounts.of(codes, np.array([3, 9, 20])))
    assert evidence(found) >= max(map(evidence, np.geomspace(1e-3, 1e3, 150))) - 1e-6


def test_counts_merge_exactly_even_when_a_batch_brings_new_levels():
    rng = np.random.default_rng(0)
    early, late = rng.integers(-1, [2, 3], (40, 2)), rng.integers(-1, [5, 3], (60, 2))
    whole = LevelCounts.of(np.vstack([early, late]), np.array([5, 3]))
    first, second = LevelCounts.of(early, np.array([2, 3])), LevelCounts.of(late, np.array([5, 3]))
    assert whole.column(0).tolist() == [np.sum(np.r_[early, late][:, 0] == k) for k in range(6)]
    for merged in first.merge(second), second.merge(first):
        assert merged.counts.tolist() == whole.counts.tolist()
        assert merged.n_levels.tolist() == [5, 3]


def test_every_row_of_a_long_table_is_counted():
    levels = np.random.default_rng(0).choice(list("abc"), 30_000, p=[0.9, 0.09, 0.01])
    model = ok.NaiveBayes(model="multinomial").fit(pl.DataFrame({"grade": levels}))
    shares = [np.mean(levels == level) for level in "abc"]
    scores = model.anomaly_score(pl.DataFrame({"grade": list("abc")}))
    assert scores == pytest.approx(-np.log(shares))


def test_a_rare_level_is_blamed_before_a_column_of_many_even_levels():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"lot": [f"L{k}" for k in rng.integers(500, size=5000)], "grade": ["a"] * 4980 + ["b"] * 20}
    )
    model = ok.NaiveBayes().fit(table)
    blame = model.explain(table[-1])
    assert blame["grade"][0] > 3 * blame["lot"][0]
    assert model.expected(table[-1])["grade"][0] == "a"


@pytest.mark.parametrize(
    "parameters",
    [{"model": "gaussian"}, {"pseudo_count": 0}, {"model": "multinomial", "pseudo_count": 1}],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ok.OffkilterError, match=list(parameters)[-1]):
        ok.NaiveBayes(**parameters).fit(TABLE)
