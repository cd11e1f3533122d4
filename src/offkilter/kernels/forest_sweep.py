"""Path lengths of many rows at once, equal to those of `forest.walk`.

No row walks a tree. Every split is evaluated for a whole block of rows, from the leaves up, as one
vector operation on bytes: where the row exceeds the threshold take the right child's path length,
and elsewhere the left child's.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types

from offkilter.kernels.byte_ranks import BLOCK, RankIndex, byte_ranks, index_thresholds
from offkilter.kernels.compiling import kernel
from offkilter.kernels.forest import Trees
from offkilter.kernels.vectors import aligned

# Few enough for the processor to learn their branches; 400 at once were 1.7 times slower.
_TREES_AT_ONCE = 34
_TWO_LEAVES, _LEFT_LEAF, _RIGHT_LEAF, _NO_LEAF = range(4)
_SPLIT = np.dtype(
    [("page", "u4"), ("limit", "i1"), ("kind", "u1"), ("left", "i1"), ("right", "i1")], align=True
)


class Plan(NamedTuple):
    """Trees laid out for `sweep`."""

    ranks: RankIndex
    splits: np.ndarray  # children before parents, right subtrees before left ones
    tree_edges: np.ndarray  # where each tree's splits start, and where the last one's end
    unsplit_length: int  # the total of the trees that are a single leaf
    depth: int


def beats_walking(trees: Trees, x: np.ndarray) -> bool:
    """False for a few rows, huge trees or very wide rows. Costs are measured nanoseconds a row."""
    if len(x) < BLOCK:
        return False
    n_splits = len(trees.left) / 2
    return n_splits / 40 + 3 * x.shape[1] < 2 * len(trees.roots) * trees.depth


def plan_sweep(trees: Trees) -> Plan:
    is_split = trees.left != np.arange(len(trees.left))
    nodes, parent = np.flatnonzero(is_split), np.full(len(is_split), -1)
    parent[trees.left[nodes]] = nodes
    nodes = parent[parent >= 0][::-1]  # in falling order of their left children
    left = trees.left[nodes]
    splits = np.empty(len(nodes), _SPLIT)
    ranks, splits["page"], splits["limit"] = index_thresholds(
        trees.column[nodes], trees.threshold[nodes]
    )
    splits["kind"] = 2 * is_split[left] + is_split[left + 1]
    splits["left"], splits["right"] = trees.length[left], trees.length[left + 1]
    tree_edges = np.append(0, 1 + np.flatnonzero(np.isin(nodes, trees.roots, kind="table")))
    return Plan(ranks, splits, tree_edges, int(trees.length[trees.roots].sum()), trees.depth)


def sweep(plan: Plan, x: np.ndarray) -> np.ndarray:
    """Each row's path length summed over the trees, in the trees' units."""
    blocks = byte_ranks(plan.ranks, x)
    totals = np.full((len(blocks), BLOCK), plan.unsplit_length, np.uint32)
    stack = aligned((plan.depth, BLOCK), np.int8)
    for first in range(0, len(plan.tree_edges) - 1, _TREES_AT_ONCE):
        edges = plan.tree_edges[first : first + _TREES_AT_ONCE + 1]
        _add_trees(blocks, plan.splits, edges, stack, totals)
    return totals.ravel()[: len(x)].astype(np.float64)


@kernel
def _add_trees(
    blocks: np.ndarray,
    splits: np.ndarray,
    tree_edges: np.ndarray,
    stack: np.ndarray,
    totals: np.ndarray,
) -> None:
    for block in range(len(blocks)):
        pages, sums = blocks[block], totals[block]
        for tree in range(len(tree_edges) - 1):
            # The latest subtree's lengths stay in registers; earlier ones wait on the stack.
            lengths, n_waiting = _repeat(0), 0
            for index in range(np.uint64(tree_edges[tree]), np.uint64(tree_edges[tree + 1])):
                split = splits[index]
                page, limit = split.page, _repeat(split.limit)
                if split.kind == _TWO_LEAVES:
                    _store(stack, n_waiting, lengths)
                    n_waiting += 1
                    left, right = _repeat(split.left), _repeat(split.right)
                    lengths = _choose(_load(pages, page), limit, left, right)
                elif split.kind == _NO_LEAF:
                    n_waiting -= 1
                    lengths = _choose(_load(pages, page), limit, lengths, _load(stack, n_waiting))
                elif split.kind == _LEFT_LEAF:
                    lengths = _choose(_load(pages, page), limit, _repeat(split.left), lengths)
                else:
                    lengths = _choose(_load(pages, page), limit, lengths, _repeat(split.right))
            _store(stack, 0, lengths)
            for row in range(BLOCK):
                sums[row] += np.uint8(stack[0, row])


class _Bytes(types.Type):
    """A block of bytes as one value, which LLVM maps to any processor's vector registers."""


_bytes = _Bytes("offkilter_bytes")
_VECTOR = ir.VectorType(ir.IntType(8), BLOCK)
extending.register_model(_Bytes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)
# numba's annotation would have callers pass the first argument, which numba itself supplies.
_intrinsic: Any = extending.intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@_intrinsic
def _load(typing: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return _bytes(array, types.intp), emit


@_intrinsic
def _store(typing: Any, array: Any, row: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, _bytes), emit


@_intrinsic
def _repeat(typing: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lane = ir.IntType(32)
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], lane(0))
        return builder.shuffle_vector(first, first, ir.VectorType(lane, BLOCK)(None))

    return _bytes(types.int8), emit


@_intrinsic
def _choose(typing: Any, ranks: Any, limit: Any, left: Any, right: Any) -> Any:
    """`left` where `ranks` are below `limit`, and `right` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        below = builder.icmp_signed("<", arguments[0], arguments[1])
        return builder.select(below, arguments[2], arguments[3])

    return _bytes(_bytes, _bytes, _bytes, _bytes), emit
