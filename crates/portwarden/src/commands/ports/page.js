"use strict";
const filter = document.getElementById("filter");
const clashesOnly = document.getElementById("clashes");

/**
 * Whether the text has every word. A number must stand alone, so that 80 does not find 8080.
 * @param {string} text
 * @param {string[]} words
 */
function matches(text, words) {
  const lower = text.toLowerCase();
  return words.every((word) => (/^\d+$/.test(word) ? lower.split(/[\s/]/) : lower).includes(word));
}

/**
 * Hides the holders that do not match, then the rows and columns that are left empty.
 * @param {HTMLTableElement} map
 * @param {string[]} words
 */
function filterMap(map, words) {
  const narrowed = words.length > 0 || clashesOnly.checked;
  const usedColumns = new Set([0]);
  for (const row of map.tBodies[0].rows) {
    row.hidden = narrowed;
    for (const holder of row.querySelectorAll(".holder")) {
      const cell = holder.closest("td");
      holder.hidden =
        !matches(`${row.dataset.words} ${holder.dataset.words}`, words) ||
        (clashesOnly.checked && !cell.classList.contains("clash"));
      if (!holder.hidden) {
        row.hidden = false;
        usedColumns.add(cell.cellIndex);
      }
    }
  }
  for (const cell of map.querySelectorAll("th, td")) {
    cell.hidden = narrowed && !usedColumns.has(cell.cellIndex);
  }
}

function update() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  document.querySelectorAll(".map").forEach((map) => filterMap(map, words));
  const rows = [...document.querySelectorAll(".list tbody tr")];
  for (const row of rows) {
    row.hidden = !matches(row.dataset.words, words) || (clashesOnly.checked && !row.classList.contains("clash"));
  }
  document.getElementById("count").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} listeners`;
}

filter.addEventListener("input", update);
clashesOnly.addEventListener("change", update);
update();
