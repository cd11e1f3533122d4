import numpy as np
import polars as pl
import pytest
from every_detector import NAMES
from made_records import shops, turbine
from sklearn.tree import ExtraTreeRegressor

import offkilter as ok
from offkilter.records.level_effects import explained_shares
from offkilter.records.trees import RegressionTrees

AMBIENT = ["air", "humidity"]
DOWN = pl.col("volume") * 0.6


def share(model, table):
    return model.check(table)["flagged"].mean()


@pytest.mark.parametrize("name", [*sorted(set(NAMES) - {"Wrapped"}), "MEWMA"])
def test_every_detector_takes_by_and_given_and_keeps_them_in_its_file(name, tmp_path):
    for options, good, new, slip in (
        ({"by": "shop"}, shops(30, 10), shops(20, 10, seed=1), DOWN),
        ({"given": AMBIENT}, turbine(300), turbine(200, 1), pl.col("power") - 5),
    ):
        model = getattr(ok, name)(**options).fit(good)
        cells = model.cells(new.with_columns(slip))
        assert share(model, new) < 0.08
        assert (cells["column"] == slip.meta.output_name()).sum() > 0.9 * len(new)
        model.save(tmp_path / "m.okm")
        assert ok.load(tmp_path / "m.okm").cells(new.with_columns(slip)).equals(cells)


@pytest.mark.parametrize("detector", [ok.Auto, ok.Hotelling, ok.KNN])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_every_one_of_many_levels_has_its_own_normal(detector, is_sorted):
    model = detector().fit(shops().sort("shop") if is_sorted else shops())
    today = shops(1, seed=1).with_columns(DOWN)
    reasons = model.check(today)["reason"]
    for reason, shop in zip(reasons, today["shop"], strict=True):
        assert reason.startswith("volume is") and f"given shop '{shop}'" in reason
    assert share(model, shops(seed=2)) < 0.02
    assert model.columns_["shop"] == "category"


def test_expected_values_and_sensitivity_are_in_the_users_units():
    good = shops()
    model, today = ok.Auto().fit(good), shops(1, seed=1)
    medians = good.group_by("shop", maintain_order=True).median()["volume"]
    expected = model.expected(today.with_columns(DOWN))
    assert expected.columns == good.columns
    np.testing.assert_allclose(expected["volume"], medians, rtol=0.05)
    assert 0.1 < model.sensitivity()["change"][0] / medians.median() < 0.4


def test_groups_have_their_own_spreads_and_a_small_one_borrows():
    def machines(seed, counts):
        machine = np.repeat([0, 1, 2], counts)
        noise = np.random.default_rng(seed).normal(size=len(machine))
        size = np.array([10, 20, 30])[machine] + noise * np.array([0.01, 1, 0.1])[machine]
        return pl.DataFrame({"machine": machine, "size": size})

    model = ok.Hotelling(by="machine").fit(machines(0, [300, 300, 2]))
    new = pl.DataFrame({"machine": [0, 1, 2, 2, 3], "size": [10.1, 21.0, 30.1, 10.0, 20.0]})
    assert model.check(new)["flagged"].to_list() == [True, False, False, True, True]
    assert model.check(new)["reason"][4] == "machine '3' was never seen"
    assert share(model, machines(1, [500, 500, 200])) < 0.03


def test_a_season_is_no_fault_given_the_weather_and_a_fault_in_it_is_still_found():
    winter, summer = turbine(), turbine(seed=1, air=(15, 30))
    model = ok.Auto(given=AMBIENT).fit(winter)
    assert share(ok.Auto().fit(winter), summer) > 0.5
    assert share(model, summer) < 0.02 and model.findings(summer).verdict == "normal"
    assert share(model, summer.with_columns(pl.col("power") - 25)) > 0.9
    odd = winter[:3].with_columns(air=pl.Series([9999.0, None, -500.0]))
    assert not model.check(odd)["flagged"].any()
    assert not model.explain(summer)["air"].sum() and "air" not in model.drift(summer)["column"]


@pytest.mark.parametrize("time", [None, "rows"])
def test_a_frozen_sensor_shows_through_its_context(time):
    model = ok.Auto(given=AMBIENT, time=time).fit(turbine())
    stuck = turbine(100, 1, air=(7, 7.5)).with_columns(gas=63.61)
    assert model.drift(stuck).filter("flagged")["reason"][-1].startswith("gas is frozen at 63.61")
    if time:
        assert "gas has been frozen at 63.61" in model.check(stuck)["reason"][-1]
        low = turbine(100, 1).with_columns(pl.col("power") - 5)
        assert model.check(low)["reason"][-1].startswith(f"power is {low['power'][-1]:.6g}")


def test_a_wrong_label_is_blamed_when_the_numbers_are_another_levels():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=700)
    x = rng.normal(size=(700, 3)) + np.array([[0, 0, 0], [12, 0, 9], [0, 15, -9]])[kind]
    table = pl.DataFrame(x, ["a", "b", "c"]).with_columns(recipe=np.array(list("ABC"))[kind])
    new = table[600:].filter(pl.col("recipe") == "B").with_columns(recipe=pl.lit("A"))
    cells = ok.Auto().fit(table[:600]).cells(new)
    assert cells.select("column", "value", "expected").rows() == [("recipe", "A", "B")] * len(new)


def test_slips_among_the_training_rows_are_set_apart_and_stretch_nothing():
    good = shops().with_columns(
        pl.col("volume") * pl.Series(np.where(np.arange(1800) % 211, 1, 1000))
    )
    with pytest.warns(ok.OffkilterWarning, match="volume is far from what is expected"):
        model = ok.Auto().fit(good)
    assert model.set_apart_["row"].to_list() == list(range(0, 1800, 211))
    assert share(model, shops(1, seed=1).with_columns(DOWN)) == 1


def test_a_fit_in_parts_gives_the_scores_of_the_whole():
    dd = pytest.importorskip("dask.dataframe")
    good, new = shops(), shops(1, seed=1)
    whole, parts = (ok.Auto().fit(each) for each in (good, dd.from_pandas(good.to_pandas(), 3)))
    np.testing.assert_allclose(parts.anomaly_score(new), whole.anomaly_score(new), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "shoop"}, "by names the column 'shoop'.*Is it 'shop'"),
        ({"by": ["shop", "wait"]}, "by takes one column"),
        ({"by": "shop", "ignore": "shop"}, "both ignore and by"),
        ({"given": "wait", "ignore": "wait"}, "'wait' cannot be given"),
        ({"given": ["shop", "wait", "volume"]}, "no usable column"),
        ({"circular": "shop"}, "taken for 'category'"),
        ({"circular": {"wait": 0}}, "must be a positive number"),
    ],
)
def test_impossible_roles_are_refused_by_name(options, message):
    with pytest.raises(ok.OffkilterError, match=message):
        ok.Auto(**options).fit(shops(3))


@pytest.mark.parametrize(
    ("period", "circular"), [(360, None), (360, "way"), (24, {"way": 24}), (24, {0: 24})]
)
def test_angles_go_round(period, circular, tmp_path):
    rng = np.random.default_rng(0)
    good = pl.DataFrame(
        {"way": rng.normal(0, period / 60, 400) % period, "speed": rng.normal(8, 1, 400)}
    )
    ok.Hotelling(circular=circular).fit(good).save(tmp_path / "m.okm")
    model = ok.load(tmp_path / "m.okm")
    new = pl.DataFrame({"way": np.array([0.999, 0.001, 0.125, 0.875, 3]) * period, "speed": 8.0})
    result = model.check(new)
    assert result["flagged"].to_list() == [False, False, True, True, True]
    assert result["reason"][3].startswith(f"way is {0.875 * period:.1f};")
    assert model.fit(good).check(new).equals(result)


def test_trees_predict_as_those_they_were_copied_from():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 3)).astype(np.float32), rng.normal(size=(300, 2))
    grown = [ExtraTreeRegressor(min_samples_leaf=3, random_state=s).fit(x, y) for s in range(3)]
    ours = RegressionTrees._of([tree.tree_ for tree in grown]).predict(x.astype(float))
    np.testing.assert_allclose(
        ours, np.mean([tree.predict(x) for tree in grown], axis=0), atol=1e-6
    )


def test_the_explained_share_matches_a_loop():
    rng = np.random.default_rng(0)
    codes, folds = rng.integers(-1, 6, 80), rng.integers(5, size=80)
    x = rng.normal(size=(80, 2)) + codes[:, None]
    others = [x[(codes == code) & (folds != fold)] for code, fold in zip(codes, folds, strict=True)]
    left = x - [each.sum(axis=0) / (len(each) + 0.5) for each in others]
    np.testing.assert_allclose(
        explained_shares(x, codes, 6, folds), 1 - (left**2).sum(0) / (x**2).sum(0)
    )


def test_a_number_is_fitted_on_its_level_and_its_other_context_together():
    def sites(seed):
        rng = np.random.default_rng(seed)
        site, air, unit = (
            rng.integers(200, size=2000),
            rng.uniform(0, 30, 2000),
            rng.integers(2, size=2000),
        )
        load = (
            np.random.default_rng(9).normal(50, 20, 200)[site]
            + 3 * air
            + 40 * unit
            + rng.normal(size=2000)
        )
        return pl.DataFrame(
            {"site": site, "air": air, "mode": np.array(["a", "b"])[unit], "load": load}
        )

    model = ok.Auto(by="site", given=["air", "mode"]).fit(sites(0))
    assert (
        share(model, sites(1)) < 0.025
        and share(model, sites(1).with_columns(pl.col("load") + 8)) > 0.95
    )


def test_list_prices_forgive_rounding_and_a_blank_item_hides_no_wild_price():
    rng = np.random.default_rng(0)
    item, prices = rng.integers(60, size=1500), rng.lognormal(3, 1, 60).round(2)
    good = pl.DataFrame(
        {"item": [f"E{k}" for k in item], "price": prices[item], "count": rng.integers(1, 20, 1500)}
    )
    model, price = ok.Auto().fit(good), pl.col("price")
    assert (
        max(
            share(model, good.with_columns(each))
            for each in (price.round(1), price.cast(pl.Float32))
        )
        < 0.02
    )
    assert share(model, good.with_columns(price * 1.1)) > 0.9
    assert (
        share(model, good.with_columns(item=pl.lit(None, pl.String), price=2 * prices.max() + 0.01))
        == 1
    )


def test_levels_that_follow_each_other_in_time_are_lots():
    def melts(first):
        hours = np.sort(np.random.default_rng(first).uniform(0, 200, 200)) + 200 * first
        table = pl.DataFrame({"at": (1.7e9 + 3600 * hours).astype("M8[s]").astype("M8[ms]")})
        return table.with_columns(
            mix=pl.Series([f"M{8 * first + row // 25}" for row in range(200)]),
            size=pl.Series(hours % 1),
        )

    model = ok.Auto().fit(melts(0))
    assert model.columns_["mix"] == "identifier" and share(model, melts(1)) < 0.05
    assert ok.Auto(categorical="mix").fit(melts(0)).columns_["mix"] == "category"
