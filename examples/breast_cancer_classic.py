"""The classical settings on the breast-cancer pair: unscaled columns and each method's own limit.

They show why the defaults differ. The cubic SVM sees only rows near the origin, the forest's
s > 0.5 flags a quarter of the table, and a network with no bottleneck can copy any row.
The data are by Wolberg, Street and Mangasarian, as scikit-learn bundles them.

    python examples/breast_cancer_classic.py    # writes breast_cancer_classic.png
"""

import matplotlib.pyplot as plt
import polars as pl
from sklearn.datasets import load_breast_cancer

import offkilter as ok

data = load_breast_cancer()
table = pl.DataFrame(data.data[:, :2], list(data.feature_names[:2]))

boundary = {"nu": 0.1, "gamma": 1e-5, "scale": False, "limit": "boundary"}
network = {"activation": "sigmoid", "batch_size": 32, "noise": 0, "scale": False, "epochs": 20}
models = {
    # A first, linear layer of 500 would fold into the next one, so it is left out.
    "Autoencoder 2-100-500-2": ok.Autoencoder(hidden_layer_sizes=(100, 500), limit=45, **network),
    "One-class SVM, cubic kernel": ok.OneClassSVM(kernel="poly", **boundary),
    "SVDD, RBF kernel": ok.SVDD(**boundary),
    "Isolation forest, s > 0.5": ok.IsolationForest(max_samples=100, limit=0.5),
}
figure, axes = plt.subplots(2, 2, figsize=(11, 10), layout="constrained")
for (name, model), ax in zip(models.items(), axes.flat, strict=True):
    flagged = model.fit(table[:455]).predict(table) == -1
    print(f"{name}: {flagged.sum()} of {len(table)} rows flagged")
    ok.plot.scatter(model, table, ax=ax).set_title(name)
figure.savefig("breast_cancer_classic.png")
