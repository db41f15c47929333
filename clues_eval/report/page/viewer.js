"use strict";
const PAGE = 25;
const viewer = Object.fromEntries(["group", "cell", "show", "count", "items", "more"].map((id) => [id, document.getElementById(id)]));
let shown = PAGE;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A failure is stored as its status, and an answer as its list of spans.
const spell = (answer) => (typeof answer === "string" ? `(${answer})` : answer.join(" · ") || "(none)");

function covered(context, spans) {
  const marked = new Array(context.length).fill(false);
  const inWord = (index) => /[\p{L}\p{N}]{2}/u.test(context.slice(Math.max(index - 1, 0), index + 1));
  for (const span of typeof spans === "string" ? [] : spans) {
    const starts = [];
    for (let at = context.indexOf(span); at >= 0; at = context.indexOf(span, at + span.length)) starts.push(at);
    const whole = starts.filter((at) => !inWord(at) && !inWord(at + span.length));
    for (const at of whole.length ? whole : starts) marked.fill(true, at, at + span.length);
  }
  return marked;
}

function highlighted(item, answer) {
  if (!item.spans) return [item.context];
  const gold = covered(item.context, item.gold.flat());
  const predicted = covered(item.context, answer);
  const kind = (index) => `${gold[index] ? "gold" : ""} ${predicted[index] ? "predicted" : ""}`.trim();
  const parts = [];
  for (let start = 0, end = 1; end <= item.context.length; end++) {
    if (end < item.context.length && kind(end) === kind(start)) continue;
    const text = item.context.slice(start, end);
    parts.push(kind(start) ? element("mark", kind(start), text) : text);
    start = end;
  }
  return parts;
}

function card(item, index, cell, siblings) {
  const score = cell.scores[index];
  const others = siblings.map((other) => `${other.split}: ${spell(other.answers[index])}`).join("   ");
  return element(
    "article",
    score < 100 ? "wrong" : "",
    element("p", "note", `${item.id} · S1 ${score}`),
    element("p", "context", ...highlighted(item, cell.answers[index])),
    element("p", "question", item.question),
    element("p", "", "Gold: ", element("mark", "gold", item.gold.map(spell).join("  or  "))),
    element("p", "", "Predicted: ", element("mark", score < 100 ? "predicted" : "gold predicted", spell(cell.answers[index]))),
    siblings.length > 1 ? element("p", "note", `By split   ${others}`) : "",
  );
}

function drawItems() {
  const group = data.groups[viewer.group.value];
  const cell = group.cells[viewer.cell.value];
  const siblings = group.cells.filter((other) => other.seed === cell.seed);
  const items = data.items[group.task];
  const wanted = {
    all: () => true,
    errors: (index) => cell.scores[index] < 100,
    disagree: (index) => new Set(siblings.map((other) => JSON.stringify(other.answers[index]))).size > 1,
  }[viewer.show.value];
  const indices = [...items.keys()].filter(wanted);
  viewer.count.textContent = `${indices.length} of ${items.length} items.`;
  viewer.items.replaceChildren(...indices.slice(0, shown).map((index) => card(items[index], index, cell, siblings)));
  viewer.more.hidden = shown >= indices.length;
}

function restart() {
  shown = PAGE;
  drawItems();
}

function chooseGroup() {
  const { cells } = data.groups[viewer.group.value];
  viewer.cell.replaceChildren(...cells.map((cell, index) => new Option(`Split ${cell.split}, seed ${cell.seed}`, index)));
  restart();
}

const groupName = ({ run, task, shots, template }) =>
  `${data.systems.length > 1 ? `${run}: ` : ""}${task}, ${shots} shots${template === "default" ? "" : `, ${template}`}`;
viewer.group.append(...data.groups.map((group, index) => new Option(groupName(group), index)));
viewer.group.addEventListener("change", chooseGroup);
viewer.cell.addEventListener("change", restart);
viewer.show.addEventListener("change", restart);
viewer.more.addEventListener("click", () => {
  shown += PAGE;
  drawItems();
});
document.getElementById("task").addEventListener("change", () => {
  viewer.group.value = Math.max(0, data.groups.findIndex((group) => group.task === chosen("task")));
  chooseGroup();
});
chooseGroup();
