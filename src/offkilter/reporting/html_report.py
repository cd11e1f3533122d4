"""One HTML file that tells what a check or a comparison found."""

from base64 import b64encode
from dataclasses import dataclass
from datetime import date
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from offkilter.detectors.base import Detector
from offkilter.detectors.parameters import require_count
from offkilter.errors import OffkilterError
from offkilter.evaluation.results import Comparison
from offkilter.explain.findings import Findings
from offkilter.reporting.check_page import CheckPage
from offkilter.reporting.checked import Checked
from offkilter.reporting.comparison_page import comparison_page
from offkilter.reporting.destination import check_report_path
from offkilter.reporting.filters import FILTERS
from offkilter.tables.writing import Destination, atomic_write

_MOST_BYTES = 4_500_000


@dataclass(frozen=True, repr=False)
class Report:
    """A finished page. A notebook shows it, and `save` writes it.

    Attributes
    ----------
    html : the whole page, which needs no other file.

    Example
    -------
    >>> "<html" in ok.report(ok.Hotelling().fit(good), today).html
    True
    """

    html: str

    def save(self, path: Destination) -> None:
        """Write the page as one HTML file.

        Parameters
        ----------
        path : where to write it.

        Example
        -------
        >>> ok.report(ok.Hotelling().fit(good), today).save("line3.html")
        """
        check_report_path(path)
        with atomic_write(path) as file:
            file.write(self._bytes())

    def _bytes(self) -> bytes:
        return self.html.encode(errors="replace")

    def __repr__(self) -> str:
        return f"<Report of {len(self._bytes()) / 1000:,.0f} kB; write it with .save(path)>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe title="offkilter report" sandbox="allow-scripts" srcdoc="{escape(self.html)}"'
            ' style="width:100%;height:720px;border:0"></iframe>'
        )


def report(
    subject: Detector | Comparison,
    X: Any = None,
    path: Destination | None = None,
    *,
    fdr: float | None = None,
    findings: Findings | None = None,
    title: str | None = None,
    max_rows: int = 1000,
) -> Report:
    """Report on a fitted model's check of `X`, or on the result of `compare`.

    Parameters
    ----------
    subject : a fitted detector, or a comparison.
    X : the table to check. Without it, the fitted rows are checked.
    path : where to write the page, if anywhere.
    fdr : as in `Detector.check`.
    findings : the result of `model.findings` for the rows of `X`, if it is at hand.
    title : the page's heading.
    max_rows : list at most this many flagged rows, and fewer if the page would near 5 MB.

    Example
    -------
    >>> page = ok.report(ok.Auto().fit(good), today, "line3.html", title="Line 3")
    >>> "Line 3" in page.html
    True
    """
    if path is not None:
        check_report_path(path)
    if isinstance(subject, Comparison):
        if not (X is None and fdr is None and findings is None):
            raise OffkilterError("A comparison takes no table. Call report(comparison, path=...).")
        page = _render(
            "comparison.html", title or "Comparison of methods", comparison_page(subject)
        )
    else:
        require_count("max_rows", max_rows)
        checked = Checked(subject, X)
        content = CheckPage(checked, _findings(checked, findings, fdr)).content(max_rows)
        page = _within_size(title or "Check for abnormal rows", content)
    if path is not None:
        page.save(path)
    return page


def _findings(checked: Checked, given: Findings | None, fdr: float | None) -> Findings:
    if given is None:
        return checked.model.findings(checked.table, fdr=fdr)
    if fdr not in (None, given.fdr):
        raise OffkilterError("These findings were made with another fdr. Give only one of the two.")
    if len(given.reasons) != given.flagged.sum():
        raise OffkilterError("These findings lack their reasons. Make them with reasons=True.")
    if len(given.scores) != len(checked.rows):
        raise OffkilterError(
            f"The findings cover {len(given.scores):,} rows and the table has "
            f"{len(checked.rows):,}. Pass the table that they came from."
        )
    return given


def _within_size(title: str, content: dict[str, Any]) -> Report:
    """Rows and episodes stand in the order of their worth, so the lesser half of each can go."""
    while True:
        page, rows = _render("check.html", title, content), content["rows"]
        drawn = list(content["episode_charts"].items())
        if len(page._bytes()) <= _MOST_BYTES or max(len(rows), len(drawn)) <= 1:
            return page
        fewer = dict(drawn[: -(-len(drawn) // 2)])
        content = content | {"rows": rows[: -(-len(rows) // 2)], "episode_charts": fewer}


def _render(template: str, title: str, content: dict[str, Any]) -> Report:
    return Report(
        _templates().get_template(template).render(content, title=title, day=date.today())
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("offkilter.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = (files("offkilter.reporting") / "templates" / "report.js").read_text("utf-8")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    templates.globals.update(script=script, script_digest=digest)
    templates.filters.update(FILTERS)
    return templates
