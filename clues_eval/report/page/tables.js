"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const chosen = (id) => document.getElementById(id)?.value ?? "";

function sortBy(heading) {
  const table = heading.closest("table");
  const numeric = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  all("th", table).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const cell = (row) => row.cells[heading.cellIndex];
  const order = (a, b) => (numeric ? a.dataset.sort - b.dataset.sort : a.textContent.localeCompare(b.textContent));
  const blank = (row) => Number(!cell(row).textContent.trim());
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => blank(a) - blank(b) || (descending ? -1 : 1) * order(cell(a), cell(b)) || 0);
  table.tBodies[0].append(...rows);
}

function applyFilters() {
  const otherTask = (element) => Boolean(chosen("task") && element.dataset.task && element.dataset.task !== chosen("task"));
  const unwanted = (name, source) =>
    !name.toLowerCase().includes(chosen("name").trim().toLowerCase()) || ![source, ""].includes(chosen("source"));
  all("section, figure").forEach((element) => (element.hidden = otherTask(element)));
  for (const row of all("tbody tr")) {
    const name = row.querySelector(".name");
    const filtered = name && row.className !== "baseline" && unwanted(name.textContent, row.className);
    row.hidden = otherTask(row) || Boolean(filtered);
  }
  for (const mark of marks) {
    const { name, source } = systemOf(mark);
    mark.style.display = unwanted(name, source) ? "none" : "";
  }
}

const systemOf = (mark) => data.systems[mark.dataset.system ?? mark.id.split("-")[1]];
const marks = all('g[id^="system-"], [data-system]');
for (const mark of marks.filter((one) => one.id)) {
  const tooltip = document.createElementNS(mark.namespaceURI, "title");
  tooltip.textContent = systemOf(mark).name;
  mark.prepend(tooltip);
}
all("th").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
document.querySelector("nav").addEventListener("input", applyFilters);
