"""A quick pass over a sheet's XML, for what must be known before calamine or is lost by it."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits

_CELL = rb'<(?:\w+:)?c [^>]*?r="([A-Z]{1,3})(\d+)"'
_FILLED = re.compile(_CELL + rb"[^>/]*>")
_FORMULA = rb"<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?"
_ERROR = re.compile(_CELL + rb'[^>]*t="e"[^>]*>(?:' + _FORMULA + rb")?<(?:\w+:)?v>([^<]+)<")
_UNCALCULATED = re.compile(
    _CELL + rb'(?![^>]*t="str")[^>]*>' + _FORMULA + rb"(?:<v ?/>|<v></v>)?</(?:\w+:)?c>"
)


@dataclass
class SheetSurvey:
    height: int = 0
    width: int = 0
    errors: dict[tuple[int, int], str] = field(default_factory=dict)  # by row and column, from 0
    uncalculated: str | None = None  # the first formula that was saved without its value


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
        while block := file.read(1 << 22):
            text = text[-10_000:] + block  # no cell is lost between blocks
            if cells := _FILLED.findall(text):
                survey.width = max(survey.width, *map(_column_number, {cell[0] for cell in cells}))
                survey.height = max(survey.height, *map(int, {cell[1] for cell in cells}))
            if b't="e"' in text:
                for column, row, error in _ERROR.findall(text):
                    survey.errors[int(row) - 1, _column_number(column) - 1] = error.decode()
            if b"f>" in text and not survey.uncalculated and (cell := _UNCALCULATED.search(text)):
                survey.uncalculated = (cell[1] + cell[2]).decode()
    return survey


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
