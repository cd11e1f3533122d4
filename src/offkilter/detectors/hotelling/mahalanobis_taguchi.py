"""The Mahalanobis-Taguchi method."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.detectors.hotelling.detector import Hotelling
from offkilter.detectors.hotelling.mahalanobis import MahalanobisScorer
from offkilter.detectors.hotelling.signal_to_noise import (
    FeatureSelection,
    group_sn,
    row_sn,
    select_strongest_first,
)
from offkilter.errors import OffkilterError
from offkilter.stats.gaussian import Gaussian
from offkilter.stats.moments import Moments
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import FrameStyle, as_cells
from offkilter.tables.schema import Selection, select

_CUSTOMARY_LIMIT = 4.0


class MahalanobisTaguchi(Hotelling):
    """Hotelling's distance over the number of variables, so that it averages 1 in the unit space
    (the training rows), with signal-to-noise ratios that say which variables matter.

    Taguchi and Jugulum (2002).

    Parameters
    ----------
    limit : as for `Hotelling`; also "max", the unit space's largest distance, and "customary",
        which is 4. `contamination` gives a quantile of the unit space.

    Example
    -------
    >>> ok.MahalanobisTaguchi(limit="customary").fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    _limit_names: ClassVar[tuple[str, ...]] = (*Hotelling._limit_names, "max", "customary")

    def sn_ratio[F: Frame = pl.DataFrame](
        self, X: TableLike[F], subsets: Iterable[Selection] | None = None
    ) -> F:
        """The larger-is-better SN ratio, in dB, of a group of abnormal rows.

        A table with `column`, `sn` and `median`, for each column or each of `subsets`. The most
        normal row rules `sn`, so read it beside the median row's.

        Parameters
        ----------
        X : the abnormal rows.
        subsets : sets of columns, by name or position; by default, each column alone.

        Example
        -------
        >>> model = ok.MahalanobisTaguchi().fit(good)
        >>> model.sn_ratio(today[1:]).top_k(1, by="sn")["column"].item()
        'width'
        """
        distances = self._subset_distances(X, subsets)
        table = {
            "column": np.array(list(distances)),
            "sn": np.array([group_sn(each) for each in distances.values()]),
            "median": np.array([np.nanmedian(row_sn(each)) for each in distances.values()]),
        }
        return FrameStyle.of(X).unindexed().frame(table)

    def row_sn_ratio[F: Frame = pl.DataFrame](
        self, X: TableLike[F], subsets: Iterable[Selection] | None = None
    ) -> F:
        """A table of each row's SN ratio, in dB, for each column or each of `subsets`.

        Parameters
        ----------
        X : the abnormal rows.
        subsets : sets of columns, by name or position; by default, each column alone.

        Example
        -------
        >>> model = ok.MahalanobisTaguchi().fit(good)
        >>> (model.row_sn_ratio(today)["width"] > 10).to_list()
        [False, True]
        """
        distances = self._subset_distances(X, subsets)
        return FrameStyle.of(X).frame({name: row_sn(each) for name, each in distances.items()})

    def select_features(self, abnormal: Any) -> FeatureSelection:
        """Find the columns that set known abnormal rows apart, by a two-level orthogonal array.

        The result does not depend on the order of the columns.

        Parameters
        ----------
        abnormal : a table of rows that are known to be abnormal.

        Example
        -------
        >>> ok.MahalanobisTaguchi().fit(good).select_features(today[1:]).selected
        ['width']
        """
        x, traits = self._matrix(abnormal), self._traits()
        return select_strongest_first(traits, lambda subset: self._distances(x, subset))

    def _divisor(self, scorer: MahalanobisScorer) -> float:
        return float(scorer.gaussian.rank)

    def _named_threshold(self, name: str) -> float | None:
        if name != "max":
            return _CUSTOMARY_LIMIT if name == "customary" else None
        table = self._fitted_table()
        largest = self.fitted_.statistics(table.usable_rows, self.n_jobs)
        strays = [row for row, _ in table.stray_cells]
        in_unit_space = ~np.isin(table.usable_rows.positions(np.arange(len(largest))), strays)
        return float(largest[in_unit_space].max() * (1 + 1e-12))

    def _variables(self) -> dict[str, np.ndarray]:
        """Each column that varies, in table order, with its places in the scorer's matrix."""
        schema, owners = self._fitted().schema, self._scorer.one_hot.owners[self._scorer.kept]
        in_order = sorted(set(owners), key=lambda at: schema.order[at])
        return {schema.watched[at].name: np.flatnonzero(owners == at) for at in in_order}

    def _traits(self) -> dict[str, Floats]:
        """Figures of each variable in the unit space that do not depend on where it stands."""
        gaussian = self._scorer.gaussian
        sd = np.sqrt(gaussian.covariance.diagonal())
        kinship = ((gaussian.covariance / np.outer(sd, sd)) ** 2).sum(axis=1)
        figures = np.column_stack([kinship, sd, gaussian.mean])
        return {name: figures[at].ravel() for name, at in self._variables().items()}

    def _matrix(self, X: Any) -> Floats:
        rows = self._encode(as_cells(X))
        if not len(rows):
            raise OffkilterError("The table has no rows. Pass one or more abnormal rows.")
        return self._scorer.matrix(rows.block())

    def _subset_distances(self, X: Any, subsets: Iterable[Selection] | None) -> dict[str, Floats]:
        x, names = self._matrix(X), list(self._variables())
        chosen = (
            [[name] for name in names]
            if subsets is None
            else [[names[at] for at in select(each, names, "subsets")] for each in subsets]
        )
        return {" + ".join(subset): self._distances(x, subset) for subset in chosen}

    def _distances(self, x: Floats, subset: list[str]) -> Floats:
        """Over the subset's own covariance, per dimension. NaN where all its cells are blank."""
        whole, variables = self._scorer.gaussian, self._variables()
        at = np.concatenate([variables[name] for name in subset])
        scatter = whole.n * whole.covariance[np.ix_(at, at)]
        gaussian = Gaussian.of(Moments(whole.n, whole.mean[at], scatter))
        distances, lost = gaussian.marginal(np.take(x, at, axis=1))
        left = gaussian.rank - (0 if lost is None else lost)
        return np.where(left > 0, distances / np.maximum(left, 1), np.nan)
