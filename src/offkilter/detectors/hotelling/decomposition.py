"""The Mason-Tracy-Young terms of Hotelling's statistic."""

import numpy as np
from scipy import special

from offkilter.arrays import Floats
from offkilter.detectors.hotelling.mahalanobis import MahalanobisScorer
from offkilter.errors import OffkilterError
from offkilter.tables.rows import Block


def myt_terms(
    scorer: MahalanobisScorer, block: Block, names: list[str], fitted: bool
) -> dict[str, np.ndarray]:
    """One entry for each row and number column. A blank cell's terms are NaN."""
    gaussian, x = scorer.gaussian, scorer.matrix(block)
    if gaussian.wide:
        raise OffkilterError(
            "The terms' distributions need more rows than columns. Use explain instead."
        )
    n_numbers = int((scorer.kept < scorer.one_hot.n_numbers).sum())
    alone, given_rest, spread = (part[:, :n_numbers] for part in gaussian.departures(x))
    values, (whole, lost) = x[:, :n_numbers], gaussian.marginal(x)
    blank = np.where(np.isnan(values), np.nan, 0)
    n_others = (gaussian.rank - 1 - (np.zeros(len(x)) if lost is None else lost))[:, None]

    def p_values(term: Floats, others: Floats | float, n_given: Floats | float) -> Floats:
        n = gaussian.n
        if scorer.error_dof is None:
            return special.chdtrc(1, term)
        if fitted:
            share = np.clip(term / (n - 1 - others), 0, 1)
            return special.betaincc(0.5, (n - n_given - 2) / 2, share)
        spare = scorer.error_dof - n_given
        return special.fdtrc(
            1, spare, term * spare / (scorer.inflation * scorer.error_dof + others)
        )

    alone_term, conditional = alone**2 + blank, given_rest**2 + blank
    terms = {
        "value": values,
        "alone": alone_term,
        "alone_p_value": p_values(alone_term, 0.0, 0.0),
        "conditional": conditional,
        "conditional_p_value": p_values(conditional, whole[:, None] - conditional, n_others),
        "expected": gaussian.filled(x)[0][:, :n_numbers] - given_rest * spread,
        "expected_sd": spread + blank,
    }
    return {
        "row": np.repeat(np.arange(len(x)), n_numbers),
        "column": np.tile([names[j] for j in scorer.kept[:n_numbers]], len(x)),
        **{name: term.reshape(-1) for name, term in terms.items()},
    }
