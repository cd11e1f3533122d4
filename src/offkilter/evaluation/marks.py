"""Reading the column in which a user has marked rows as faults or as fine."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Mask
from offkilter.errors import OffkilterError
from offkilter.evaluation import mark_words as words
from offkilter.evaluation.mark_words import key
from offkilter.tables.frames import as_text
from offkilter.wording import listed, quoted

# "right" and "wrong" are said of the row's result, so they mean bad or fine by its flag.
type Meaning = Literal["bad", "fine", "right", "wrong", "unreviewed"]

_OPPOSITE: dict[str, Meaning] = {"bad": "fine", "fine": "bad", "right": "wrong"}
_SYMBOLS = words.CIRCLES | words.TICKS | words.CROSSES
_ANSWERS = ((words.YES, words.NO), (words.CIRCLES | words.TICKS, words.CROSSES))
_ENOUGH_TO_DOUBT = 10
_NAME_THEM = "Name the words for faults with --bad, and those for normal rows with --fine"


class Marks(NamedTuple):
    bad: Mask
    fine: Mask
    spellings: dict[Meaning, dict[str, int]]  # each as written, with its number of rows
    note: str  # why yes and no were read as they were, if that was a choice


def read_marks(
    column: pl.Series,
    flagged: Mask | None = None,
    *,
    bad: Sequence[str] = (),
    fine: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> Marks:
    """`flagged` is what the reviewer saw. `bad`, `fine` and `skip` name words outright."""
    text = as_text(column).fill_null("")
    counts = dict(sorted(text.alias("word").value_counts().iter_rows()))
    keys = {spelling: key(spelling) for spelling in counts if key(spelling)}
    present = set(keys.values())
    named = _named({"bad": bad, "fine": fine, "unreviewed": skip}, present)
    meanings = _settled(named)
    guessed = {} if _has_own_code(named) else _answers(column.name, present - meanings.keys())
    meanings |= guessed
    if unknown := [spelling for spelling in keys if keys[spelling] not in meanings]:
        raise _not_understood(text, unknown, keys)

    def rows(meaning: Meaning) -> Mask:
        return text.is_in([each for each in keys if meanings[keys[each]] == meaning]).to_numpy()

    is_bad, is_fine, right, wrong = rows("bad"), rows("fine"), rows("right"), rows("wrong")
    if (right | wrong).any():
        if flagged is None:
            raise OffkilterError(
                f"Column {column.name!r} says whether each result was right, but the column "
                f"'flagged' is gone or changed. Put it back, or {_NAME_THEM.lower()}."
            )
        is_bad = is_bad | np.where(flagged, right, wrong)
        is_fine = is_fine | np.where(flagged, wrong, right)
    if not (is_bad | is_fine).any():
        raise OffkilterError(
            f"No row is marked in column {column.name!r}. Write ng beside each real fault and ok "
            "beside each false alarm, and save the file."
        )
    if guessed and flagged is not None and _seems_backwards(is_bad, flagged):
        taken = [quoted(each) for each in keys if meanings[keys[each]] in ("bad", "wrong")]
        raise OffkilterError(
            f"If {listed(taken)} in column {column.name!r} marks a fault, most rows that were not "
            f"flagged are faults, so it may mean the opposite. {_NAME_THEM}."
        )
    spellings: dict[Meaning, dict[str, int]] = {}
    for spelling, word in keys.items():
        spellings.setdefault(meanings[word], {})[spelling] = counts[spelling]
    return Marks(is_bad, is_fine, spellings, _note(column.name) if guessed else "")


def _named(options: dict[Meaning, Sequence[str]], present: set[str]) -> dict[str, Meaning]:
    named: dict[str, Meaning] = {}
    for meaning, texts in options.items():
        for text in texts:
            for word in [text] if key(text) in present else text.split(","):
                if not key(word):
                    raise OffkilterError(
                        "A blank cell is a row that was not reviewed. Give --bad, --fine and "
                        "--skip a word each, and write it in the rows that you mean."
                    )
                if named.setdefault(key(word), meaning) != meaning:
                    raise OffkilterError(
                        f"{quoted(word)} is named in two of --bad, --fine and --skip. "
                        "Keep it in one."
                    )
    return named


def _settled(named: dict[str, Meaning]) -> dict[str, Meaning]:
    """The words whose meaning does not rest on the column's name."""
    known: dict[str, Meaning] = {
        **dict.fromkeys(words.BAD, "bad"),
        **dict.fromkeys(words.FINE, "fine"),
    }
    verdicts = {word: meaning for word, meaning in named.items() if meaning != "unreviewed"}
    if any(known.get(word, meaning) != meaning for word, meaning in verdicts.items()):
        known = {}  # to someone whose "ok" is a good alarm, "ng" is no fault
    known |= dict.fromkeys(words.UNDECIDED, "unreviewed")
    for pair in _ANSWERS:
        for own, other in (pair, pair[::-1]):
            if len(said := {verdicts[word] for word in own & verdicts.keys()}) == 1:
                known |= dict.fromkeys(own, meaning := said.pop())
                known |= dict.fromkeys(other, _OPPOSITE[meaning])
    return known | named


def _has_own_code(named: dict[str, Meaning]) -> bool:
    """Beside a -1 or a 2, 1 is no yes."""
    numbers = [word for word in named if word.lstrip("-").isdigit() and word not in ("0", "1")]
    return any(named[word] != "unreviewed" for word in numbers)


def _answers(name: str, present: set[str]) -> dict[str, Meaning]:
    """Yes, no, circles and crosses, by what the column's name asks, and unless in doubt."""
    asked = words.question(name)
    has_cross, has_yes = bool(present & words.CROSSES), bool(present & (_SYMBOLS - words.CROSSES))
    yes: tuple[Meaning | None, Meaning | None]  # what it means as a word, and as a symbol
    if asked == "none":  # as `compare` reads labels, and as inspectors mark parts
        yes = "bad", "fine" if has_cross or not present & words.TICKS else None
    elif asked == "either":
        yes = None, "fine" if has_cross and has_yes else None
    elif asked == "unclear":
        yes = None, None
    else:  # crosses alone may tick the rows of which it is true, or say no
        yes = asked, asked if has_yes else None
    meanings: dict[str, Meaning] = {}
    for meaning, (agreeing, denying) in zip(yes, _ANSWERS, strict=True):
        if meaning is not None:
            meanings |= dict.fromkeys(agreeing & present, meaning)
            meanings |= dict.fromkeys(denying & present, _OPPOSITE[meaning])
    return meanings


def _seems_backwards(is_bad: Mask, flagged: Mask) -> bool:
    n_missed = np.count_nonzero(is_bad & ~flagged)
    return bool(n_missed >= _ENOUGH_TO_DOUBT and 2 * n_missed > np.count_nonzero(~flagged))


def _note(name: str) -> str:
    asks = {"bad": "the row is a fault", "fine": "the row is fine", "right": "the result is right"}
    if (asked := words.question(name)) in asks:
        return f"The name {name!r} was taken to ask whether {asks[asked]}."
    return f"The name {name!r} does not say what these marks mean, so the usual reading was taken."


def _not_understood(text: pl.Series, unknown: list[str], keys: dict[str, str]) -> OffkilterError:
    shown = [
        f"{quoted(each)} (data row {(text.index_of(each) or 0) + 1:,})" for each in unknown[:9]
    ]
    shown += [""] * (len(unknown) - len(shown))
    are_answers = {keys[each] for each in unknown} <= words.YES | words.NO | _SYMBOLS
    why = "could mean a fault or a normal row here" if are_answers else "cannot be understood"
    return OffkilterError(
        f"In column {text.name!r}, {listed(shown, 9)} {why}. {_NAME_THEM}. "
        "Rows whose word is named with --skip stay unreviewed."
    )
