"""Path lengths of many rows at once, equal to those of `forest.walk`.

No row walks a tree. Every split is evaluated for a whole block of rows, from the leaves up, as one
vector operation on bytes: where the row exceeds the threshold take the right child's path length,
and elsewhere the left child's.
"""

from typing import NamedTuple

import numpy as np

from offkilter.detectors.isolation_forest.byte_ranks import (
    BLOCK,
    RankIndex,
    byte_ranks,
    index_thresholds,
)
from offkilter.detectors.isolation_forest.forest import Trees
from offkilter.native.compiling import kernel
from offkilter.native.vectors import aligned, choose, filled, load, store

# Few enough for the processor to learn their branches; 400 at once are 1.7 times slower.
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
            lengths, n_waiting = filled(np.int8(0)), 0
            for index in range(np.uint64(tree_edges[tree]), np.uint64(tree_edges[tree + 1])):
                split = splits[index]
                page, limit = split.page, filled(split.limit)
                if split.kind == _TWO_LEAVES:
                    store(stack, n_waiting, 0, lengths)
                    n_waiting += 1
                    left, right = filled(split.left), filled(split.right)
                    lengths = choose(load(pages, page, 0), limit, left, right)
                elif split.kind == _NO_LEAF:
                    n_waiting -= 1
                    right = load(stack, n_waiting, 0)
                    lengths = choose(load(pages, page, 0), limit, lengths, right)
                elif split.kind == _LEFT_LEAF:
                    lengths = choose(load(pages, page, 0), limit, filled(split.left), lengths)
                else:
                    lengths = choose(load(pages, page, 0), limit, lengths, filled(split.right))
            store(stack, 0, 0, lengths)
            for row in range(BLOCK):
                sums[row] += np.uint8(stack[0, row])
