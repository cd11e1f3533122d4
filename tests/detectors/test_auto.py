from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from shared_data import shared
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import offkilter as ok
from offkilter.detectors.auto import detector

SENSORS = ["high", "low", "flow", "speed", "torque", "power"]
MEANS = np.array([10.0, 4.0, 250.0, 1500.0, 0.02, 75.0])
SPREADS = np.array([2.0, 0.5, 20.0, 40.0, 0.001, 5.0])
COMBINATIONS = [("A", "steel"), ("A", "brass"), ("B", "brass"), ("B", "zinc"), ("D", "zinc")]


def production(rng, n, first=0):
    z = rng.normal(size=(n, 6))
    z[:, 1] = 0.98 * z[:, 0] + np.sqrt(1 - 0.98**2) * z[:, 1]
    z[rng.random(z.shape) < 0.02] = np.nan
    lines, materials = zip(*(COMBINATIONS[i] for i in rng.integers(5, size=n)), strict=True)
    return {
        "id": [f"P{first + i:05}" for i in range(n)],
        "time": [datetime(2024, 1, 1) + timedelta(minutes=first + i) for i in range(n)],
        **dict(zip(SENSORS, (MEANS + SPREADS * z).T, strict=True)),
        "setpoint": np.full(n, 180.0),
        "line": list(lines),
        "material": list(materials),
    }


@pytest.mark.parametrize("seed", range(5))
def test_six_kinds_of_fault_are_caught_with_the_right_reasons(seed):
    rng = np.random.default_rng(seed)
    good, today = production(rng, 300), production(rng, 1000, first=300)
    today["flow"][0] = 250 + 50 * 20
    today["high"][1], today["low"][1] = 10 + 1.5 * 2, 4 - 1.5 * 0.5
    today["line"][2] = "C"
    today["line"][3], today["material"][3] = "A", "zinc"
    today["setpoint"][4] = 185
    for sensor in SENSORS:
        today[sensor][5] = np.nan
    found = ok.Auto().fit(pl.DataFrame(good)).findings(pl.DataFrame(today))
    assert found.flagged[:6].all()
    assert found.blamed(0)[0] == "flow"
    assert set(found.blamed(1)[:2]) == {"high", "low"}
    assert "line 'C' was never seen" in found.reason(2)
    assert set(found.blamed(3)[:2]) == {"line", "material"}
    assert found.blamed(4)[0] == "setpoint"
    assert "no values" in found.reason(5)
    assert found.flagged[6:].mean() < 0.03


def plant(name):
    return pl.read_csv(shared(f"tep/{name}.csv"))


def test_the_plant_is_watched_with_few_false_alarms():
    model = ok.Auto().fit(plant("normal_train"))
    assert np.mean(model.predict(plant("normal_test")) == -1) <= 0.02
    faults = [plant(f"fault_{fault:02}")[160:] for fault in (1, 2, 4, 5, 6, 7, 11, 14)]
    assert np.mean(model.predict(pl.concat(faults)) == -1) >= 0.95


def test_the_plants_cooling_fault_is_blamed_on_its_valve():
    found = ok.Auto().fit(plant("normal_train")).findings(plant("fault_04"))
    assert found.flagged[:160].mean() <= 0.03
    assert found.flagged[160:].mean() >= 0.95
    assert np.mean(["xmv_10" in found.blamed(row) for row in found.reasons if row >= 160]) >= 0.9


def covariance(kind, rng, width):
    if kind == "chain":
        return 0.9 ** abs(np.subtract.outer(np.arange(width), np.arange(width)))
    loadings = rng.normal(size=(width, 3))
    return loadings @ loadings.T + {"factors": 0.3, "tight": 0.001}[kind] * np.eye(width)


@pytest.mark.parametrize("kind", ["chain", "factors", "tight"])
@pytest.mark.parametrize(("width", "n_rows"), [(10, 500), (30, 500), (150, 1500)])
def test_a_cell_six_deviations_from_its_expected_value_is_blamed_first(kind, width, n_rows):
    rng = np.random.default_rng(width)
    sigma = covariance(kind, rng, width)
    new, train = np.split(rng.multivariate_normal(np.zeros(width), sigma, 500 + n_rows), [500])
    moved = rng.integers(width, size=500)
    deviation = np.linalg.inv(sigma).diagonal()[moved] ** -0.5
    new[np.arange(500), moved] += rng.choice([-6, 6], size=500) * deviation
    model = ok.Auto().fit(train)
    assert np.mean(model.explain(new).to_numpy().argmax(axis=1) == moved) >= 0.95
    found = model.findings(new)
    assert found.flagged.mean() >= 0.8
    assert np.mean([found.blamed(row)[0] == f"x{moved[row]}" for row in found.reasons]) >= 0.95


def test_the_hole_in_a_ring_is_abnormal():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 400)
    ring = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.03, (400, 2))
    assert ok.Auto().fit(ring).predict([[0, 0], [0.6, 0.8]]).tolist() == [-1, 1]


def test_an_unseen_pair_of_levels_is_found_among_many_categories():
    codes = np.random.default_rng(1).integers(3, size=(1200, 25))
    table = pl.DataFrame(codes).cast(pl.String).select(pl.all() + " level")
    table.columns = [f"c{j}" for j in range(25)]
    forbidden = (codes[:, 0] == 0) & (codes[:, 1] == 0)
    model = ok.Auto().fit(table.filter(~forbidden))
    found = model.findings(table.filter(forbidden))
    assert found.flagged.all()
    assert all(set(found.blamed(row)[:2]) == {"c0", "c1"} for row in found.reasons)


def test_a_wild_training_row_does_not_blind_it():
    train = np.random.default_rng(2).normal(size=(400, 4))
    train[7, 0] = 1e9
    with pytest.warns(ok.OffkilterWarning, match="row 8"):
        model = ok.Auto().fit(train)
    assert model.predict(9 * np.eye(4)).tolist() == [-1] * 4


def test_a_drifting_process_raises_few_false_alarms():
    rates = []
    for rng in map(np.random.default_rng, range(8)):
        slow = rng.normal(size=(2600, 8))
        for row in range(1, len(slow)):
            slow[row] += 0.98 * slow[row - 1]
        x = slow @ rng.normal(size=(8, 30)) + rng.normal(size=(2600, 30))
        models = ok.Auto().fit(x[100:600]), ok.KNN().fit(x[100:600])
        rates.append([np.mean(model.predict(x[600:]) == -1) for model in models])
    auto, knn = np.mean(rates, axis=0)
    assert auto < 0.05 and knn < 0.05


def test_more_columns_than_rows():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(560, 5)) @ rng.normal(size=(5, 400)) + rng.normal(size=(560, 400))
    x[60, 123] += 40
    found = ok.Auto().fit(x[:60]).findings(x[60:])
    assert found.blamed(0)[0] == "x123"
    assert found.flagged[1:].mean() < 0.05


def test_it_ranks_unseen_digits_better_than_plain_neighbours():
    x, digit = load_digits(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(x))
    train, test = rows[:900][digit[rows[:900]] != 8], rows[900:]
    auto, knn = (
        roc_auc_score(digit[test] == 8, method().fit(x[train]).anomaly_score(x[test]))
        for method in (ok.Auto, ok.KNN)
    )
    assert auto > knn > 0.7


def test_in_sparse_data_many_new_words_count_for_more_than_one():
    rng = np.random.default_rng(4)
    words = rng.random((300, 400)) < np.where(np.arange(400) < 20, 0.3, 0.002)
    unused = np.flatnonzero(~words.any(axis=0))
    new = np.tile(words[0], (2, 1))
    new[0, unused[0]] = new[1, unused[:15]] = True
    assert ok.Auto().fit(words * 1.0).predict(new * 1.0).tolist() == [1, -1]


def test_shared_views_give_the_limit_of_full_refits(monkeypatch):
    table = np.random.default_rng(0).lognormal(size=(16_000, 6)) @ np.tri(6)
    quick = ok.Auto().fit(table[:6000])
    monkeypatch.setattr(detector, "_ROWS_TO_SHARE_VIEWS", 10**9)
    slow = ok.Auto().fit(table[:6000])
    assert quick.threshold_ != slow.threshold_
    rates = [np.mean(model.predict(table[6000:]) == -1) for model in (quick, slow)]
    assert rates[0] == pytest.approx(rates[1], abs=0.002) and 0.005 <= rates[0] <= 0.015
