import os
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal

import offkilter as ok
from offkilter.batch import runners

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def local_cluster(n_workers):
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def good(plant):
    return plant(600, 0).to_pandas()


@pytest.fixture
def new(plant):
    rows = plant(1003, 1, faults=30).to_pandas()
    return rows.set_axis(pd.date_range("2024-01-01", periods=1003, freq="min", name="when"))


def assert_same(lazy, whole):
    pd.testing.assert_frame_equal(lazy.compute(), whole, rtol=1e-7, atol=0, check_freq=False)


def dying_once(marker):
    """Work that ends the first worker process to start it."""

    def work(value):
        if not marker.exists():
            marker.touch()
            os._exit(1)
        return value

    return work


def with_a_death(frame, marker):
    die = dying_once(marker)

    def work(part, partition_info=None):
        return die(part) if partition_info["number"] == frame.npartitions // 2 else part

    return frame.map_partitions(work, meta=frame._meta)


@pytest.mark.parametrize("subgroup", [None, "lot"])
@pytest.mark.parametrize("fdr", [None, 0.2])
def test_check_is_lazy_and_keeps_partitions_and_index(good, new, fdr, subgroup):
    model, touched = ok.Hotelling(subgroup=subgroup, ignore="lot").fit(good), []
    frame = dd.from_pandas(new, npartitions=4)
    frame = frame.map_partitions(lambda part: touched.append(1) or part, meta=frame._meta)
    with dask.config.set(scheduler=lambda *arguments, **options: pytest.fail("it computed")):
        result = model.check(frame, fdr=fdr)
    assert not touched and result.divisions == frame.divisions
    whole = model.check(new, fdr=fdr)
    assert whole["flagged"].any()
    assert_same(result, whole)
    assert_same(result.partitions[1], whole.loc[frame.partitions[1].compute().index])


def test_empty_partitions_and_unnamed_columns_are_taken():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)))
    frame = dd.from_pandas(table, npartitions=10).map_partitions(lambda part: part.loc[130:])
    model, whole = ok.PCA().fit(frame), ok.PCA().fit(table[130:])
    assert_same(model.check(frame), whole.check(table[130:]))


def test_mistakes_are_reported_before_anything_is_computed(good):
    frame = dd.from_pandas(good, npartitions=2)
    with dask.config.set(scheduler=lambda *arguments, **options: pytest.fail("it computed")):
        with pytest.raises(ok.OffkilterError, match="lacks the column 'a'"):
            ok.Hotelling().fit(good).check(frame.drop(columns="a"))
        with pytest.raises(ok.OffkilterError, match="'z', which the table lacks"):
            ok.Hotelling(ignore="z").fit(frame)
        with pytest.raises(ok.OffkilterError, match="learns from a table in memory"):
            ok.Hotelling(subgroup="lot").fit(frame)


def test_a_cluster_fits_and_checks_like_one_process_though_workers_die(
    client, plant, new, few_held, tmp_path
):
    good = plant(24_000, 0).drop("lot").to_pandas()
    whole = ok.NaiveBayes().fit(good)
    with dask.config.set(scheduler="distributed"), client.as_current():
        model = ok.NaiveBayes().fit(with_a_death(dd.from_pandas(good, 9), tmp_path / "fit"))
        result = model.check(with_a_death(dd.from_pandas(new, 6), tmp_path / "check"))
        assert_same(result, whole.check(new))
    assert (tmp_path / "fit").exists() and (tmp_path / "check").exists()


def test_batches_lost_with_a_worker_are_done_again(client, tmp_path):
    die = dying_once(tmp_path / "died")
    with runners.runner_at(client.scheduler.address) as run:
        done = run(lambda n: (die(n) if n == 7 else n) ** 2, ((n, (n,)) for n in range(15)))
        assert list(done) == [(n, n**2) for n in range(15)]
    assert (tmp_path / "died").exists()


def test_the_commands_on_a_cluster_equal_those_in_one_process(client, run, stream, plant):
    plant(600, 0).write_csv("good.csv")
    plant(1500, 1, faults=30).write_csv("new.csv")
    whole = run("check good.csv new.csv -m hotelling --ignore lot --fdr 0.1 -o whole.csv")
    stream()
    cluster = f"--scheduler {client.scheduler.address}"
    with distributed.get_task_stream(client) as tasks:
        run(f"fit good.csv -o m.okm -m hotelling --ignore lot {cluster}")
        assert run(f"check m.okm new.csv --fdr 0.1 -o spread.csv {cluster}").stdout == whole.stdout
    assert len(tasks.data) > 10
    assert_frame_equal(ok.read_table("spread.csv"), ok.read_table("whole.csv"), rel_tol=1e-7)

    plant(200, 2).drop("c").write_csv("day1.csv")
    plant(200, 3).drop("c").write_csv("day2.csv")
    revised = "check m.okm day?.csv --alpha 0.2 --ignore c"
    assert run(f"{revised} -o spread.csv {cluster}").stdout == run(f"{revised} -o here.csv").stdout
    assert_frame_equal(ok.read_table("spread.csv"), ok.read_table("here.csv"), rel_tol=1e-7)
    assert ok.read_table("spread.csv").row(-1)[-2:] == ("day2.csv", 200)

    Path("bad.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ok.OffkilterError, match=r"bad.csv: The table lacks the columns 'c'"):
        run(f"check m.okm bad.csv {cluster}")


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(runners, "_PATIENCE_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        refused = pytest.raises(
            ok.OffkilterError, match=f"No Dask scheduler answers at '{address}'"
        )
        with refused, runners.runner_at(address):
            pass


def test_a_cluster_with_no_workers_is_not_waited_on_for_ever(monkeypatch):
    monkeypatch.setattr(runners, "_WORKERLESS_SECONDS", 0)
    with (
        local_cluster(n_workers=0) as cluster,
        runners.runner_at(cluster.scheduler_address) as run,
        pytest.raises(ok.OffkilterError, match="has no workers"),
    ):
        next(run(abs, [(None, (1,))]))
