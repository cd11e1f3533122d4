"""The example that serves a model, on a free port of this machine."""

import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import offkilter as ok

EXAMPLE = Path(__file__).parents[1] / "examples" / "serve.py"


@pytest.fixture(scope="module")
def model():
    good = pl.DataFrame(np.random.default_rng(0).normal(10, 1, (200, 3)), ["mass", "幅", "gap"])
    return ok.Hotelling().fit(good.with_columns(good["gap"].scatter(range(20), None)))


@pytest.fixture(scope="module")
def post(model):
    def send(body, path="/check", **headers):
        with closing(HTTPConnection(*server.server_address, timeout=60)) as connection:
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    with runpy.run_path(str(EXAMPLE))["make_server"](model, 0) as server:
        assert server.server_address[0] == "127.0.0.1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield send
        server.shutdown()


def test_records_that_come_at_once_each_get_their_own_result(model, post):
    records = [{"mass": 10, "幅": width} for width in (10, 30, 11, -5)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(post, map(json.dumps, records)))
    assert answers == [(200, model.check_record(record)) for record in records]
    assert [result["flagged"] for _, result in answers] == [False, True, False, True]
    assert answers[1][1]["cells"][0]["column"] == "幅"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"mass": 1', "not JSON"),
        (b"", "not JSON"),
        (b'{"\x93\xfa": 1}', "not JSON"),
        (rb'{"mass": "\ud800"}', "not JSON"),
        (b"[1, 2, 3]", "one JSON object"),
        (b'{"mass": 10}', "幅"),
        (json.dumps({"mass": [1, 2], "幅": 10}), "mass"),
    ],
)
def test_bad_json_and_bad_records_are_told_why(post, body, message):
    status, content = post(body)
    assert status == 400 and message in content["error"]


def test_other_paths_and_huge_bodies_are_refused(post):
    assert post(b"{}", "/") == (404, {"error": "POST one record as JSON to /check."})
    assert post(None, **{"Content-Length": str(1 << 30)})[0] == 413
