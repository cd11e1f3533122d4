"""What a caller's type checker sees. It is never run: `make lint` has mypy check it."""

from typing import Any, assert_type

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

import offkilter as ok

type Both = tuple[pd.DataFrame, pl.DataFrame]


def a_frame_gives_its_own_type(
    pandas: pd.DataFrame, polars: pl.DataFrame, dask: dd.DataFrame
) -> None:
    assert_type(ok.Auto().fit(polars).check(pandas), pd.DataFrame)
    assert_type(ok.Auto().fit(pandas).check(polars, fdr=0.1), pl.DataFrame)
    assert_type(ok.Auto().check(dask), dd.DataFrame)


def any_other_table_gives_polars(array: np.ndarray, lazy: pl.LazyFrame) -> None:
    assert_type(ok.Auto().check(array), pl.DataFrame)
    assert_type(ok.Auto().check(lazy), pl.DataFrame)
    assert_type(ok.Auto().check([[1.0, 2.0]]), pl.DataFrame)
    assert_type(ok.Auto().check([{"mass": 1.0}]), pl.DataFrame)
    assert_type(ok.Auto().check({"mass": [1.0]}), pl.DataFrame)


def the_type_of_the_fitted_rows_is_unknown() -> None:
    assert_type(ok.Auto().check(), Any)
    assert_type(ok.Hotelling().decompose(), Any)


def every_table_is_typed(frame: pd.DataFrame, array: np.ndarray) -> None:
    mt, pca, latent = ok.MahalanobisTaguchi(), ok.PCA(), ok.LatentGaussian()
    assert_type((ok.scan(frame), ok.scan(array)), Both)
    assert_type((mt.explain(frame), mt.explain(array)), Both)
    assert_type((mt.expected(frame), mt.expected(array)), Both)
    assert_type((mt.decompose(frame), mt.decompose(array)), Both)
    assert_type((mt.sn_ratio(frame), mt.sn_ratio(array)), Both)
    assert_type((mt.row_sn_ratio(frame), mt.row_sn_ratio(array)), Both)
    assert_type((pca.statistics(frame), pca.statistics(array)), Both)
    assert_type((pca.contributions(frame), pca.contributions(array)), Both)
    assert_type((latent.latent(frame), latent.latent(array)), Both)
    assert_type((mt.drift(frame), mt.drift(array)), Both)
    assert_type((mt.episodes(frame), mt.episodes(array)), Both)
    assert_type((mt.cells(frame), mt.cells(array)), Both)
    assert_type((mt.monitor().check(frame), mt.monitor().check(array)), Both)
