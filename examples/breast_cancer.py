"""The boundaries that four methods draw around the same two columns.

The data are the Wisconsin breast-cancer measurements (Wolberg, Street and Mangasarian) that
scikit-learn bundles. The diagnoses are not used.

    python examples/breast_cancer.py    # writes breast_cancer.png
"""

import matplotlib.pyplot as plt
import polars as pl
from sklearn.datasets import load_breast_cancer

import offkilter as ok

data = load_breast_cancer()
table = pl.DataFrame(data.data[:, :2], list(data.feature_names[:2]))
training = table[:455]

# Each limit is set to the same 10%, so that the shapes can be compared.
network = ok.Autoencoder(alpha=0.1, hidden_layer_sizes=(32, 1, 32), activation="tanh", noise=0)
models = {
    "Autoencoder, through one unit": network,
    "One-class SVM, RBF kernel": ok.OneClassSVM(alpha=0.1, nu=0.1),
    "SVDD, linear kernel": ok.SVDD(alpha=0.1, nu=0.1, kernel="linear"),
    "Isolation forest": ok.IsolationForest(alpha=0.1, max_samples=100),
}
figure, axes = plt.subplot_mosaic("ABE;CDF", figsize=(16, 10), layout="constrained")
for (name, model), panel in zip(models.items(), "ABCD", strict=True):
    flagged = model.fit(training).predict(table) == -1
    print(f"{name}: {flagged.sum()} of {len(table)} rows flagged")
    ok.plot.scatter(model, table, ax=axes[panel]).set_title(name)
ok.plot.loss(network, ax=axes["E"]).set_title("The autoencoder's training")
ok.plot.score_distribution(network, table[455:], ax=axes["F"]).set_title("The autoencoder's scores")
figure.savefig("breast_cancer.png")
