"""The fitted latent Gaussian model, on level codes.

The integral over a new row's position is a sum over anchors: points drawn from the training rows'
posteriors. The model is thus an even mixture, within whose components the columns are independent.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from offkilter.detectors.categorical import LevelModel
from offkilter.detectors.latent_gaussian.exclusive_pairs import exclusive_pairs, keep_apart
from offkilter.detectors.latent_gaussian.level_slots import LevelSlots
from offkilter.detectors.latent_gaussian.softmax import (
    mixture_conditionals,
    mixture_posterior,
    noisy_softmax,
)
from offkilter.detectors.latent_gaussian.variational import fit_posterior, one_hot
from offkilter.native.threads import slices, stop_if_cancelled
from offkilter.stats.level_counts import LevelCounts

_MOST_ROWS = 16_000
_ANCHORS = 1024
# With this many rows, the latent model and the independent one count equally.
_EVEN_ROWS = 64
_PSEUDO_COUNT = 2
_CELLS_AT_ONCE = 2**18


class LatentMixture(LevelModel, tag="latent-mixture"):
    levels: LevelSlots
    table: Annotated[NDArray[np.float32], "s n"]  # p(slot | anchor), slots x anchors
    anchors: Annotated[NDArray[np.float32], "k n"]  # dimensions x anchors
    bound: np.ndarray

    @classmethod
    def fit(
        cls,
        tally: LevelCounts,
        codes: np.ndarray,
        continuous: np.ndarray,
        n_latent: int,
        rng: np.random.Generator,
        growth: float = 1.0,
    ) -> LatentMixture:
        """`tally` counts every training row; `codes` may be a sample of them.

        `continuous` marks binned measurements. A fold acts as a table `growth` times its size.
        """
        levels = LevelSlots.fit(tally, codes, rng)
        slots = levels.slots(codes[rng.permutation(len(codes))[:_MOST_ROWS]])
        posterior = fit_posterior(slots, levels.starts, n_latent, rng)

        n_rows = len(slots)
        owners = np.arange(_ANCHORS - _ANCHORS % n_rows if n_rows < _ANCHORS else _ANCHORS) % n_rows
        means, log_sds = posterior.positions[:, :, owners]
        anchors = means + np.exp(log_sds) * rng.standard_normal(means.shape, dtype=np.float32)
        slopes, offsets = posterior.weights[0, :, :-1], posterior.weights[0, :, -1:]

        indicators = one_hot(slots, levels.starts[-1])
        doubt = 1 / (1 + (growth * n_rows / _EVEN_ROWS) ** 2)
        independent = np.log(indicators.sum(axis=0) + _PSEUDO_COUNT)[:, None]
        logits = (1 - doubt) * (slopes @ anchors + offsets) + doubt * independent
        table, no_noise = np.empty_like(logits), np.zeros_like(logits)
        noisy_softmax(logits, no_noise, no_noise, levels.starts, table)

        pairs = exclusive_pairs(indicators, levels.starts, continuous, growth)
        keep_apart(table, pairs, indicators[owners], levels.starts, growth * n_rows)
        return cls(levels, table, np.ascontiguousarray(anchors), posterior.bound)

    def score(self, codes: np.ndarray) -> np.ndarray:
        log_probability = self._posterior(codes, self.anchors[:0])[:, 0]
        return -log_probability - self.levels.log_shares(codes).sum(axis=1)

    def positions(self, codes: np.ndarray) -> np.ndarray:
        """The posterior mean of each row's latent coordinates."""
        return self._posterior(codes, self.anchors)[:, :-1]

    def surprisal(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels, slots = self.levels, self.levels.slots(codes)
        observed, likeliest = np.empty(codes.shape), np.empty(codes.shape)
        expected = np.empty(codes.shape, np.int32)
        # The unseen level has no name to give as the one expected.
        unseen = np.isin(levels.leaders, levels.level_starts[1:] - 1)
        leaders_share = np.where(unseen, -np.inf, levels.log_share[levels.leaders])
        for rows in slices(len(codes), 1 + 16 * _CELLS_AT_ONCE // len(self.table)):
            stop_if_cancelled()
            chances = np.empty((len(slots[rows]), len(self.table)), np.float32)
            mixture_conditionals(self.table, self._log_table, levels.starts, slots[rows], chances)
            logs = np.log(chances, dtype=float)
            observed[rows] = np.take_along_axis(logs, slots[rows], axis=1)
            logs += leaders_share
            for column, start in enumerate(levels.starts[:-1]):
                options = logs[:, start : levels.starts[column + 1]]
                likeliest[rows, column] = options.max(axis=1)
                expected[rows, column] = levels.leaders[start + options.argmax(axis=1)]
        excess = np.where(codes >= 0, likeliest - observed - levels.log_shares(codes), 0.0)
        return np.maximum(excess, 0.0), expected - levels.level_starts[:-1]

    def _posterior(self, codes: np.ndarray, features: np.ndarray) -> np.ndarray:
        slots, out = self.levels.slots(codes), np.empty((len(codes), len(features) + 1))
        for rows in slices(len(codes), 1 + _CELLS_AT_ONCE // codes.shape[1]):
            stop_if_cancelled()
            mixture_posterior(self._log_table, slots[rows], features, out[rows])
        return out

    @cached_property
    def _log_table(self) -> np.ndarray:
        return np.log(self.table)
