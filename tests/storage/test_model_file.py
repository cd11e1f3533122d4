import json
import pickle
import zipfile
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_detector import every_detector
from saved_models import FOLDER, SPECIMENS, tables

import offkilter as ok
from offkilter.arrays import Floats, Ints
from offkilter.storage import model_file
from offkilter.storage.migrations import FORMAT_1_TAGS
from offkilter.storage.validation import check_fields, validate
from offkilter.stored import Stored

TRAIN, NEW = tables()
NOT_SAVED = "another library's estimator is code, not data"


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name.endswith(".json"):
                change(document := json.loads(data))
                data = json.dumps(document)
            new.writestr(name, data)
    return target


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.okm"
    ok.Hotelling().fit(TRAIN).save(path)
    return path


@every_detector(Wrapped=NOT_SAVED)
def test_a_round_trip_changes_nothing(make, tmp_path):
    model = make(alpha=0.05, ignore=["note"]).fit(TRAIN)
    model.save(tmp_path / "a.okm")
    loaded = ok.load(tmp_path / "a.okm")
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    for name in ("threshold_", "alpha_", "columns_", "limit_", "limit_note_", "n_rows_"):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.check(NEW).equals(model.check(NEW))
    assert loaded.explain(NEW).equals(model.explain(NEW))
    np.testing.assert_array_equal(loaded.training_p_values_, model.training_p_values_)
    loaded.save(tmp_path / "b.okm")
    assert (tmp_path / "b.okm").read_bytes() == (tmp_path / "a.okm").read_bytes()


def kept_bytes(model, tmp_path):
    model.save(tmp_path / "a.okm")
    with zipfile.ZipFile(tmp_path / "a.okm") as archive:
        return b"".join(archive.read(name) for name in archive.namelist()), pickle.dumps(model)


@every_detector(Wrapped=NOT_SAVED)
def test_no_value_of_a_column_that_was_set_aside_is_kept(make, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3)), [f"marker-index{k}" for k in range(200)])
    table.columns = ["a", "b", "salary"]
    table["serial id"], table["remark"] = [f"marker-id{k}" for k in range(200)], "marker-remark"
    for content in kept_bytes(make(ignore=["salary", "remark"]).fit(table), tmp_path):
        assert b"marker-" not in content
        assert not any(value.tobytes() in content for value in table["salary"].to_numpy())
        assert table["a"].to_numpy()[0].tobytes() in content  # so the search can find values


@pytest.mark.parametrize("make", [ok.Hotelling, ok.PCA, ok.NaiveBayes, ok.IsolationForest])
def test_a_method_that_needs_no_rows_keeps_only_the_bounded_sample(make, tmp_path):
    x = np.random.default_rng(0).normal(size=(6000, 3))
    for content in kept_bytes(make().fit(x), tmp_path):
        assert sum(row.tobytes() in content for row in x[::5]) < 1.1 * 2048 / 5


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.okm")), ids=lambda p: p.parent.name + p.stem
)
def test_models_of_every_released_format_still_open(path):
    expected = pl.read_parquet(path.parent / "results.parquet").filter(model=path.stem)
    result = ok.load(path).check(pl.read_parquet(path.parent / "rows.parquet"))
    np.testing.assert_allclose(result["score"], expected["score"], rtol=1e-4)
    np.testing.assert_allclose(result["p_value"], expected["p_value"], rtol=1e-3)
    assert result["flagged"].equals(expected["flagged"])


def test_the_specimens_hold_every_type_of_format_1():
    found = set()
    for path in FOLDER.glob("v1*/*.okm"):
        with zipfile.ZipFile(path) as archive:
            objects = json.loads(archive.read("offkilter-model.json"))["objects"]
        found |= {entry["class"] for entry in objects}
    assert found == set(FORMAT_1_TAGS)
    assert {path.stem for path in (FOLDER / "v1").glob("*.okm")} <= set(SPECIMENS[""][1])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v1*/Auto.okm")), ids=lambda p: p.parent.name)
def test_a_migrated_model_can_be_saved_again(path, tmp_path):
    model, rows = ok.load(path), pl.read_parquet(path.parent / "rows.parquet")
    model.save(tmp_path / "a.okm")
    assert ok.load(tmp_path / "a.okm").check(rows).equals(model.check(rows))


def test_a_migrated_model_keeps_the_words_for_its_columns():
    assert ok.load(FOLDER / "v1-pairs" / "Auto.okm").columns_ == {
        "machine": "category",
        "tool": "category",
        "load": "number",
        "day": "time",
        "serial": "identifier",
        "spare": "empty",
    }
    kinds = ok.load(FOLDER / "v1" / "PCA.okm").columns_
    assert [kinds[name] for name in ("setpoint", "lot", "note")] == [
        "constant",
        "ignored",
        "constant",
    ]


def test_two_types_cannot_share_a_tag():
    ok.Hotelling()
    with pytest.raises(TypeError, match="already belongs to Gaussian"):

        class Impostor(Stored, tag="gaussian"):
            pass


def test_wrapped_says_that_it_cannot_be_saved(tmp_path):
    from sklearn.neighbors import KernelDensity

    with pytest.raises(ok.OffkilterError, match="Wrapped cannot be saved"):
        ok.Wrapped(KernelDensity()).fit(TRAIN).save(tmp_path / "a.okm")
    assert not list(tmp_path.iterdir())


def test_a_loaded_model_asks_for_the_table(saved):
    with pytest.raises(ok.OffkilterError, match="Pass the table"):
        ok.load(saved).check()


def test_damage_gives_our_error_or_the_right_result(saved, tmp_path):
    rng, whole, expected = np.random.default_rng(0), saved.read_bytes(), ok.load(saved).check(NEW)
    refused = 0
    for _ in range(300):
        data, at = bytearray(whole), rng.integers(len(whole))
        match rng.integers(3):
            case 0:
                del data[at:]
            case 1:
                data[at] ^= 1 << rng.integers(8)
            case 2:
                data[at : at + 20] = rng.bytes(rng.integers(40))
        (tmp_path / "a.okm").write_bytes(data)
        try:
            model = ok.load(tmp_path / "a.okm")
        except ok.OffkilterError as error:
            assert "a.okm" in str(error)
            refused += 1
        else:
            assert model.check(NEW).equals(expected)
    assert refused > 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(format_version=99), "Upgrade offkilter"),
        (lambda document: document.update(detector="load"), "not an offkilter model"),
        (lambda document: document["objects"][0].update({"class": "os.system"}), "damaged"),
    ],
)
def test_newer_and_foreign_files_are_refused(saved, tmp_path, change, message):
    with pytest.raises(ok.OffkilterError, match=message):
        ok.load(rewritten(saved, tmp_path / "a.okm", change))


def test_an_oversized_file_is_refused_before_it_is_unpacked(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_ARRAY_BYTES", 100)
    monkeypatch.setattr(model_file, "_read", None)
    with pytest.raises(ok.OffkilterError, match="may unpack to"):
        ok.load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ok.OffkilterError, match=r"nowhere\.okm: No such file"):
        ok.load(tmp_path / "nowhere.okm")


def fields_of(document, tag):
    return next(entry["fields"] for entry in document["objects"] if entry["class"] == tag)


@pytest.mark.parametrize(
    ("method", "tag", "name", "edit"),
    [
        ("PCA", "scaling", "centre", lambda fields: fields["centre"] | {"shape": [1, -1]}),
        ("PCA", "one-hot", "n_levels", lambda fields: [*fields["n_levels"], 2]),
        ("KNN", "nearest-rows", "n_neighbors", lambda fields: 10**9),
        ("KNN", "nearest-rows", "points", lambda fields: None),
        ("IsolationForest", "trees", "column", lambda fields: fields["left"]),
        ("IsolationForest", "trees", "depth", lambda fields: 2),
    ],
)
def test_a_part_that_does_not_fit_is_named(tmp_path, method, tag, name, edit):
    def change(document):
        fields = fields_of(document, tag)
        fields[name] = edit(fields)

    getattr(ok, method)().fit(TRAIN).save(tmp_path / "a.okm")
    with pytest.raises(ok.OffkilterError, match=f"b.okm is damaged.*'{name}' of '{tag}'"):
        ok.load(rewritten(tmp_path / "a.okm", tmp_path / "b.okm", change))


class Picked(Stored):
    columns: Annotated[Ints, "k < P"]
    weights: Annotated[Floats, "k P"] | None = None
    note: str = ""


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("columns", np.array([0, 99])),
        ("columns", np.array([0.0, 1.0])),
        ("weights", np.ones((3, 2))),
        ("weights", np.ones((2, 2), np.float32)),
        ("note", 1),
    ],
)
def test_a_new_type_is_checked_by_its_annotations_alone(name, wrong):
    def check(part):
        check_fields(part)
        validate({"fitted_": fitted, "extra_": part})

    fitted = ok.PCA().fit(np.random.default_rng(0).normal(size=(50, 2))).fitted_
    check(Picked(np.array([0, 1])))
    check(sound := Picked(np.array([0, 1]), np.ones((2, 2))))
    with pytest.raises(ValueError, match=name):
        check(replace(sound, **{name: wrong}))
