"""`offkilter teach`."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option
lazy import numpy as np

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Jobs, Reading
from offkilter.errors import OffkilterError, warn
lazy from offkilter.arrays import Floats, Mask
lazy from offkilter.cli import history, models, results
lazy from offkilter.cli.reviewed import read_reviewed
lazy from offkilter.evaluation.marks import Marks, Meaning, read_marks
lazy from offkilter.reporting.filters import counted
lazy from offkilter.wording import listed, quoted

_MEANINGS: dict[Meaning, str] = {
    "bad": "a fault",
    "fine": "fine",
    "right": "a fault if it was flagged, else fine",
    "wrong": "fine if it was flagged, else a fault",
    "unreviewed": "not reviewed",
}
_MOST_ROWS_NAMED = 8


@dataclass(frozen=True)
class Words:
    """Each may be repeated, or list words with commas between."""

    bad: Annotated[list[str] | None, Option(help="Marks of faults.", metavar="WORDS")] = None
    fine: Annotated[list[str] | None, Option(help="Marks of normal rows.", metavar="WORDS")] = None
    skip: Annotated[list[str] | None, Option(help="Marks to pass over.", metavar="WORDS")] = None


def teach(
    model: Annotated[str, Argument(help="A saved model. It is left as it is.")],
    result: Annotated[str, Argument(help="A result file, with a column of your own verdicts.")],
    label: Annotated[
        str, Option(help="That column: ok or ng, for example, or blank.", metavar="COLUMN")
    ],
    output: Annotated[str, Option("--output", "-o", help="The new model.", metavar="FILE")],
    words: Words,
    reading: Reading,
    alpha: Annotated[
        float | None, Option(help="Another share of normal rows to flag.", metavar="SHARE")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="Columns that are retired.", metavar="NAMES")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Learn from the real faults and false alarms that you marked in a result."""

    results.check_model_path(output, [model, result])
    old = models.saved_model(model, Fitting(alpha=alpha), Columns(ignore=ignore), jobs)
    if old is None:
        raise OffkilterError(
            f"{model} is not a saved model. Name the model first and the marked result second. "
            "To save a model, run: offkilter fit GOOD -o MODEL"
        )
    reviewed = read_reviewed(old, result, label, reading)
    stream = sys.stderr if output == "-" else sys.stdout
    with terminal.about(reviewed.name):
        marks = read_marks(
            reviewed.marks,
            reviewed.flagged,
            bad=words.bad or (),
            fine=words.fine or (),
            skip=words.skip or (),
        )
        terminal.show(_reading_lines(reviewed.marks.name, marks), stream)
        order = reviewed.order
        rows, back = reviewed.rows[order], np.argsort(order)
        before = old.findings(rows, reasons=False)
        _warn_of_other_scores(old, before.scores[back], reviewed.scores, marks.bad | marks.fine)
        new = old.teach(bad=marks.bad[order], fine=marks.fine[order], X=rows)
        after = new.findings(rows, reasons=False)
    history.remember_lesson(new, result)
    new.save(output)
    terminal.show(["", *_change_lines(marks, before.flagged[back], after.flagged[back])], stream)
    terminal.tell(f"Wrote {output}")


def _reading_lines(label: str, marks: Marks) -> list[str]:
    rows = [
        [listed([*map(quoted, counts)], 6), counted(sum(counts.values()), "row"), text]
        for meaning, text in _MEANINGS.items()
        if (counts := marks.spellings.get(meaning))
    ]
    n_written = sum(sum(counts.values()) for counts in marks.spellings.values())
    if n_blank := len(marks.bad) - n_written:
        rows.append(["blank", counted(n_blank, "row"), _MEANINGS["unreviewed"]])
    doubt = [f"{marks.note} If that is wrong, teach again with --bad and --fine."] * bool(
        marks.note
    )
    return [f"Column {label!r} was read as:", *terminal.aligned(rows, right=(1,)), *doubt]


def _warn_of_other_scores(model: Any, scores: Floats, seen: Floats | None, marked: Mask) -> None:
    """Then the model may learn from something other than what the user judged."""
    if seen is None:
        return
    same = np.isclose(scores, seen, rtol=0.02, atol=0.01) | np.isnan(seen)  # as a sheet rounds
    if len(differing := np.flatnonzero(marked & ~same)):
        causes = "The file may be another model's result, or its cells may have changed."
        if model.fitted_.log is not None:
            causes += " Rows of a log need those before them: hide rows, and do not delete them."
            causes += " Do not sort them either." * (not model.fitted_.log.clock.columns)
        warn(
            f"This model scores {counted(len(differing), 'marked row')} otherwise than the file "
            f"says ({_places(differing)}). {causes}"
        )


def _change_lines(marks: Marks, before: Mask, after: Mask) -> list[str]:
    others = ~(marks.bad | marks.fine)
    kinds = {"marked as faults": marks.bad, "marked as fine": marks.fine, "not reviewed": others}
    rows = [["", "rows", "flagged before", "flagged now"]]
    rows += [
        [kind, *(f"{np.count_nonzero(each):,}" for each in (own, before[own], after[own]))]
        for kind, own in kinds.items()
        if own.any()
    ]
    lines = terminal.aligned(rows, right=(1, 2, 3))
    if others.any():
        lines.append(f"{counted(int((before != after)[others].sum()), 'other row')} changed.")
    notes = {
        "Newly flagged": others & after & ~before,
        "No longer flagged": others & before & ~after,
        "Marked as a fault, and still not flagged": marks.bad & ~after,
        "Marked as fine, and still flagged": marks.fine & after,
    }
    return lines + [
        f"{what}: {_places(np.flatnonzero(at))}." for what, at in notes.items() if at.any()
    ]


def _places(rows: Any) -> str:
    numbers = [str(row + 1) for row in rows]
    return f"data row{'s' * (len(rows) > 1)} {listed(numbers, _MOST_ROWS_NAMED)}"
