"""Three models of categorical rows, compared on a labelled table of your own.

python examples/categorical.py table.csv --label anomaly    # writes categorical.png and .html
"""

import argparse

import matplotlib.pyplot as plt

import offkilter as ok

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("table", help="a CSV, Excel or Parquet file")
parser.add_argument("--label", default="anomaly", help="the column that marks abnormal rows")
parser.add_argument("--abnormal", help="the label of abnormal rows, if its spelling does not say")
arguments = parser.parse_args()

methods = {
    "Latent Gaussian": ok.LatentGaussian(),
    "Naive Bayes, multinomial": ok.NaiveBayes(model="multinomial"),
    "Naive Bayes, Dirichlet": ok.NaiveBayes(model="dcm"),
}
try:
    table = ok.read_table(arguments.table)
    comparison = ok.compare(table, arguments.label, methods, abnormal=arguments.abnormal)
    latent = ok.LatentGaussian(ignore=arguments.label).fit(table)
except ok.OffkilterError as error:
    parser.error(str(error))
print(comparison)
ok.report(comparison, path="categorical.html", title=arguments.table)

figure, (left, right) = plt.subplots(1, 2, figsize=(13, 6), layout="constrained")
ok.plot.roc(comparison, ax=left).set_title("Fitted on normal rows")
ok.plot.latent_map(latent, table, groups=arguments.label, ax=right)
right.set_title("All rows, fitted without their labels")
figure.savefig("categorical.png")
