"""Seeded fuzzing of the model loader and the table readers, under caps on time and memory.

`python tests/fuzzing.py models|tables FIRST_SEED COUNT` prints a line for each seed. One that
crashes or hangs the process is the last to be printed, and has no outcome.
"""

import faulthandler
import gzip
import io
import json
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from random import Random
from subprocess import run

import numpy as np
import polars as pl

import offkilter as ok
from offkilter.tables.reading import open_batches

SECONDS_A_CASE, MEMORY = 120, 4 << 30  # a case may have to compile
SPECIMENS = sorted((Path(__file__).parent / "storage" / "models").glob("*/*.okm"))
DOCUMENT = "offkilter-model.json"
INTEGERS = [-1, 0, 1, 2, 100, 10**6, 2**31 - 1]


def places(tree):
    """Each container in a JSON tree, with each of its keys."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


def edited_array(array, rng):
    axis = rng.randrange(array.ndim)
    match rng.randrange(6):
        case 0:
            return array.take(range(rng.randrange(max(1, array.shape[axis]))), axis)
        case 1:
            return array.repeat(rng.choice([2, 50]), axis)
        case 2:
            return rng.choice([array.T, array.ravel(), array[None], np.flip(array, axis)])
        case 3:
            return array.astype(rng.choice(["f4", "f8", "i1", "i8", "u4", "?"]))
    floats = [np.nan, np.inf, -np.inf, 1e308, -1e308, 0.0]
    values = floats if array.dtype.kind == "f" else [*INTEGERS, rng.randrange(array.size + 1)]
    array = array.copy()
    at = rng.randrange(array.size) if array.size and rng.random() < 0.7 else slice(None)
    array.flat[at] = np.array(rng.choice(values)).astype(array.dtype)
    return array


def edit_model(source, target, rng):
    """One edit of the kind that the zip's checksums cannot catch."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members[DOCUMENT])
    objects = document["objects"]
    everywhere = list(places([entry["fields"] for entry in objects]))
    arrays = [tree for tree, key in everywhere if key == "array"]
    if rng.random() < 0.6:
        entry = rng.choice(arrays)
        name = f"arrays/{entry['array']}"
        array = np.frombuffer(members[name], entry["dtype"])
        array = edited_array(array.reshape(entry["shape"], order=entry["order"]), rng)
        members[name] = array.tobytes()
        entry.update(dtype=array.dtype.str, shape=array.shape, order="C")
    else:
        tree, key = rng.choice([place for place in everywhere if "array" not in place[0]])
        other, other_key = rng.choice(everywhere)
        if isinstance(tree[key], int | float) and rng.random() < 0.7:
            tree[key] = rng.choice([*INTEGERS, tree[key] + 1, rng.randrange(len(objects))])
        elif isinstance(tree[key], list) and rng.random() < 0.7:
            tree[key] = rng.choice([tree[key][1:], tree[key] * 2, tree[key][::-1]])
        else:
            tree[key] = json.loads(json.dumps(rng.choice([None, "x", other[other_key]])))
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in (members | {DOCUMENT: json.dumps(document)}).items():
            archive.writestr(name, data)


def try_a_model(rng, folder):
    source = rng.choice(SPECIMENS)
    edit_model(source, folder / "edited.okm", rng)
    model = ok.load(folder / "edited.okm")
    rows = pl.read_parquet(source.parent / "rows.parquet")
    model.check(rows[:3])
    model.check(pl.concat([rows] * 4))  # enough for the methods' vectorised paths


TABLES = [
    'lot,day,mass,note\n007,2024-01-31,1.5,"a, b"\n008,2024-02-01 08:00,2.5,"two\nlines"\n' * 3,
    "Line 3\n\nlot;day;mass\n;;kg\nUSL;;9\n" + "7;30.01.2024;1.234,5\n" * 8 + "Total;;9,5\n",
    '"TOA5","site"\n"Time","Air"\n"TS","Deg C"\n"","Avg"\n' + '"1/31/24 3:04 PM",-7999\n' * 6,
    "Report\n  Bore X   Bore Y   Lap\n  ------   ------   ---\n" + "  10.01    9.98   1:02\n" * 9,
    "Block\tA\nx\ty\n"
    + "1\t45%\n" * 7
    + "\nBlock\tB\nu\tv\tw\n"
    + "(4)\t$5\t0 days 00:04:50\n" * 7,
    '{"a": 1, "b": {"c": "1.10"}, "d": true, "e": [1], "f": "2024-01-31T08:00:00Z"}\n' * 6,
]
PIECES = [
    *(bytes([byte]) for byte in b'",;\t|\n\r \0\xff{}[]:-.#%0'),
    *(b"\n\n", b"sep=;\n", b"Total", b"NaN", b"null", b"1e999", b"99/99/9999", b"25:61", b"9" * 30),
    *(text.encode() for text in ("\ufeff", "合計", "１２", "²", "\u2028", "\\ud800", "^.*$")),
]


def edited_text(rng):
    data = bytearray(rng.choice(TABLES).encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
    for _ in range(rng.choice([1, 2, 5, 20])):
        at, length = rng.randrange(len(data) + 1), rng.choice([0, 1, 5, 40, 400])
        match rng.randrange(4):
            case 0:
                del data[at : at + length]
            case 1:
                data[at:at] = data[at : at + length] * rng.choice([1, 3, 30])
            case 2:
                data[at:at] = rng.choice(PIECES) * rng.choice([1, 1, 1, 2, 300])
            case 3:
                data[at : at + 1] = rng.choice(PIECES)
    return gzip.compress(data) if rng.random() < 0.05 else bytes(data)


def try_a_table(rng, folder):
    (path := folder / "edited.csv").write_bytes(data := edited_text(rng))
    if rng.random() < 0.5:
        ok.read_table(path)
    else:
        list(open_batches(io.BytesIO(data), rows_per_batch=4))


def outcomes(kind, first_seed, count):
    """Fuzz in another process. A tally of the outcomes, in which a bad one has its seed."""
    command = [sys.executable, __file__, kind, str(first_seed), str(count)]
    done = run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout[-100:] + done.stderr[-2000:]
    lines = done.stdout.splitlines()
    return Counter(words[1] if len(words := line.split()) == 2 else line for line in lines)


def main(kind, first_seed, count):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("ignore")
    faulthandler.enable()
    attempt = {"models": try_a_model, "tables": try_a_table}[kind]
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first_seed), int(first_seed) + int(count)):
            print(seed, end=" ", flush=True)
            faulthandler.dump_traceback_later(SECONDS_A_CASE, exit=True)
            try:
                attempt(Random(seed), Path(folder))
            except ok.OffkilterError:
                print("refused")
            except (Exception, pl.exceptions.PanicException) as error:
                print("raised", ascii(error)[:200])
            else:
                print("used")


if __name__ == "__main__":
    main(*sys.argv[1:])
