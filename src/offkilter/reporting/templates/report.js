"use strict";

const FIRST_ROWS = 15;
const DIGITS = 8; // of a listed cell
const REACH = 9; // pixels from a mark
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKC").toLowerCase();

// Each record of a table is a tbody, so that its details move with it.
function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const records = [...table.tBodies];
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((each) => each.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const cell = (record) => record.rows[0].cells[column];
      table.append(...[...records].sort((a, b) => sign * compare(cell(a), cell(b))));
      table.dispatchEvent(new Event("sorted"));
    });
  });
}

function compare(a, b) {
  if ("key" in a.dataset) return a.dataset.key - b.dataset.key;
  return collator.compare(a.textContent, b.textContent);
}

function setOpen(record, open) {
  record.querySelector("button").setAttribute("aria-expanded", open);
  record.rows[1].hidden = !open;
  record.classList.toggle("open", open);
}

// The name, the row number, the reasons and the cells: not the scores, nor any headings.
function searchable(record) {
  const parts = record.querySelectorAll(
    "th[scope], th[scope] + td:nth-last-child(4), li, .cells b, .cells mark",
  );
  return folded([...parts].map((part) => part.textContent).join("\n"));
}

// A file may spell a number 12.50 or 1,250, or give it more digits than its cell shows here.
function holds(text, word) {
  const number = Number(word.replace(/,(?=\d{3})/g, "").replace(",", "."));
  if (text.includes(word)) return true;
  return Number.isFinite(number) && text.split("\n").includes(`${+number.toPrecision(DIGITS)}`);
}

// Returns a function that opens a row, wherever it is.
function makeBrowsable(section) {
  const table = section.querySelector("table");
  const search = section.querySelector("input");
  const filter = section.querySelector(".filter");
  const [status, showAll, scope] = section.querySelector(".paging").children;
  const texts = new Map([...table.tBodies].map((record) => [record, searchable(record)]));
  let most = FIRST_ROWS;
  let only = "";

  function refresh() {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    let found = 0;
    for (const record of table.tBodies) {
      const isIn = !only || record.dataset.in.split(" ").includes(only);
      const matches = isIn && words.every((word) => holds(texts.get(record), word));
      record.hidden = !matches || ++found > most;
    }
    const shown = Math.min(found, most);
    const kind = words.length ? "matching" : "listed";
    const counts = `${shown.toLocaleString("en")} of ${found.toLocaleString("en")}`;
    status.textContent = found
      ? `Showing ${counts} ${kind} row${found === 1 ? "" : "s"}.`
      : "No listed row matches.";
    showAll.hidden = shown === found;
    scope.hidden = !words.length;
    filter.hidden = !only;
  }

  function narrow(key, length) {
    [only, most, search.value] = [key, length, ""];
    refresh();
  }

  search.hidden = false;
  search.addEventListener("input", refresh);
  table.addEventListener("sorted", refresh);
  showAll.addEventListener("click", () => {
    most = Infinity;
    refresh();
  });
  filter.querySelector("button").addEventListener("click", () => {
    narrow("", FIRST_ROWS);
    search.focus();
  });
  for (const record of table.tBodies) {
    record.rows[0].addEventListener("click", () => setOpen(record, record.rows[1].hidden));
  }
  for (const link of document.querySelectorAll("a[data-only]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      filter.querySelector("b").textContent = link.dataset.name;
      narrow(link.dataset.only, FIRST_ROWS);
      filter.querySelector("button").focus({ preventScroll: true });
      section.scrollIntoView();
    });
  }
  refresh();

  return (record) => {
    if (record.hidden) narrow("", Infinity);
    setOpen(record, true);
    record.querySelector("button").focus({ preventScroll: true });
    record.scrollIntoView({ block: "center" });
  };
}

// Marks overlap in a dense chart, so the nearest centre decides, and not the topmost mark.
function makePointable(section, reveal) {
  const chart = section.querySelector(".chart > svg");
  const readout = section.querySelector(".readout");
  const hint = readout.textContent;
  const share = (mark, name) => parseFloat(mark.getAttribute(name)) / 100;
  const points = [...chart.querySelectorAll("circle[data-row]")].reverse().map((mark) => {
    const [x, y] = [share(mark, "cx"), share(mark, "cy")];
    return { mark, x, top: y, bottom: y };
  });
  const unlisted = chart.querySelector(".unlisted");
  const grid = unlisted.ownerSVGElement.viewBox.baseVal;
  for (const [, x, y, length] of unlisted.getAttribute("d").matchAll(/M(\d+) (\d+)v(\d+)/g)) {
    points.push({ x: x / grid.width, top: y / grid.height, bottom: (+y + +length) / grid.height });
  }
  let chosen;

  function choose(event) {
    const box = chart.getBoundingClientRect();
    const [x, y] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    let least = event.pointerType === "touch" ? 2 * REACH : REACH;
    chosen?.mark?.classList.remove("chosen");
    chosen = undefined;
    for (const point of points) {
      const down = Math.max(point.top - y, y - point.bottom, 0) * box.height;
      const distance = Math.hypot((point.x - x) * box.width, down);
      if (distance < least) [least, chosen] = [distance, point];
    }
    chosen?.mark?.classList.add("chosen");
    chart.style.cursor = chosen?.mark ? "pointer" : "";
    readout.textContent = chosen ? describe(chosen.mark) : hint;
  }

  const recordOf = (mark) => document.getElementById(`row-${mark.dataset.row}`);

  function describe(mark) {
    if (!mark) return "This row is flagged, but is not among those listed.";
    const [name, why] = recordOf(mark).querySelectorAll("th[scope], .why");
    const known = name.textContent === mark.dataset.row ? "" : ` (${name.textContent})`;
    return `Row ${mark.dataset.row}${known}: ${why.textContent}`;
  }

  readout.hidden = false;
  // A click's own position is rounded to whole pixels.
  chart.addEventListener("pointermove", choose);
  chart.addEventListener("pointerup", choose);
  chart.addEventListener("click", () => chosen?.mark && reveal(recordOf(chosen.mark)));
}

function makeChoosable(panels) {
  const links = [...document.querySelectorAll(".episodes a")];
  const spans = [...document.querySelectorAll(".strip .span")];
  const idOf = (link) => link.getAttribute("href").slice(1);

  function choose(chosen) {
    links.forEach((link, at) => {
      link.setAttribute("aria-current", link === chosen);
      spans[at].classList.toggle("chosen", link === chosen);
      document.getElementById(idOf(link)).hidden = link !== chosen;
    });
  }

  links.forEach((link, at) => {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      choose(link);
      document.getElementById(idOf(link)).scrollIntoView({ block: "nearest" });
    });
    spans[at].addEventListener("click", () => link.click());
  });
  const first = links.find((link) => idOf(link) === panels.dataset.first);
  const list = first.closest("ol");
  choose(first);
  list.scrollTop = first.offsetTop + first.offsetHeight - list.clientHeight;
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
document.querySelectorAll("#panels").forEach(makeChoosable);
for (const section of document.querySelectorAll("#flagged")) {
  makePointable(document.getElementById("chart"), makeBrowsable(section));
}
