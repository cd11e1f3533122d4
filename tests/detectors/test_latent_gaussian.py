import numpy as np
import pandas as pd
import polars as pl
import pytest
from shared_data import shared

import offkilter as ok
from benchmarks import categorical


def orders(n_rows, seed=0):
    """Two kinds of order, which decide the box, the carrier and, mostly, the insurance."""
    rng = np.random.default_rng(seed)
    heavy = rng.random(n_rows) < 0.5
    return pl.DataFrame(
        {
            "box": np.where(heavy, "crate", "envelope"),
            "carrier": pl.Series(
                np.where(heavy, "truck", "post"), dtype=pl.Enum(["truck", "post"])
            ),
            "insured": heavy ^ (rng.random(n_rows) < 0.1),
            "weight": np.where(heavy, 40, 2) * rng.lognormal(0, 0.2, n_rows),
            "day": rng.choice(["mon", "tue", "wed"], n_rows),
        }
    )


def order(**changes):
    usual = {"box": "crate", "carrier": "truck", "insured": True, "weight": 40.0, "day": "mon"}
    return pl.DataFrame([usual | changes])


@pytest.fixture(scope="module")
def model():
    return ok.LatentGaussian().fit(orders(300))


def test_the_odd_cell_is_blamed_with_the_level_that_was_expected(model):
    odd = order(carrier="post")
    assert model.predict(pl.concat([order(), odd])).tolist() == [1, -1]
    blame = model.explain(odd).row(0, named=True)
    assert max(blame, key=blame.get) == "carrier"
    assert model.expected(odd)["carrier"][0] == "truck"
    assert "carrier 'post'" in model.check(odd)["reason"][0]


@pytest.mark.parametrize(
    "change", [{"weight": 2.0}, {"weight": 400.0}, {"day": "sun"}], ids=["other kind", "far", "new"]
)
def test_odd_numbers_and_new_levels_are_flagged_and_named(model, change):
    findings = model.findings(order(**change))
    assert findings.flagged[0] and findings.blamed(0)[0] in change


def test_a_blank_is_no_alarm_and_its_level_is_inferred(model):
    assert model.predict(order(box=None))[0] == 1
    assert model.expected(order(box=None))["box"][0] == "crate"


def test_latent_coordinates_separate_the_kinds(model):
    new = orders(200, seed=1)
    positions, heavy = model.latent(new).to_numpy(), (new["box"] == "crate").to_numpy()
    assert positions.shape == (200, model.n_latent_)
    along = positions @ (positions[heavy].mean(axis=0) - positions[~heavy].mean(axis=0))
    assert along[heavy].min() > along[~heavy].max()


def test_latent_coordinates_keep_the_callers_index(model):
    frame = pd.DataFrame(order().to_dicts(), index=["first"])
    assert model.latent(frame).index.tolist() == ["first"]
    assert model.latent(order().clear()).shape == (0, model.n_latent_)


def test_the_bound_rises_and_the_dimension_is_obeyed():
    model = ok.LatentGaussian(n_latent=2).fit(orders(100))
    assert model.n_latent_ == 2
    assert model.bound_[-5:].mean() > model.bound_[:5].mean()
    with pytest.raises(ok.OffkilterError, match="n_latent"):
        ok.LatentGaussian(n_latent=0).fit(orders(100))


@pytest.mark.parametrize(("name", "floor"), [("mushroom", 0.996), ("spect", 0.84), ("swap", 0.93)])
def test_public_tables_keep_their_floors_and_false_alarm_rates(name, floor):
    protocol = categorical.PROTOCOLS[name]
    shared(f"categorical/{protocol.table}.csv")
    results = categorical.run(protocol, range(protocol.n_draws))
    assert results["LatentGaussian"][:, 0].mean() >= floor
    for measures in results.values():
        assert (measures[:, 2:].mean(axis=0) <= [0.015, 0.15]).all()


def test_a_new_combination_stands_out_beside_noisy_sensors():
    caught, alarms = [], []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        sensors, line = rng.normal(size=(1400, 6)), rng.integers(3, size=1400)
        sensors[:, 1] = 0.98 * sensors[:, 0] + 0.2 * sensors[:, 1]
        sensors[rng.random(sensors.shape) < 0.02] = np.nan
        material = (line + np.append(rng.integers(2, size=1300), [2] * 100)) % 3
        table = pl.DataFrame(sensors).with_columns(
            line=np.array(list("ABC"))[line], material=np.array(list("xyz"))[material]
        )
        flagged = ok.LatentGaussian().fit(table[:300]).predict(table[300:]) == -1
        caught.append(flagged[-100:].mean())
        alarms.append(flagged[:-100].mean())
    assert np.mean(caught) > 0.9 and np.mean(alarms) < 0.02
