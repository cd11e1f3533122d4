from functools import reduce
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import offkilter as ok
from offkilter.monitoring.runs import Runs


def table(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)) @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0, 1]]
    return pd.DataFrame(x + 10, columns=list("abc")).assign(line=rng.choice(list("NSW"), n))


@pytest.fixture(scope="module")
def model():
    return ok.Auto().fit(table(600, 0))


def later(rows, first):
    return np.arange(len(rows)) >= first


CHANGES = {
    "c has shifted up: it averages 10.": lambda t: t.assign(c=t.c + 0.7),
    "c has shifted down by about 1.": lambda t: t.assign(c=t.c - 1.5 * later(t, 150)),
    "c varies more": lambda t: t.assign(c=10 + 1.8 * (t.c - 10)),
    "c varies less": lambda t: t.assign(c=10 + 0.4 * (t.c - 10)),
    "c is frozen at 10.5 for 30 rows from row 271": lambda t: t.assign(
        c=t.c.mask(later(t, 270), 10.5)
    ),
    "c is blank in 100 of 300 rows": lambda t: t.assign(c=t.c.mask(later(t, 200))),
    "line is 'N' in": lambda t: t.assign(line=t.line.mask(later(t, 150), "N")),
    "correlates with": lambda t: t.assign(b=t.b.to_numpy()[::-1]),
    "50% of the rows are copies": lambda t: pd.concat([t[:150], t[:150]]),
    "one row is repeated for 41 rows from row 260": lambda t: t.iloc[np.arange(300).clip(max=259)],
}


@pytest.mark.parametrize("reason", CHANGES)
def test_each_kind_of_change_is_found_and_named(model, reason):
    new = CHANGES[reason](table(300, 1))
    drift = model.drift(new)
    assert list(drift) == ["column", "p_value", "flagged", "reason"]
    assert drift["reason"][drift["flagged"]].str.contains(reason, regex=False).any()
    assert (drift["flagged"] == (drift["p_value"] < model.alpha_)).all()
    assert model.findings(new).verdict == "abnormal"


def test_a_shift_is_dated(model):
    new = table(1000, 1)
    reason = model.drift(new.assign(c=new.c + later(new, 400)))["reason"][2]
    assert abs(int(reason.split("about row ")[1].split(",")[0]) - 400) < 20


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_normal_tables_are_seldom_called_abnormal(memory):
    verdicts = []
    for rng in map(np.random.default_rng, range(25)):
        x = signal.lfilter([1], [1, -memory], rng.normal(size=(3000, 3)), axis=0)[1000:]
        model = ok.Auto(alpha=0.05).fit(x[:600])
        verdicts += [model.findings(new).verdict for new in np.split(x[600:], [20, 100, 400])]
    assert verdicts.count("abnormal") <= 5


def test_a_trivial_change_in_many_rows_is_no_drift():
    rng = np.random.default_rng(0)
    model = ok.Hotelling().fit(rng.normal(size=(30_000, 3)))
    assert not model.drift(rng.normal(0.1, 1.05, (300_000, 3)))["flagged"].any()


def test_rounding_makes_no_frozen_sensor_or_repeated_rows():
    good, new = np.random.default_rng(0).normal(10, 0.04, (2, 500, 2))
    reasons = ok.Auto().fit(good).drift(new.round(1))["reason"]
    assert not reasons.str.contains("frozen|copies|repeated").any()


def test_one_freeze_among_the_training_rows_excuses_no_other():
    good, new = table(1000, 0), table(100, 1).assign(c=10.2)
    good.loc[300:400, "c"] = 10.0
    assert "frozen" in ok.Auto().fit(good).drift(new)["reason"][2]


@pytest.mark.parametrize("reason", CHANGES)
def test_partitions_give_the_p_values_of_the_whole(model, reason):
    dd = pytest.importorskip("dask.dataframe")
    new = CHANGES[reason](table(300, 1)).reset_index(drop=True)
    whole, parts = model.drift(new), model.drift(dd.from_pandas(new, 7))
    np.testing.assert_allclose(parts["p_value"], whole["p_value"], rtol=1e-6)


def test_runs_in_parts_are_those_that_groupby_finds():
    for rng in map(np.random.default_rng, range(100)):
        x = rng.choice([0, 1, np.nan], (30, 1), p=[0.8, 0.15, 0.05])
        parts = np.split(x, np.unique(rng.integers(1, 30, 6)))
        runs = reduce(Runs.merge, map(Runs.of, parts))
        lengths = [len(list(run)) for _, run in groupby(x[:, 0].tolist())]
        assert (runs.longest[0], runs.repeats[0]) == (max(lengths), 30 - len(lengths))
        assert runs.start[0] == sum(lengths[: np.argmax(lengths)])


def test_an_empty_table_has_no_drift(model):
    assert not model.drift(table(0, 0))["flagged"].any()
    assert model.findings(table(0, 0)).verdict == "normal"
