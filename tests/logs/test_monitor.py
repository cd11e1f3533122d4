import numpy as np
import polars as pl
import pytest
from made_logs import changed, plant
from typer.testing import CliRunner

import offkilter as ok
from offkilter.cli.app import app

NEW = changed(plant(300, 1000, seed=1), "flow", slice(100, 220), lambda x: x + 0.8)


@pytest.fixture(scope="module", params=["auto", "rows", "mewma"])
def model(request):
    return (ok.MEWMA() if request.param == "mewma" else ok.Auto(time=request.param)).fit(
        plant(1000)
    )


@pytest.mark.parametrize("size", [1, 7, 128])
def test_pieces_of_any_size_give_the_results_of_the_whole(model, size):
    monitor, whole = model.monitor(), model.check(NEW)
    pieces = pl.concat(monitor.check(piece) for piece in NEW.iter_slices(size))
    np.testing.assert_allclose(pieces["score"], whole["score"], rtol=1e-9, atol=1e-9)
    assert pieces["reason"].equals(whole["reason"])


def test_dask_gives_the_scores_of_the_whole(model):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(NEW.to_pandas(), 5)
    np.testing.assert_allclose(model.check(frame).compute()["score"], model.anomaly_score(NEW))


def test_a_log_in_partitions_is_fitted_as_a_log():
    dd = pytest.importorskip("dask.dataframe")
    parts = ok.Auto().fit(dd.from_pandas(plant(1000).to_pandas(), 3))
    np.testing.assert_allclose(
        parts.anomaly_score(NEW), ok.Auto().fit(plant(1000)).anomaly_score(NEW)
    )


def test_late_resent_and_refused_rows_do_not_enter_the_past():
    model = ok.Auto().fit(plant(1000))
    monitor = model.monitor()
    monitor.check(NEW[:150])
    for again in (NEW[149], NEW[120]):
        assert monitor.check(again)["score"][0] == model.anomaly_score(again)[0]
    with pytest.raises(ok.OffkilterError):
        monitor.check(NEW[150:].drop("flow"))
    np.testing.assert_allclose(monitor.check(NEW[150:])["score"], model.anomaly_score(NEW)[150:])


def test_a_state_file_belongs_to_its_model(model, tmp_path):
    model.monitor().save(tmp_path / "a")
    with pytest.raises(ok.OffkilterError, match="another model"):
        ok.Auto().fit(plant(500, seed=3)).monitor(tmp_path / "a")
    (tmp_path / "b").write_text("flow\n1\n")
    with pytest.raises(ok.OffkilterError, match="cannot be read"):
        model.monitor(tmp_path / "b")


def test_the_command_line_goes_on_from_its_state_and_prints_episodes_first(model, tmp_path):
    names = [str(tmp_path / name) for name in ("m.okm", "piece.csv", "out.csv", "state")]
    model.save(names[0])
    scores = []
    for piece in NEW.iter_slices(200):
        piece.write_csv(names[1])
        result = CliRunner().invoke(app, ["check", *names[:2], "-o", names[2], "--state", names[3]])
        assert result.exit_code == 0
        scores += pl.read_csv(names[2])["score"].to_list()
    np.testing.assert_allclose(scores, model.anomaly_score(NEW), rtol=1e-5)
    NEW.write_csv(names[1])
    lines = CliRunner().invoke(app, ["check", *names[:2]]).stdout.splitlines()
    assert "episode" in lines[0] and lines[1].startswith(("From", "Since"))


def test_episodes_of_pieces_merge_into_those_of_the_whole():
    model = ok.Auto().fit(plant(1000))
    monitor, merged = model.monitor(), None
    for piece in NEW.iter_slices(13):
        own = monitor.findings(piece)._evidence
        merged = own if merged is None else merged.merge(own)
    whole = model.findings(NEW)._evidence
    assert [(e.first_place, e.last_place, e.n_flagged, e.reason) for e in merged.episodes] == [
        (e.first_place, e.last_place, e.n_flagged, e.reason) for e in whole.episodes
    ]
