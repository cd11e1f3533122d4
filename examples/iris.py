"""Hotelling and Mahalanobis-Taguchi on Fisher's irises: setosa is normal, versicolor is new.

python examples/iris.py    # writes iris.png
"""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from sklearn.datasets import load_iris

import offkilter as ok

iris = load_iris()
table = pl.DataFrame(iris.data, [name.removesuffix(" (cm)") for name in iris.feature_names])
setosa, versicolor = table[:50], table[50:100]
sepal = ["sepal length", "sepal width"]
figure, axes = plt.subplots(2, 3, figsize=(16, 9.5), layout="constrained")

length = ok.Hotelling(limit="f").fit(setosa.select("sepal length"))
print("Sepal length alone flags", length.check(versicolor)["flagged"].sum(), "of 50")
ok.plot.strip(length, versicolor, normal=setosa, ax=axes[0, 0]).set_title("Hotelling, one column")

pair = ok.Hotelling(limit="f").fit(setosa.select(sepal))
print("Length and width together flag", pair.check(versicolor)["flagged"].sum(), "of 50")
ok.plot.scatter(pair, versicolor, normal=setosa, ax=axes[0, 1]).set_title("Hotelling, two columns")
ok.plot.qq(pair, ax=axes[0, 2]).set_title("Is setosa normally distributed?")

# A column's SN ratio is positive where it alone sets the row apart from the unit space.
taguchi = ok.MahalanobisTaguchi(limit="customary").fit(setosa.select(sepal))
signs = np.where(taguchi.row_sn_ratio(versicolor).to_numpy() > 0, "+", "−")
groups = [f"length {first}, width {second}" for first, second in signs]
ok.plot.scatter(taguchi, versicolor, groups=groups, ax=axes[1, 0]).set_title(
    "Signs of the SN ratios"
)
ok.plot.sn_ratios(taguchi, versicolor, [*sepal, sepal], ax=axes[1, 1]).set_title("SN ratios")
print(taguchi.sn_ratio(versicolor))

selection = ok.MahalanobisTaguchi().fit(setosa).select_features(versicolor)
print("The orthogonal array keeps", ", ".join(selection.selected))
ok.plot.gains(selection, ax=axes[1, 2]).set_title("Which of the four columns matter")
figure.savefig("iris.png")
