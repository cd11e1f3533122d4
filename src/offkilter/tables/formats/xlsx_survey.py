"""A quick pass over a sheet's XML, for what must be known before calamine or is lost by it."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits

_BLOCK_BYTES = 1 << 22
_CELL = rb'<(?:\w+:)?c [^>]*?r="([A-Z]{1,3})(\d+)"'
_FILLED = re.compile(_CELL + rb"[^>/]*>")
_FORMULA = re.compile(
    _CELL + rb"([^>]*)><(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?(?:<(?:\w+:)?v>([^<]*)<)?"
)
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')


@dataclass
class SheetSurvey:
    height: int = 0
    width: int = 0
    hidden_rows: set[int] = field(default_factory=set)  # from 1
    # Formulas by their cells' names, with their rows and columns from 0.
    valueless: dict[str, tuple[int, int]] = field(default_factory=dict)
    zeros: dict[str, tuple[int, int]] = field(default_factory=dict)
    is_calculated: bool = False  # some formula has a value other than 0


def survey_sheets(data: bytes) -> dict[str, SheetSurvey]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {
            PurePosixPath(name.replace("\\", "/")).name.lower(): name for name in archive.namelist()
        }
        if "workbook.xml" not in parts:
            raise OffkilterError(
                "it is an archive but no xlsx workbook. Unpack it, or save it as xlsx."
            )
        limits.check_unpacked(sum(part.file_size for part in archive.infolist()), len(data))
        # Every part is read to its end, which proves the size that it states.
        surveys = {name: _survey(archive, name) for name in archive.namelist()}
        links = ElementTree.fromstring(archive.read(parts["workbook.xml.rels"]))
        book = ElementTree.fromstring(archive.read(parts["workbook.xml"]))
    # Libraries that write formulas store 0 for each, and ask the spreadsheet to calculate them.
    if any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")):
        for survey in surveys.values():
            survey.valueless |= {} if survey.is_calculated else survey.zeros
    files = {link.get("Id"): PurePosixPath(link.attrib["Target"]).name.lower() for link in links}
    return {
        sheet.attrib["name"]: surveys[parts[files[link]]]
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id") and link
    }


def _survey(archive: zipfile.ZipFile, name: str) -> SheetSurvey:
    survey, text = SheetSurvey(), b""
    with archive.open(name) as file:
        while block := file.read(_BLOCK_BYTES):
            text = text[-10_000:] + block  # no cell is lost between blocks
            if cells := _FILLED.findall(text):
                survey.width = max(survey.width, *map(_column_number, {cell[0] for cell in cells}))
                survey.height = max(survey.height, *map(int, {cell[1] for cell in cells}))
            if b"hidden=" in text:
                survey.hidden_rows.update(map(int, _HIDDEN_ROW.findall(text)))
            for cell in _FORMULA.finditer(text) if b"f>" in text else ():
                column, row, attributes, value = cell.groups()
                if value not in (None, b"", b"0") or b't="str"' in attributes:
                    survey.is_calculated = True
                elif (
                    cell.end() < len(text) - 100 or len(block) < _BLOCK_BYTES
                ):  # else it may be cut off
                    cells_of = survey.zeros if value else survey.valueless
                    cells_of[(column + row).decode()] = int(row) - 1, _column_number(column) - 1
    return survey


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
