"""Preprocessing as a sequence of fitted transforms, each of which can pass blame back."""

from functools import cached_property

from offkilter.arrays import Floats, Ints
from offkilter.stored import Stored
from offkilter.tables.rows import Block


class Transform(Stored):
    """Maps each row by itself."""

    @property
    def changes_plain_rows(self) -> bool:
        """False if complete rows of numbers may skip this step."""
        return True

    def apply(self, block: Block) -> Block:
        raise NotImplementedError

    def variants(self, block: Block) -> tuple[Block, Ints | None]:
        """`apply`, followed by a second version of the rows at the given positions."""
        return self.apply(block), None

    def blame_inputs(self, blame: Floats) -> Floats:
        """From blame on the columns that it gives to blame on those that it takes."""
        return blame


class Preprocessing(Stored, tag="preprocessing"):
    """At most one of the steps has variants."""

    steps: tuple[Transform, ...]

    def apply(self, block: Block) -> Block:
        for step in self._steps_for(block):
            block = step.apply(block)
        return block

    def variants(self, block: Block) -> tuple[Block, Ints | None]:
        repeated = None
        for step in self._steps_for(block):
            block, again = step.variants(block)
            repeated = repeated if again is None else again
        return block, repeated

    def blame_inputs(self, blame: Floats) -> Floats:
        for step in reversed(self.steps):
            blame = step.blame_inputs(blame)
        return blame

    def step[Step: Transform](self, kind: type[Step]) -> Step:
        return next(step for step in self.steps if isinstance(step, kind))

    def replacing(self, new: Transform) -> Preprocessing:
        """With `new` in place of the step of its kind."""
        return Preprocessing(tuple(new if type(old) is type(new) else old for old in self.steps))

    def _steps_for(self, block: Block) -> tuple[Transform, ...]:
        return self._plain_steps if block.is_plain() else self.steps

    @cached_property
    def _plain_steps(self) -> tuple[Transform, ...]:
        return tuple(step for step in self.steps if step.changes_plain_rows)
