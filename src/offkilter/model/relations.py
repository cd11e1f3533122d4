"""Exact linear relations among columns, which distances cannot see being broken."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.linalg import qr, solve

from offkilter.arrays import Floats, Mask
from offkilter.native.matrices import all_finite
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.rows import Block

# In standard deviations. Well above the rounding of float32 or of a spreadsheet's 15 digits.
_TOLERANCE = 1e-4


class Relations(Stored, tag="relations"):
    one_hot: OneHot
    gaussian: Gaussian
    # Orthonormal rows, each giving 0 on a standardised normal row
    normals: Annotated[Floats, "m n"]

    @classmethod
    def find(cls, gaussian: Gaussian, one_hot: OneHot, among_levels: bool) -> Relations | None:
        width = len(gaussian.mean)
        if width - gaussian.rank <= len(one_hot.n_levels):
            return None
        normals = gaussian.axes[~gaussian.spanned]
        # Not news: that constants are constant, and that each category's slots sum to 1.
        constant = ~gaussian.moves
        is_slot = np.arange(width) >= one_hot.n_numbers
        known = np.eye(width)[constant | (is_slot & (not among_levels))]
        if among_levels:
            groups = one_hot.owners == np.unique(one_hot.owners[is_slot & ~constant])[:, None]
            sums = groups * ~constant * gaussian.scale
            known = np.vstack([known, sums / np.linalg.norm(sums, axis=1, keepdims=True)])
        overlap = normals @ known.T
        strengths, turn = np.linalg.eigh(overlap @ overlap.T)
        normals = turn[:, strengths < 1e-10].T @ normals
        return cls(one_hot, gaussian, normals) if len(normals) else None

    def residuals(self, block: Block) -> Floats:
        """Rows x relations, in standard deviations; 0 in rows that keep every relation."""
        x = self.one_hot.expand(block)
        z = self.gaussian.standardised(x if all_finite(x) else self.gaussian.filled(x)[0])
        residuals = z @ self.normals.T
        noise = _TOLERANCE**2 * (1 + np.einsum("ij,ij->i", z, z) / z.shape[1])
        return residuals * (np.einsum("ij,ij->i", residuals, residuals) > noise)[:, None]

    def breakers(self, x: Floats) -> Mask:
        """Training rows that alone span a direction: held out, each would break a relation."""
        x = x if all_finite(x) else self.gaussian.filled(x)[0]
        distances = replace(self.gaussian, shrinkage=0.0).distances(x)
        return distances > (self.gaussian.n - 1) * (1 - 1e-6)

    @cached_property
    def simplest(self) -> Floats:
        """The same relations, each solved for one column: the latest that the pivoting allows,
        since a total tends to follow its parts."""
        lateness = 1 + 1e-3 * np.linspace(0, 1, self.normals.shape[1])
        pivots = qr(self.normals * lateness, mode="r", pivoting=True)[1][: len(self.normals)]
        return solve(self.normals[:, pivots], self.normals)
