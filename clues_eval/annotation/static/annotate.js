"use strict";
const $ = (id) => document.getElementById(id);
const JUMP = 10;

let state; // the server's view of this annotator
let following; // the state after a practice item, held back while its feedback is shown
let screen = "loading"; // or intro, item, saving, feedback, done
let nodes; // one for each gap and word of the text, or for each choice
let stops; // the indices of the nodes that can be picked
let picked; // [first, last] ranges of nodes
let cursor, anchor; // the keyboard's range, as indices into stops; null until a key is used
let shownAt;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const closed = () => state.step.candidates.length > 0;
const textOf = ([first, last]) =>
  closed() ? state.step.candidates[first] : nodes.slice(first, last + 1).map((node) => node.textContent).join("");
const cursorRange = () => (cursor === null ? null : [stops[Math.min(anchor, cursor)], stops[Math.max(anchor, cursor)]]);
const within = (index, range) => Boolean(range) && range[0] <= index && index <= range[1];

async function call(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let problem = "The server cannot be reached, so this answer is not saved yet. Try again in a moment.";
  try {
    const response = await fetch(path, options);
    if (response.status === 409) return await call("step"); // answered in another tab
    $("problem").hidden = response.ok;
    if (response.ok) return await response.json();
    problem = await response.text();
  } catch {
    $("problem").hidden = false;
  }
  $("problem").textContent = problem;
  return null;
}

function enter(next) {
  if (!next) return;
  const [before, step] = [state?.step, next.step];
  state = next;
  $("who").textContent = state.annotator;
  Object.assign($("progress"), { max: state.length, value: state.position });
  $("where").textContent = step ? `${step.task} · ${step.phase === "train" ? "practice" : "test"} ${step.number} of ${step.total}` : "";
  if (!step) return turnTo("done");
  layOut(step);
  $("heading").textContent = `${step.task}: ${step.phase === "train" ? "practice, with feedback" : "test, with no feedback"}`;
  $("description").textContent = $("reminder").textContent = step.description;
  $("instructions").textContent = state.instructions;
  turnTo(before?.task === step.task && before?.phase === step.phase ? "item" : "intro");
}

function layOut(step) {
  const segments = step.segments.map((pieces) => pieces.map((piece, index) => element("span", index % 2 ? "word" : "", piece)));
  const choices = step.candidates.map((name, index) => {
    const button = element("button", "", index < 9 ? element("kbd", "", index + 1) : "", ` ${name}`);
    button.addEventListener("click", () => choose(index));
    return button;
  });
  $("context").replaceChildren(...segments.map((spans) => element("p", "", ...spans)));
  Object.assign($("context"), { lang: step.language, dir: "auto", className: closed() ? "" : "selectable" });
  $("choices").replaceChildren(...choices);
  $("question").textContent = step.question;
  nodes = closed() ? choices : segments.flat();
  stops = [...nodes.keys()].filter((index) => closed() || nodes[index].className === "word");
  [picked, cursor, anchor] = [[], null, null];
}

function turnTo(next) {
  if (next === "item" && screen !== "saving") shownAt = performance.now();
  screen = next;
  const answering = screen === "item" || screen === "saving";
  $("intro").hidden = screen !== "intro";
  $("done").hidden = screen !== "done";
  $("item").hidden = !answering && screen !== "feedback";
  $("feedback").hidden = $("next").hidden = screen !== "feedback";
  $("back").hidden = !state.can_go_back || screen === "feedback";
  document.body.dataset.screen = screen;
  if (!state.step) return;
  $("submit").hidden = !answering || (closed() && !state.step.several);
  $("none").hidden = !answering || !state.step.may_be_empty;
  $("span-keys").hidden = closed();
  paint();
}

function paint() {
  nodes.forEach((node, index) => {
    node.classList.toggle("picked", picked.some((range) => within(index, range)));
    node.classList.toggle("cursor", within(index, cursorRange()));
  });
  const chips = (closed() ? [] : picked).map((range) => {
    const chip = element("button", "picked", `${textOf(range)} ✕`);
    chip.addEventListener("click", () => toggle(range));
    return chip;
  });
  $("picked").replaceChildren(...chips);
  $("submit").disabled = !picked.length && cursor === null;
}

// Picking inside a picked span removes it. Any other range takes the place of those that it touches.
function toggle(range) {
  if (screen !== "item") return;
  const inside = picked.some((other) => within(range[0], other) && within(range[1], other));
  picked = picked.filter((other) => other[1] < range[0] || other[0] > range[1]);
  if (!inside) picked.push(range);
  paint();
}

function choose(index) {
  if (screen !== "item") return;
  toggle([index, index]);
  if (!state.step.several) send([state.step.candidates[index]]);
}

function submit() {
  const ranges = picked.length ? picked : [cursorRange()].filter(Boolean);
  if (ranges.length) send([...new Set(ranges.map(textOf))]);
}

async function send(answer) {
  if (screen !== "item") return;
  turnTo("saving");
  const reply = await call("answer", { position: state.position, answer, seconds: (performance.now() - shownAt) / 1000 });
  if (!reply) return turnTo("item");
  if (!reply.feedback) {
    screen = "loading";
    return enter(reply);
  }
  const { gold, score } = reply.feedback;
  const verdict = score === 1 ? "Right." : score > 0 ? "Partly right." : "Not right.";
  $("feedback").className = score === 1 ? "right" : "";
  $("feedback").textContent = `${verdict} Expected: ${gold.map((span) => `“${span}”`).join(", ") || "no answer"}`;
  following = reply;
  turnTo("feedback");
}

function move(by, extend) {
  cursor = cursor === null ? 0 : Math.max(0, Math.min(stops.length - 1, cursor + by));
  if (!extend || anchor === null || closed()) anchor = cursor;
  nodes[stops[cursor]].scrollIntoView({ block: "nearest" });
  paint();
}

$("context").addEventListener("click", (event) => {
  if (screen !== "item" || closed()) return;
  const selection = getSelection();
  const covers = (node) => {
    const range = selection.getRangeAt(0);
    const grazed = (node.contains(range.startContainer) && range.startOffset === node.textContent.length) ||
      (node.contains(range.endContainer) && range.endOffset === 0);
    return range.intersectsNode(node) && !grazed;
  };
  const dragged = !selection.isCollapsed && !event.shiftKey;
  const hit = stops.filter((index) => (dragged ? covers(nodes[index]) : nodes[index] === event.target));
  selection.removeAllRanges();
  if (!hit.length) return;
  if (event.shiftKey && picked.length) hit.push(...picked.pop());
  toggle([Math.min(...hit), Math.max(...hit)]);
});

const advance = () => ({ intro: () => turnTo("item"), item: submit, feedback: () => enter(following) })[screen]?.();
const goBack = async () => !$("back").hidden && screen !== "saving" && enter(await call(`step?position=${state.position - 1}`));
const answerNothing = () => !$("none").hidden && send([]);
["start", "submit", "next"].forEach((id) => $(id).addEventListener("click", advance));
$("none").addEventListener("click", answerNothing);
$("back").addEventListener("click", goBack);
// A button that kept the focus would be pressed again by the next Space or Enter.
document.addEventListener("click", () => document.activeElement.blur());

document.addEventListener("keydown", (event) => {
  const onButton = event.target.tagName === "BUTTON" && [" ", "Enter"].includes(event.key);
  if (event.ctrlKey || event.metaKey || event.altKey || onButton) return;
  const key = event.key.toLowerCase();
  const step = { arrowleft: -1, arrowright: 1, arrowup: -JUMP, arrowdown: JUMP }[key];
  let action = { enter: advance, b: goBack }[key];
  if (screen === "item") {
    if (step && stops.length) action = () => move(step, event.shiftKey);
    else if (key === " ") action = () => cursor !== null && (closed() ? choose(cursor) : toggle(cursorRange()));
    else if (key === "backspace") action = () => picked.length && toggle(picked.at(-1));
    else if (key === "n") action = answerNothing;
    else if (/^[1-9]$/.test(key) && key <= state.step.candidates.length) action = () => choose(key - 1);
  }
  if (!action) return;
  event.preventDefault();
  if (step || !event.repeat) action(); // a held key must not answer item after item
});

call("step").then(enter);
