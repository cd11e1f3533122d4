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
from offkilter.evaluation.simulated_pump import simulated_pump

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"


def keep(picture, name):
    """With 256 colours a picture takes a third of the bytes."""
    image = Image.open(picture).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(HERE / name, optimize=True)


def run(folder, *arguments):
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def top_of(report, last):
    """The page, down to the end of the element `last`."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 1400}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        box = page.locator(last).bounding_box()
        clip = {"x": 0, "y": 0, "width": 1080, "height": box["y"] + box["height"] + 15}
        return BytesIO(page.screenshot(clip=clip))


def follow_tutorial(folder):
    """Its first block makes the files."""
    text = (HERE.parent / "tutorial.md").read_text("utf-8")
    run(folder, "-c", text.split("```python")[1].split("```")[0])
    run(folder, "-m", "offkilter", "check", "good.xlsx", "today.xlsx", "--report", "parts.html")
    return folder / "parts.html"


def plots_of_a_log():
    good, later, _ = simulated_pump()
    model, components = ok.Auto().fit(good), ok.PCA(n_components=2).fit(good)
    figure, axes = plt.subplots(3, 2, figsize=(12, 9.5), layout="constrained")
    ok.plot.episodes(model, later, ax=axes[0, 0])
    ok.plot.episode(model, later, 1, ax=axes[0, 1])
    ok.plot.t2_chart(components, later, ax=axes[1, 0])
    ok.plot.q_chart(components, later, ax=axes[1, 1])
    ok.plot.mewma_chart(ok.MEWMA().fit(good), later, ax=axes[2, 0])
    ok.plot.sensitivity(model, ax=axes[2, 1])
    figure.savefig(picture := BytesIO())
    return picture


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
    run(folder, "-m", "offkilter", "demo", "--folder", ".")
    keep(top_of(folder / "report.html", ".episode:visible"), "report.png")
    keep(top_of(follow_tutorial(folder), "#suspects"), "records.png")
    keep(plots_of_a_log(), "logs.png")
    keep(everyday_plots(), "plots.png")
    for example in "iris", "breast_cancer":
        run(folder, EXAMPLES / f"{example}.py")
        keep(folder / f"{example}.png", f"{example}.png")
