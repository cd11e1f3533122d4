"""Compiled loops for the angle-based outlier factor (ABOF).

A row b at distance r > 0 from the query p has the weight w = 1 / r and the arm u = (b - p) / r^2.
ABOF is the variance of u_b . u_c over pairs of rows, weighted by w_b w_c.
"""

import numpy as np

from offkilter.native.compiling import summing_kernel


@summing_kernel
def moment_terms(
    columns: np.ndarray, queries: np.ndarray, arms: np.ndarray, first: np.ndarray, sums: np.ndarray
) -> None:
    """Per query: put sqrt(w) u in `arms`, add w u to `first`, and add w, w^2, w^4, w^6 to `sums`.

    `columns` and each query's `arms` are columns x rows, so that every loop runs along rows.
    """
    n_columns, n_rows = columns.shape
    stretch, root = np.empty(n_rows), np.empty(n_rows)
    for q in range(len(queries)):
        for b in range(n_rows):
            stretch[b] = 0.0
        for k in range(n_columns):
            at = queries[q, k]
            for b in range(n_rows):
                stretch[b] += (columns[k, b] - at) ** 2
        w1 = w2 = w4 = w6 = 0.0
        for b in range(n_rows):
            square = 1.0 / stretch[b] if stretch[b] > 0.0 else 0.0
            w = np.sqrt(square)
            root[b] = np.sqrt(w)
            stretch[b] = square * root[b]
            w1 += w
            w2 += square
            w4 += square * square
            w6 += square * square * square
        for k, value in enumerate((w1, w2, w4, w6)):
            sums[q, k] += value
        for k in range(n_columns):
            at, total = queries[q, k], 0.0
            for b in range(n_rows):
                arm = arms[q, k, b] = (columns[k, b] - at) * stretch[b]
                total += arm * root[b]
            first[q, k] += total


@summing_kernel
def _by_pairs(u: np.ndarray, w: np.ndarray, values: np.ndarray) -> float:
    """The variance in two passes over the pairs: O(rows^2 columns)."""
    weight = total = 0.0
    for b in range(len(w)):
        for c in range(b):
            value = 0.0
            for k in range(u.shape[1]):
                value += u[b, k] * u[c, k]
            values[b, c] = value
            weight += w[b] * w[c]
            total += w[b] * w[c] * value
    mean, squares = total / weight, 0.0
    for b in range(len(w)):
        for c in range(b):
            squares += w[b] * w[c] * (values[b, c] - mean) ** 2
    return squares / weight


@summing_kernel
def _by_updates(u: np.ndarray, w: np.ndarray, scatter: np.ndarray) -> float:
    """The variance in one pass over the rows that never subtracts from it: O(rows columns^2).

    Each row adds its pairs with all earlier rows, known by their weighted centre and scatter.
    """
    n_columns = u.shape[1]
    centre, step = np.zeros(n_columns), np.zeros(n_columns)
    for k in range(n_columns):
        for j in range(n_columns):
            scatter[k, j] = 0.0
    row_weight = pair_weight = mean = squares = 0.0
    for b in range(len(w)):
        share = w[b] / (row_weight + w[b])
        value = within = 0.0
        for k in range(n_columns):
            value += u[b, k] * centre[k]
            step[k] = u[b, k] - centre[k]
        for k in range(n_columns):
            line, gain = 0.0, step[k] * share * row_weight
            for j in range(n_columns):
                line += scatter[k, j] * u[b, j]
                scatter[k, j] += gain * step[j]
            within += line * u[b, k]
        for k in range(n_columns):
            centre[k] += step[k] * share
        if b > 0:
            added, error = w[b] * row_weight, value - mean
            part = added / (pair_weight + added)
            squares += w[b] * within + error * error * pair_weight * part
            mean += error * part
            pair_weight += added
        row_weight += w[b]
    return squares / pair_weight


@summing_kernel
def stable_variances(
    points: np.ndarray,
    queries: np.ndarray,
    chosen: np.ndarray,
    by_pairs: bool,
    variances: np.ndarray,
    units: np.ndarray,
) -> None:
    """Fill in each query's ABOF, which is variances / units^4.

    `chosen` lists the rows for each query, or in one line for all; -1 is no row. The unit of
    length is the geometric mean of the two least distances, so that no value exceeds 1.
    """
    n_chosen, n_columns = chosen.shape[1], points.shape[1]
    u, w = np.empty((n_chosen, n_columns)), np.empty(n_chosen)
    side = n_chosen if by_pairs else n_columns
    room = np.empty((side, side))
    for q in range(len(queries)):
        n, least, second = 0, np.inf, np.inf
        for b in chosen[q % len(chosen)]:
            square = 0.0
            for k in range(n_columns):
                u[n, k] = points[b, k] - queries[q, k]
                square += u[n, k] * u[n, k]
            if b >= 0 and square > 0.0:
                w[n] = distance = np.sqrt(square)
                least, second = min(least, distance), min(second, max(least, distance))
                n += 1
        unit = units[q] = np.sqrt(least * second)
        for b in range(n):
            weight = unit / w[b]
            stretch = weight / w[b]
            w[b] = weight
            for k in range(n_columns):
                u[b, k] *= stretch
        variances[q] = _by_pairs(u, w[:n], room) if by_pairs else _by_updates(u, w[:n], room)
