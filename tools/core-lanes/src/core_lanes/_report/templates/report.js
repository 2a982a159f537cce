"use strict";
// The list of questions. What a system or a data set wrote only ever becomes a text node.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const { batch, questions } = JSON.parse(byId("question-index").textContent);
const rows = questions
  .flatMap((question, number) => question.answers.map((answer, place) => ({ question, number, answer, place })))
  .sort((a, b) => (a.answer.rank ?? 1e9) - (b.answer.rank ?? 1e9));
const filters = byId("filters").elements;
const OUTCOMES = {
  "": () => true,
  worse: ({ answer }) => answer.worse === true,
  better: ({ answer }) => answer.worse === false,
  missed: ({ answer }) => answer.score === 0,
  partly: ({ answer }) => answer.score > 0 && answer.score < 1,
  found: ({ answer }) => answer.score === 1 && !answer.worse,
  behind: ({ question, answer }) => question.answers.some((other) => other.score > answer.score),
};
let page = 0;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function badge({ score, other, worse }) {
  if (other) return element("span", `badge ${worse ? "missed" : "found"}`, worse ? "worse" : "better");
  const outcome = score === 1 ? "found" : score === 0 ? "missed" : "partly";
  return element("span", `badge ${outcome}`, outcome === "partly" ? `${Math.min(99, Math.round(score * 100))}% found` : outcome);
}

async function textsOf(number) {
  const packed = byId(`batch-${Math.floor(number / batch)}`).textContent;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json())[number % batch];
}

// Marks the lines that `other` lacks.
function contextOf(text, other, tag) {
  if (text === null) return element("p", "quiet", "Not kept, since it holds all the gold.");
  if (!text) return element("p", "quiet", "Empty.");
  const shared = new Set((other ?? text).split("\n"));
  const lines = text.split("\n").map((line) => (shared.has(line) ? `${line}\n` : element(tag, "", `${line}\n`)));
  return element("pre", "", ...lines);
}

function column(title, answer, { context, trace, before }) {
  const parts = [element("h4", "", `${title}${answer.at ? `, at ${answer.at}` : ""} `, badge(answer)), contextOf(context, before, "ins")];
  if (trace) parts.push(element("details", "", element("summary", "quiet", "Trace"), element("pre", "", trace)));
  return element("div", "", ...parts);
}

async function open({ question, number, answer, place }, details) {
  const { gold, answers } = await textsOf(number);
  const { before, context } = answers[place];
  const columns = [column(answer.system, answer, answers[place])];
  if (before !== undefined) {
    const title = element("h4", "", `${answer.system}, as recorded`);
    columns.unshift(element("div", "", title, contextOf(before, context ?? undefined, "del")));
  }
  question.answers.forEach((other, its) => {
    // Side by side, contexts of different sizes would mislead.
    if (its !== place && other.at === answer.at) columns.push(column(other.system, other, { ...answers[its], before: undefined }));
  });
  details.append(
    element("h4", "", gold.length ? "Gold" : "No gold: the right context is an empty one"),
    ...gold.map((text) => element("pre", "gold", text)),
    element("div", "contexts", ...columns),
  );
  for (const context of details.querySelectorAll("pre:has(del, ins)")) {
    context.scrollTop = context.querySelector("del, ins").offsetTop - 60;
  }
}

function entry(row) {
  const { question, answer } = row;
  const about = [answer.system, question.lane, question.type, question.id].join(" · ");
  const change = answer.change ? element("span", answer.worse ? "worse" : "better", `${answer.change} · `) : "";
  const summary = element("summary", "", badge(answer), ` ${question.text}`, element("p", "quiet", change, about));
  const details = element("details", "question", summary);
  details.addEventListener("toggle", () => open(row, details), { once: true });
  return details;
}

function show() {
  const { lane, system, type, outcome } = Object.fromEntries(new FormData(byId("filters")));
  const words = filters.words.value.trim().toLowerCase();
  const chosen = rows.filter(
    (row) =>
      (!lane || row.question.lane === lane) &&
      (!system || row.answer.system === system) &&
      (!type || row.question.type === type) &&
      OUTCOMES[outcome](row) &&
      (!words || `${row.question.text} ${row.question.id}`.toLowerCase().includes(words)),
  );
  const start = page * PAGE;
  const shown = chosen.slice(start, start + PAGE);
  const [first, last, all] = [start + 1, start + shown.length, chosen.length].map((n) => n.toLocaleString("en"));
  byId("question-list").replaceChildren(...shown.map(entry));
  byId("count").textContent = shown.length ? `${first} to ${last} of ${all}` : "No question matches";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE >= chosen.length;
}

function turnTo(number) {
  page = number;
  show();
}

for (const [name, of] of Object.entries({
  lane: (row) => row.question.lane,
  system: (row) => row.answer.system,
  type: (row) => row.question.type,
})) {
  for (const value of [...new Set(rows.map(of))].sort()) filters[name].add(new Option(value, value));
}
filters.outcome.value = ["worse", "missed", ""].find((outcome) => rows.some(OUTCOMES[outcome]));
byId("filters").addEventListener("input", () => turnTo(0));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
show();
