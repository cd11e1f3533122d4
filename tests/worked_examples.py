"""Small tables with published results."""

import numpy as np
import polars as pl
from sklearn.datasets import load_iris

IRIS = load_iris().data
SETOSA, VERSICOLOR = IRIS[:50], IRIS[50:100]

# Tokyo, 1 to 18 January 2017, in degrees C (Japan Meteorological Agency).
_LOW = "2.0 3.8 3.5 3.6 3.7 1.5 0.1 1.6 3.8 3.5 3.9 0.7 1.4 -1.3 -2.3 -2.0 0.7 1.1"
_HIGH = "13.8 13.3 13.7 14.0 10.4 8.8 8.7 6.0 11.1 12.7 11.0 12.1 12.7 6.3 4.7 8.0 10.9 10.3"
TOKYO = pl.DataFrame({"low": np.array(_LOW.split(), float), "high": np.array(_HIGH.split(), float)})
