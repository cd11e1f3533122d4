"""Annotations for results that come back in the caller's frame type.

Write `def method[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F`. A frame binds `F` to its
own type. Any other table leaves it at the default.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from narwhals.typing import IntoDataFrame

type Frame = IntoDataFrame
type TableLike[F] = F | np.ndarray | Mapping[str, Any] | Sequence[Any] | pl.LazyFrame | pl.Series
