"""Times that a file gives with an offset are shown by that clock."""

import io
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from command_line import run_here
from made_logs import changed, plant

import offkilter as ok
from offkilter.batch import files
from offkilter.tables.clock import Clock
from offkilter.tables.frames import as_cells

BERLIN, TOKYO = ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")


def stamped(table, zone, first):
    """Berlin's clocks change in the hour 1,106."""
    start = datetime(2026, 2, 11, tzinfo=UTC) + timedelta(hours=first)
    times = [(start + timedelta(hours=n)).astimezone(zone).isoformat() for n in range(len(table))]
    return table.select("flow", "level", time=pl.Series(times))


def logs(zone):
    new = changed(plant(300, 1000, seed=1), "flow", slice(150, 180), lambda x: x + 4)
    return stamped(plant(1000), zone, 0), stamped(new, zone, 1000)


def read(table, **options):
    return ok.read_table(io.BytesIO(table.write_csv().encode()), **options)


@pytest.mark.parametrize("zone", [TOKYO, BERLIN, timezone(-timedelta(hours=3, minutes=30))])
def test_the_terminal_tells_an_episode_by_the_files_clock(zone, tmp_path, monkeypatch, capfd):
    def run(*arguments):
        done = run_here(capfd, monkeypatch, *arguments)
        assert done.code == 0 and "warning" not in done.err
        return done.out.splitlines()[:2]

    monkeypatch.chdir(tmp_path)
    good, new = logs(zone)
    good.write_csv("good.csv")
    new.write_csv("new.csv")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(new.iter_slices(80)):
        part.write_csv(f"parts/{number}.csv")
    start, *ends = (new["time"][row][:16].replace("T", " ") for row in (150, 179, 180))

    whole = run("check", "good.csv", "new.csv", "-o", "result.parquet")
    assert whole[0] == "Abnormal: 1 episode."
    assert whole[1].startswith(tuple(f"From {start} to {end}: flow is " for end in ends))
    assert pl.read_parquet("result.parquet")["time"].equals(read(new)["time"])
    run("fit", "good.csv", "-o", "model.okm")
    assert run("check", "model.okm", "parts") == whole
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    assert run("check", "model.okm", "parts") == whole


def test_python_gets_utc_unless_it_keeps_the_offsets():
    good, new = logs(TOKYO)
    start = datetime.fromisoformat(new["time"][150])
    assert read(new)["time"].dtype == pl.Datetime("us", "UTC")
    assert read(new, keep_offsets=True)["time"].equals(new["time"])

    model = ok.Auto().fit(read(good, keep_offsets=True))
    for table in read(new, keep_offsets=True), read(new):
        assert model.episodes(table).filter("flagged")["start"][0] == start.replace(tzinfo=None)
    line = ok.Auto().fit(read(good)).findings(new).judged.episodes[0]
    assert line.startswith(f"From {start.astimezone(UTC):%Y-%m-%d %H:%M} UTC")


def test_any_spelling_of_an_offset_is_kept_and_a_stray_cell_too():
    cells = ["2026/07/31 16:00 +0900", "31 Jul 2026 16:00:01.5 GMT", "2026-07-31T16:00-03", "lost"]
    assert read(pl.DataFrame({"time": cells, "x": 1}), keep_offsets=True)["time"].to_list() == [
        "2026-07-31T16:00:00+09:00",
        "2026-07-31T16:00:01.500+00:00",
        "2026-07-31T16:00:00-03:00",
        "lost",
    ]


def test_long_and_short_tables_get_the_same_stamps():
    table, clock = stamped(plant(1200), BERLIN, 0), Clock(("time",))
    table[7, "time"] = None
    parts = [clock.stamps(as_cells(part)) for part in table.iter_slices(100)]
    np.testing.assert_array_equal(clock.stamps(as_cells(table)), np.hstack(parts))


def test_a_table_from_another_zone_draws_a_warning():
    with pytest.warns(ok.OffkilterWarning, match=r"in UTC\+02:00, and .* in UTC\+09:00"):
        ok.Auto().fit(logs(TOKYO)[0]).check(logs(BERLIN)[1])


def test_a_second_date_is_not_added_to_the_first_as_its_time_of_day():
    table = plant(100).select("flow", began=pl.col("time").dt.truncate("1d"), ended="time")
    assert ok.Hotelling(time="began").fit(table).fitted_.log.clock.columns == ("began",)
