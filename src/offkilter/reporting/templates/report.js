"use strict";

const FIRST_ROWS = 15;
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

// The name, the row number and the reasons: not the scores, nor the headings of the details.
function searchable(record) {
  const parts = record.querySelectorAll("th[scope], th[scope] + td:nth-last-child(4), li");
  return folded([...parts].map((part) => part.textContent).join("\n"));
}

function makeBrowsable(section) {
  const table = section.querySelector("table");
  const search = section.querySelector("input");
  const [status, showAll] = section.querySelector(".paging").children;
  const texts = new Map([...table.tBodies].map((record) => [record, searchable(record)]));
  let most = FIRST_ROWS;

  function refresh() {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    let found = 0;
    for (const record of table.tBodies) {
      const matches = words.every((word) => texts.get(record).includes(word));
      record.hidden = !matches || ++found > most;
    }
    const shown = Math.min(found, most);
    const kind = words.length ? "matching" : "listed";
    const counts = `${shown.toLocaleString("en")} of ${found.toLocaleString("en")}`;
    status.textContent = found
      ? `Showing ${counts} ${kind} row${found === 1 ? "" : "s"}.`
      : "No listed row matches.";
    showAll.hidden = shown === found;
  }

  function reveal(record) {
    if (record.hidden) {
      search.value = "";
      most = Infinity;
      refresh();
    }
    setOpen(record, true);
    record.scrollIntoView({ block: "center" });
  }

  search.hidden = false;
  search.addEventListener("input", refresh);
  table.addEventListener("sorted", refresh);
  showAll.addEventListener("click", () => {
    most = Infinity;
    refresh();
  });
  for (const record of table.tBodies) {
    record.rows[0].addEventListener("click", () => setOpen(record, record.rows[1].hidden));
  }
  for (const point of document.querySelectorAll("circle[data-row]")) {
    point.addEventListener("click", () => reveal(document.getElementById(`row-${point.dataset.row}`)));
  }
  refresh();
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
document.querySelectorAll("#flagged").forEach(makeBrowsable);
