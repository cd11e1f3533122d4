"""FastABOD finds the rows between and around two clusters, where one ellipse cannot.

python examples/two_clusters.py    # writes two_clusters.png
"""

import matplotlib.pyplot as plt
import numpy as np

import offkilter as ok

random = np.random.RandomState(42)
cluster, scattered = 0.3 * random.randn(100, 2), random.uniform(-4, 4, (20, 2))
X = np.vstack([cluster + 2, cluster - 2, scattered])
is_scattered = np.arange(len(X)) >= 200
origin = np.where(is_scattered, "scattered", "in a cluster")

# The islands in FastABOD's boundary lie around fitted rows, which vouch for new rows beside them.
# No rows are known to be normal, so each model flags the worst 9% of those it is fitted on.
models = {
    "FastABOD": ok.ABOD(n_neighbors=9, scale=False, contamination=0.09),
    "Hotelling": ok.Hotelling(contamination=0.09),
}
figure, axes = plt.subplots(1, 2, figsize=(13, 6), layout="constrained")
for (name, model), ax in zip(models.items(), axes, strict=True):
    flagged = model.fit_predict(X) == -1
    print(f"{name} flags {flagged.sum()} rows; {flagged[is_scattered].sum()} are scattered ones")
    ok.plot.scatter(model, groups=origin, ax=ax).set_title(name)
figure.savefig("two_clusters.png")
