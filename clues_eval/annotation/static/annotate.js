// The annotation page: which screen is shown, and what each key and button does on it.
import { $, drawItem, drawMarks, unitElements } from "./item.js";
import { watchPointer } from "./pointer.js";
import { request } from "./requests.js";

const ARROWS = { arrowleft: -1, arrowright: 1, arrowup: -10, arrowdown: 10 };
const DOUBLE_TAP_MS = 400;

let state = null; // the server's state for the position that is shown
let afterFeedback = null; // the state to show once a practice item's feedback has been read
let screen = "loading"; // or intro, item, feedback, done
let waiting = ""; // what a request in flight is doing
let marks = null;
let apart = false; // whether the next word starts a span of its own
let shownAt, settleTimer, lastKey;
let lastTap = {};

const hasChoices = () => state.step.candidates.length > 0;
const takesOneChoice = () => hasChoices() && !state.step.several;
const quoted = (spans) => spans.map((span) => `“${span}”`).join(", ") || "no answer";

function render() {
  const answering = screen === "item";
  const redoing = answering && state.saved !== null;
  const marksWords = answering && !hasChoices();
  const visible = {
    intro: screen === "intro",
    start: screen === "intro",
    item: answering || screen === "feedback",
    feedback: screen === "feedback",
    next: screen === "feedback",
    done: screen === "done",
    retry: screen === "loading" && !waiting,
    status: waiting,
    redo: redoing,
    cancel: redoing,
    back: state?.can_go_back && screen !== "feedback",
    submit: answering && !takesOneChoice(),
    picked: answering && !takesOneChoice(),
    none: answering && state.step.may_be_empty,
    apart: marksWords && state.step.several,
    "span-keys": marksWords,
    "too-many": marksWords && !state.step.several && marks.answer.length > 1,
  };
  for (const [id, shown] of Object.entries(visible)) $(id).hidden = !shown;
  if (marks) drawMarks(marks);
  $("submit").disabled = !marks?.answer.length;
  $("apart").disabled = !marks?.ranges.length;
  $("apart").setAttribute("aria-pressed", apart);
  $("status").textContent = waiting;
  document.body.setAttribute("aria-busy", Boolean(waiting));
  document.body.dataset.screen = waiting && answering ? "saving" : screen;
}

// For a moment a new screen takes no taps, so that the second half of a double tap cannot answer an unseen item.
function turnTo(next) {
  screen = next;
  shownAt = performance.now();
  document.body.classList.add("settling");
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => document.body.classList.remove("settling"), DOUBLE_TAP_MS);
  render();
  if (next !== "feedback") scrollTo(0, 0);
}

function show(next) {
  const [before, step] = [state?.step, next.step];
  const practice = step?.phase === "train";
  [state, marks, apart] = [next, step && drawItem(step), false];
  $("who").textContent = state.annotator;
  $("where").textContent = step ? `${step.task} · ${practice ? "practice" : "test"} ${step.number} of ${step.total}` : "";
  Object.assign($("progress"), { max: state.length, value: state.position });
  if (!step) return turnTo("done");
  $("heading").textContent = `${step.task}: ${practice ? "practice, with feedback" : "test, with no feedback"}`;
  $("description").textContent = $("reminder").textContent = step.description;
  $("instructions").textContent = state.instructions;
  $("redo").textContent = state.saved && `You answered: ${quoted(state.saved)}. Answer again to replace that, or cancel to keep it.`;
  marks.restore(state.saved ?? []);
  turnTo(state.saved || (before?.task === step.task && before?.phase === step.phase) ? "item" : "intro");
}

function showFeedback({ gold, score }, next) {
  const verdict = score === 1 ? "Right." : score > 0 ? "Partly right." : "Not right.";
  $("feedback").classList.toggle("right", score === 1);
  $("feedback").textContent = `${verdict} Expected: ${quoted(gold)}`;
  afterFeedback = next;
  turnTo("feedback");
}

function leaveFeedback() {
  history.replaceState({ readUpTo: afterFeedback.position }, ""); // it outlives a reload
  warn("");
  show(afterFeedback);
}

function warn(message) {
  Object.assign($("problem"), { textContent: message, hidden: !message });
}

// Runs `work` while the page waits and says so. A failure leaves the screen as it was, with a warning.
async function attempt(doing, failed, work) {
  waiting = doing;
  warn("");
  render();
  try {
    await work();
  } catch (error) {
    warn(`${failed} ${error.message}`);
  }
  waiting = "";
  render();
}

const load = (work) => attempt("Loading…", "The item could not be loaded. Try again in a moment.", work);

// Shows the first unanswered item; but first the feedback on the practice item before it, if that is still unread.
async function resume() {
  const current = await request("step");
  if (!current.follows_practice || history.state?.readUpTo === current.position) return show(current);
  const practised = await request("feedback");
  show(practised);
  showFeedback(practised.feedback, current);
}

function send(answer) {
  const body = { position: state.position, answer, seconds: (performance.now() - shownAt) / 1000, replaces: state.saved };
  attempt("Saving…", "Your answer is not saved yet. Give it again in a moment.", async () => {
    let reply;
    try {
      reply = await request("answer", body);
    } catch (error) {
      if (error.status !== 409) throw error;
      await resume();
      return warn("That item was already answered, in another tab or on an earlier try. The first answer was kept.");
    }
    if (!reply.feedback) return show(reply);
    if (takesOneChoice() || !answer.length) {
      [marks.ranges, marks.underlined] = [[], null];
      marks.restore(answer);
    }
    showFeedback(reply.feedback, reply);
  });
}

// Applies a change to the marks, if they can be changed now.
function edit(change) {
  if (screen !== "item" || waiting) return;
  change();
  render();
}

// A single choice is not marked until the server has stored it.
const choose = (index) => edit(() => (takesOneChoice() ? send([state.step.candidates[index]]) : marks.toggle([index, index])));
const submit = () => marks.answer.length && send([...new Set(marks.answer.map((range) => marks.textOf(range)))]);
const dropUnderline = () => edit(() => (marks.underlined = null));

// Without this, a double click would mark a word and unmark it again.
function isSecondTap(target, event) {
  const now = performance.now();
  const second = target === lastTap.target && (event.detail > 1 || now - lastTap.at < DOUBLE_TAP_MS);
  lastTap = { target, at: now };
  return second;
}

const buttons = {
  start: () => turnTo("item"),
  submit,
  next: leaveFeedback,
  retry: () => load(resume),
  none: () => send([]),
  apart: () => edit(() => (apart = !apart)),
  cancel: () => load(async () => show(await request("step"))),
  back: () => load(async () => show(await request(`step?position=${state.position - 1}`))),
};
const press = (...ids) => buttons[ids.find((id) => !$(id).hidden && !waiting)]?.();
for (const id of Object.keys(buttons)) $(id).addEventListener("click", () => press(id));

$("choices").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button && (takesOneChoice() || !isSecondTap(button, event))) choose(Number(button.value));
});
$("picked").addEventListener("click", (event) => {
  const range = marks.answer[event.target.closest("button")?.value];
  if (!range || isSecondTap($("picked"), event)) return;
  edit(() => marks.remove(range === marks.underlined ? null : range));
});
// A button that kept the focus would be pressed again by the next Space or Enter.
document.addEventListener("click", () => document.activeElement.blur());

const editWords = (change) => hasChoices() || edit(change);
watchPointer($("context"), {
  tap: (index, event) => editWords(() => {
    if (isSecondTap(unitElements()[index], event)) marks.underlined = null;
    else if (event.shiftKey) marks.extendTo(index);
    else marks.tap(index, apart);
    apart = false;
  }),
  drag: (from, to) => editWords(() => (marks.underlined = marks.between(from, to))),
  drop: (from, to) => editWords(() => {
    marks.add(marks.between(from, to));
    apart = false;
  }),
  cancel: dropUnderline,
});

function actionOf(key, shift) {
  if (key === "enter") return screen === "item" ? () => edit(submit) : () => press("start", "next", "retry");
  if (key === "b") return () => press("back");
  if (screen !== "item" || (key in ARROWS && !marks.units.length)) return null;
  if (key in ARROWS) {
    return () => edit(() => {
      marks.moveCursor(ARROWS[key], shift && !hasChoices());
      unitElements()[marks.cursor].scrollIntoView({ block: "nearest" });
    });
  }
  if (/^[1-9]$/.test(key)) return key <= state.step.candidates.length ? () => choose(key - 1) : null;
  return {
    " ": () => (hasChoices() ? marks.cursor !== null && choose(marks.cursor) : edit(() => marks.toggleAtCursor())),
    backspace: () => edit(() => marks.remove(marks.ranges.at(-1))),
    escape: () => (marks.underlined ? dropUnderline() : press("cancel")),
    n: () => press("none"),
  }[key];
}

document.addEventListener("keydown", (event) => {
  const onButton = event.target.tagName === "BUTTON" && [" ", "Enter"].includes(event.key);
  const key = event.key.toLowerCase();
  const action = !(event.ctrlKey || event.metaKey || event.altKey || onButton) && actionOf(key, event.shiftKey);
  if (!action) return;
  event.preventDefault();
  // A key that is held or bounces must not answer the next item too. Nor must two digits that are hit together.
  const kind = key.replace(/\d/, "digit");
  const repeated = event.repeat || (kind === lastKey && document.body.classList.contains("settling"));
  lastKey = kind;
  if (key in ARROWS || !repeated) action();
});

history.scrollRestoration = "manual";
load(resume);
