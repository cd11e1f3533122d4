"""What must hold of a model that was read from a file.

Compiled loops trust the shapes and indices that they are given, so one that is wrong would end
the process. Each part is checked against the columns that reach it, from the schema inwards.
Types, shapes and indices come from its annotations, which `Stored` describes. Only what those
cannot say is written here by tag.
"""

from collections.abc import Callable
from dataclasses import fields
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.storage.field_types import annotations_of, axes_of, conforms
from offkilter.stored import Stored

_ACTIVATIONS = {"identity", "relu", "tanh", "sigmoid"}
_DEEPEST_TREE = 32  # nodes are numbered in 32 bits


class Columns(NamedTuple):
    """What the blocks that reach a part hold."""

    n_numbers: int = 0
    n_levels: tuple[int, ...] = ()


type Visit = Callable[[Any, Columns], Columns]


def validate(state: dict[str, Any]) -> None:
    """Raise ValueError, naming the part, unless the fitted attributes can be used together."""
    seen: dict[tuple[Stored, Columns], Columns] = {}

    def visit(part: Any, given: Columns) -> Columns:
        """The columns that the part hands on."""
        if isinstance(part, tuple):
            for item in part:
                visit(item, given)
        if not isinstance(part, Stored):
            return given
        if (part, given) not in seen:
            _check_arrays(part, given)
            handed_on = _check_links(part, given, visit)
            seen[part, given] = handed_on or given
        return seen[part, given]

    schema = state["fitted_"].schema
    visit(tuple(state.values()), Columns(schema.n_numbers, schema.n_levels))


def check_fields(part: Stored) -> None:
    for name, value in _fields(part).items():
        _require(conforms(value, _annotations(part)[name]), part, name)


def _annotations(part: Stored) -> dict[str, Any]:
    kind: type = type(part)
    return annotations_of(kind)


def _fields(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in fields(part)}


def _require(holds: Any, part: Stored, name: str) -> None:
    if not holds:
        raise ValueError(f"{name!r} of {part.tag!r} does not fit the rest")


def _check_arrays(part: Stored, given: Columns) -> None:
    n_levels = given.n_levels
    sizes = {"P": given.n_numbers, "C": len(n_levels), "L": sum(n_levels) + len(n_levels)}
    stops = {}
    for name, array in _fields(part).items():
        if array is None or (layout := axes_of(_annotations(part)[name])) is None:
            continue
        axes, _, stops[name] = layout.partition(" < ")
        _require(array.ndim == len(axes.split()), part, name)
        for axis, size in zip(axes.split(), array.shape, strict=True):
            expected = int(axis) if axis.isdigit() else sizes.setdefault(axis, size)
            _require(size == expected and (size or axis in "PCLjk"), part, name)
    for name, stop in stops.items():
        if stop:
            _check_indices(part, name, sizes[stop])


def _check_indices(part: Stored, name: str, stop: int) -> None:
    indices = getattr(part, name)
    _require(((indices >= 0) & (indices < stop)).all(), part, name)


def _check_links(part: Any, given: Columns, visit: Visit) -> Columns | None:
    """Visit the parts within. Most get the same columns, and most hand them on unchanged."""
    match part.tag:
        case "fitted-model":
            _require(given == (part.schema.n_numbers, part.schema.n_levels), part, "schema")
            visit(part.gaussian, visit(part.one_hot, given))
            visit(tuple(v for k, v in _fields(part).items() if k != "gaussian"), given)
        case "records":
            _check_records(part, given, visit)
        case "known-faults":
            width = given.n_numbers + sum(min(n, MAX_SLOTS) for n in given.n_levels) + 1
            _require(len(part.knots) == width and part.trees.values.shape[1] == 1, part, "knots")
            visit(part.trees, Columns(2 * width))
        case "log":
            _require(part.n_numbers == given.n_numbers and part.clock.step > 0, part, "n_numbers")
            visit(tuple(_fields(part).values()), given)
        case "smoothing":
            _require(0 < part.weight <= 1, part, "weight")
        case "log-streams":
            _require(
                len(part.logs) == len(part.means) == given.n_levels[part.category[0]] + 1,
                part,
                "logs",
            )
            visit(part.logs, given)
        case "log-charts":
            _require(len(part.weights) == 1 + 3 * len(part.columns), part, "weights")
            _require(all(cycle.period > 0 for cycle in part.cycles), part, "cycles")
            visit(part.cycles, Columns(len(part.columns)))
        case "pipeline":
            visit(part.model, visit(part.preprocessing, given))
        case "preprocessing":
            for step in part.steps:
                given = visit(step, given)
            return given
        case "one-hot":
            _require(given == (part.n_numbers, part.n_levels), part, "n_levels")
            return Columns(part.starts[-1])
        case "scaling":
            _require(part.width == given.n_numbers >= len(part.kept), part, "width")
            return given._replace(n_numbers=len(part.kept))
        case "bins":
            edges = np.isfinite(part.edges) | np.isposinf(part.edges)
            _require(edges.all(), part, "edges")
            return given._replace(n_levels=(*part.n_levels.tolist(), *given.n_levels))
        case "relations":
            expanded = visit(part.gaussian, visit(part.one_hot, given))
            _require(
                part.normals.shape[1] == expanded.n_numbers >= len(part.normals), part, "normals"
            )
            with np.errstate(all="ignore"):
                overlaps = part.normals @ part.normals.T
            _require(np.allclose(overlaps, np.eye(len(overlaps)), atol=1e-3), part, "normals")
        case "mahalanobis":
            _check_indices(part, "kept", visit(part.one_hot, given).n_numbers)
            visit(part.gaussian, Columns(len(part.kept)))
        case "level-distance":
            width = visit(part.preprocessing, given).n_numbers + len(part.often_blank)
            _require(part.n_levels == given.n_levels and len(part.mean) == width, part, "mean")
        case "avoidance":
            slots = visit(part.one_hot, given._replace(n_numbers=0)).n_numbers
            _require(len(part.shortfalls) == slots + 1, part, "shortfalls")
        case _:
            visit(tuple(_fields(part).values()), given)
            _check_values(part, given)
    return None


def _check_records(records: Any, given: Columns, visit: Visit) -> None:
    """Context and rules read the fields, which begin with the watched columns."""
    fields, context = records.fields, records.context
    _require(given == (fields.schema.n_numbers, fields.schema.n_levels), fields, "schema")
    n_columns = len(fields.schema.columns)
    for each in (*fields.dates, *fields.checks):
        _require(0 <= each.column < n_columns, each, "column")
    for check in fields.checks:
        n_levels = len(fields.schema.columns[check.column].levels or ())
        _require(
            check.known.shape == (n_levels * (check.column in fields.categories),), check, "known"
        )
        _require(((check.known >= -1) & (check.known < check.n_answers)).all(), check, "known")
        _require(0 <= getattr(check.check, "leniency", 0) <= 3, check, "check")
    wide = Columns(len(fields.numbers), fields.n_levels)
    visit(records.rules, wide)
    if context is None:
        return
    _check_arrays(context, wide)
    _require(len(context.effects) == len(context.columns), context, "effects")
    _check_indices(context, "columns", given.n_numbers)
    visit(context.effects, wide)
    if (regression := context.regression) is not None:
        width, n_outputs = regression.features.scales.shape[1], len(context.columns)
        _check_arrays(regression, wide)
        visit(regression.features, wide)
        _require(regression.weights.shape == (width, n_outputs), regression, "weights")
        for trees in (regression.trees, regression.error_trees):
            visit(trees, Columns(width + n_outputs))
            _require(trees.values.shape[1] == n_outputs, trees, "values")


def _check_values(part: Any, given: Columns) -> None:
    width, level_starts = given.n_numbers, np.cumsum([0, *(n + 1 for n in given.n_levels)])
    if (points := getattr(part, "points", None)) is not None:
        _require(width and np.isfinite(points).all(), part, "points")
    match part.tag:
        case "support":
            _require(part.n_levels == given.n_levels, part, "n_levels")
        case "rarity":
            _require(np.array_equal(part.starts, level_starts), part, "starts")
        case "level-counts":
            _require(np.array_equal(part.n_levels, given.n_levels), part, "n_levels")
        case "level-slots":
            _require(np.array_equal(part.level_starts, level_starts), part, "level_starts")
            _require(part.starts[0] == 0 and (np.diff(part.starts) > 0).all(), part, "starts")
            _check_indices(part, "slot", part.starts[-1])
            _require(len(np.unique(part.slot)) == part.starts[-1], part, "slot")
        case "latent-mixture":
            _require(len(part.table) == part.levels.starts[-1], part, "table")
        case "normal-scores" | "tails":
            _require(len(part.knots) <= width, part, "knots")
        case "conditional":
            _require(part.weights.shape[1] <= width, part, "weights")
        case "ensemble":
            _require(part.held_out.shape[1:] == (len(part.panel.members),), part, "held_out")
            _require(0 <= part.stray_share * (n := len(part.held_out)) < n - 1, part, "stray_share")
        case "nearest-rows":
            _require(0 < part.n_neighbors <= len(part.points), part, "n_neighbors")
            _require(part.method in ("largest", "mean", "median"), part, "method")
        case "angles":
            _require(part.n_neighbors is None or part.n_neighbors > 1, part, "n_neighbors")
        case "learner":
            sizes = part.sizes
            _require(len(sizes) == len(part.activations) + 2, part, "activations")
            _require(set(part.activations) <= _ACTIVATIONS, part, "activations")
            _require(min(sizes) > 0 and sizes[0] == sizes[-1] == width, part, "sizes")
            n_weights = sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
            _require(part.state.shape[1] == n_weights, part, "state")
        case "regression-trees":
            nodes = np.arange(len(part.left))
            is_leaf = part.left == nodes
            _require((is_leaf | (np.minimum(part.left, part.right) > nodes)).all(), part, "left")
            _require((part.right[is_leaf] < len(part.values)).all(), part, "right")
        case "context-features":
            own = [given.n_levels[at] for at in part.categories if 0 <= at < len(given.n_levels)]
            _require(
                len(own) == len(part.categories) and tuple(own) == part.n_levels, part, "categories"
            )
            _require(part.scales.shape[1] == part.one_hot.starts[-1], part, "scales")
        case "level-effects":
            _require(len(part.centres) == given.n_levels[part.category[0]] + 2, part, "centres")
        case "within-levels-line":
            _require(len(part.slopes) == part.features.scales.shape[1], part, "slopes")
        case "column":
            _require(not (part.period and part.levels), part, "period")
        case "dependency":
            sizes = [given.n_levels[at] + 2 for at in part.fields]
            _require([len(part.usual), len(part.is_usual)] == sizes, part, "usual")
            _require((part.usual < sizes[1] - 2).all(), part, "usual")
        case "calendar":
            _require(len(part.counts) == given.n_levels[part.field[0]] + 2, part, "counts")
        case "rules":
            _require(len(part.rules) == len(part.surprisals), part, "rules")
        case "trees":
            _check_trees(part)


def _check_trees(trees: Any) -> None:
    """The nodes must be whole trees, numbered depth first, or a sweep would overrun its stack."""
    left, n_nodes = trees.left.astype(np.int64), len(trees.left)
    is_split = left != np.arange(n_nodes)
    _require(0 < trees.depth <= _DEEPEST_TREE, trees, "depth")
    _require((left + is_split < n_nodes).all(), trees, "left")
    _require(np.isfinite(trees.threshold[is_split]).all(), trees, "threshold")
    _require(np.isposinf(trees.threshold[~is_split]).all(), trees, "threshold")

    levels, nodes = [], trees.roots
    for _ in range(trees.depth):
        levels.append(nodes[is_split[nodes]])
        nodes = np.append(left[levels[-1]], left[levels[-1]] + 1)
        _require(len(nodes) <= n_nodes, trees, "left")
    _require(not is_split[nodes].any(), trees, "depth")

    n_below = np.zeros(n_nodes, np.int64)
    for splits in reversed(levels):
        n_below[splits] = 2 + n_below[left[splits]] + n_below[left[splits] + 1]
    ends = np.cumsum(1 + n_below[trees.roots])
    _require(np.array_equal(ends, [*trees.roots[1:], n_nodes]), trees, "roots")
    first_child = np.zeros(n_nodes, np.int64)
    first_child[trees.roots] = ends - n_below[trees.roots]
    for splits in levels:
        children = left[splits]
        _require(np.array_equal(children, first_child[splits]), trees, "left")
        first_child[children] = children + 2
        first_child[children + 1] = children + 2 + n_below[children]
