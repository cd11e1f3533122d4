import pickle
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl
import pytest

import offkilter as ok
from offkilter.model.sources import InParts
from offkilter.tables import kinds, tallies
from offkilter.tables.frames import as_cells
from offkilter.tables.partitions import merge


@dataclass
class Parts:
    frames: list
    largest: int = 0  # of the merged results, pickled
    visits: int = 0

    def fold(self, work, label):
        self.visits += 1
        result = reduce(merge, (work(at, as_cells(part)) for at, part in enumerate(self.frames)))
        self.largest = max(self.largest, len(pickle.dumps(result)))
        return result


def cut(frame, size=5000):
    return Parts([frame[:0], *frame.iter_slices(size)])


def fit_partitions(detector, partitions):
    return detector._fit(InParts(partitions))


def columns(model):
    return [vars(column) | {"code_of": None} for column in model.fitted_.schema.columns]


@pytest.mark.parametrize(
    "name",
    [
        "Hotelling",
        "MahalanobisTaguchi",
        "PCA",
        "NaiveBayes",
        "Auto",
        "IsolationForest",
        "LatentGaussian",
    ],
)
def test_a_fit_in_parts_equals_the_fit_in_memory(name, plant, few_held):
    good, new = plant(24_000, 0).drop("lot"), plant(300, 1, faults=10)
    whole, parts = getattr(ok, name)().fit(good), fit_partitions(getattr(ok, name)(), cut(good))
    assert (parts.n_rows_, parts.limit_note_) == (24_000, whole.limit_note_)
    assert parts.threshold_ == pytest.approx(whole.threshold_, rel=1e-7)
    np.testing.assert_allclose(parts.anomaly_score(new), whole.anomaly_score(new), rtol=1e-7)


def test_a_method_that_needs_every_row_states_its_uniform_sample(few_held, tmp_path):
    rising = np.linspace(0, 1, 40_000) + np.random.default_rng(0).normal(0, 0.01, 40_000)
    model = fit_partitions(ok.KNN(scale=False), cut(pl.DataFrame({"x": rising})))
    model.save(tmp_path / "m.okm")
    assert (
        "a uniform sample of 23,000 of the 40,000 rows" in ok.load(tmp_path / "m.okm").limit_note_
    )
    shares = np.histogram(model._model.points, [-1, 0.25, 0.5, 0.75, 2])[0] / 23_000
    np.testing.assert_allclose(shares, 0.25, atol=0.01)


def test_empty_rows_are_left_out_and_do_not_shift_the_sample(plant, few_held):
    good = plant(24_000, 0).select("a", "b", "c")
    good = good.select(pl.when(pl.int_range(pl.len()) % 50 > 0).then(pl.all()))
    whole = ok.Hotelling(limit="empirical").fit(good)
    parts = fit_partitions(ok.Hotelling(limit="empirical"), cut(good))
    assert parts.n_rows_ == whole.n_rows_ == 23_520
    assert parts.threshold_ == pytest.approx(whole.threshold_, rel=1e-9)


def awkward_columns(n):
    rng, row = np.random.default_rng(0), np.arange(n)
    late = row >= n - 3

    def sparse(values, where):
        return pl.Series(values).scatter(np.flatnonzero(~where), None)

    return pl.DataFrame(
        {
            "x": rng.normal(size=n),
            "counter": row,
            "counter with gaps": row + row // 10,
            "counter that restarts": row % 5000,
            "sorted": np.sort(rng.normal(size=n)),
            "time": 1.7e9 + np.cumsum(rng.random(n)),
            "stamp": np.datetime64("2024-01-01", "ms") + row * 1000,
            "order_id": rng.permutation(n),
            "machine_id": np.where(late, 99, rng.integers(0, 40, n)),
            "constant": np.full(n, 2.5),
            "moves at the end": np.where(late, 1.0, 0.0),
            "one value at the end": sparse(np.ones(n), late),
            "blank at first": sparse(rng.normal(size=n), row > n // 2),
            "blank": pl.Series([None] * n, dtype=pl.String),
            "sorted text": np.where(row < n // 3, "early", np.where(late, "last", "middle")),
            "tied": np.where(row % 2, " b", "a "),
            "sparse text": sparse([f"c{at}" for at in rng.integers(0, 150, n)], row % 30 == 0),
            "names": [f"n{at}" for at in row],
            "truth": sparse(row % 2 == 0, late),
            "typed": pl.Series(rng.choice(["u", "v"], n, p=[0.3, 0.7])).cast(pl.Categorical),
        }
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"numeric": ["counter", 8], "categorical": ["moves at the end"], "ignore": "sorted text"}],
)
def test_kinds_constants_and_levels_are_those_of_the_whole_table(options):
    table = awkward_columns(15_000)
    whole = ok.NaiveBayes(**options).fit(table)
    assert columns(fit_partitions(ok.NaiveBayes(**options), cut(table, 2500))) == columns(whole)
    assert {"identifier", "time", "constant", "empty"} < set(whole.columns_.values())


def test_a_column_may_be_numbers_in_one_part_and_text_in_another():
    rng = np.random.default_rng(0)
    first = pl.DataFrame({"x": rng.normal(size=50), "grade": rng.integers(1, 3, 50)})
    later = pl.DataFrame({"x": rng.normal(size=60), "grade": rng.choice(["A", "B"], 60)})
    later = later.with_columns(later["x"].cast(pl.String).scatter([4, 9], "broken"))
    with pytest.warns(ok.OffkilterWarning, match="data row 55 has 'broken', and so do 1 more"):
        parts = fit_partitions(ok.Hotelling(), Parts([first, later]))
    with pytest.warns(ok.OffkilterWarning):
        whole = ok.Hotelling().fit(pl.concat([first, later], how="vertical_relaxed"))
    assert columns(parts) == columns(whole)
    assert parts.columns_ == {"x": "number", "grade": "category"}


def test_too_many_levels_make_an_identifier_or_an_error(monkeypatch, plant):
    monkeypatch.setattr(tallies, "MAX_LEVELS", 100)
    monkeypatch.setattr(kinds, "MAX_LEVELS", 100)
    monkeypatch.setattr(tallies, "DRAWN_ROWS", 50)
    parts = cut(plant(1000, 0), 200)
    assert fit_partitions(ok.Hotelling(), parts).columns_["lot"] == "identifier"
    with pytest.raises(ok.OffkilterError, match="'lot' has more levels than the limit of 100"):
        fit_partitions(ok.Hotelling(categorical="lot"), parts)


def test_what_is_kept_does_not_grow_with_the_table(few_held):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(10_000, 3)))
    few, many = Parts([rows] * 3), Parts([rows] * 30)
    fit_partitions(ok.NaiveBayes(), few), fit_partitions(ok.NaiveBayes(), many)
    assert many.largest < 1.01 * few.largest
    assert many.visits == 3


def test_a_table_that_grows_between_visits_is_refused(plant):
    class Growing(Parts):
        def fold(self, work, label):
            self.frames.append(self.frames[-1])
            return super().fold(work, label)

    with pytest.raises(ok.OffkilterError, match="changed while it was being read"):
        fit_partitions(ok.Hotelling(), Growing([plant(100, 0)]))


@pytest.mark.parametrize(
    ("values", "message"), [([1.0], "only one row"), ([1.0, 1.0], "no usable column")]
)
def test_what_cannot_be_learnt_from_is_refused(values, message):
    with pytest.raises(ok.OffkilterError, match=message):
        fit_partitions(ok.Hotelling(), cut(pl.DataFrame({"x": values}), 1))
