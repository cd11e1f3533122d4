"""Draw the manual's pictures again. It needs playwright, and Chromium on PATH.

python docs/images/draw.py
"""

import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import offkilter as ok

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"


def keep(picture, name):
    """With 256 colours a picture takes a third of the bytes."""
    image = Image.open(picture).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(HERE / name, optimize=True)


def run(folder, *arguments):
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def top_of_report(folder):
    run(folder, "-m", "offkilter", "demo", "--folder", ".")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 1400}, device_scale_factor=1.5)
        page.goto((folder / "report.html").as_uri())
        rows = page.locator(".rows > tbody")
        rows.first.get_by_role("button").click()
        page.mouse.move(0, 0)
        last = rows.nth(2).bounding_box()
        clip = {"x": 0, "y": 0, "width": 1080, "height": last["y"] + last["height"]}
        return BytesIO(page.screenshot(clip=clip))


def furnace(n_rows, rng):
    heat, noise = rng.normal(size=n_rows), rng.normal(size=(4, n_rows))
    return pl.DataFrame(
        {
            "temperature": 850 + 4 * heat + noise[0],
            "pressure": 101 + heat + 0.3 * noise[1],
            "flow": 12 + 0.5 * noise[2],
            "speed": 1200 + 15 * noise[3],
        }
    )


def everyday_plots():
    rng = np.random.default_rng(0)
    good, today = furnace(1000, rng), furnace(300, rng)
    today = today.with_columns(today["pressure"] - np.clip(np.arange(300) - 230, 0, None) / 20)
    today[80, "flow"] = 120.0
    model = ok.Hotelling().fit(good)
    figure, axes = plt.subplot_mosaic("AA;BC", figsize=(11, 7), layout="constrained")
    ok.plot.control_chart(model, today, ax=axes["A"])
    ok.plot.score_distribution(model, today, ax=axes["B"])
    ok.plot.blame(model, today, 290, ax=axes["C"])
    figure.savefig(picture := BytesIO())
    return picture


with TemporaryDirectory() as name:
    folder = Path(name)
    keep(top_of_report(folder), "report.png")
    keep(everyday_plots(), "plots.png")
    for example in "iris", "breast_cancer":
        run(folder, EXAMPLES / f"{example}.py")
        keep(folder / f"{example}.png", f"{example}.png")
