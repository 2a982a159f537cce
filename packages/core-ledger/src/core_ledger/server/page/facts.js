// "What is remembered": the profile, and changing it.

import { edit, events, get, post, session } from "./api.js";
import {
  button,
  confirm,
  empty,
  fewAtFirst,
  field,
  fill,
  h,
  heading,
  load,
  said,
  tag,
  toast,
} from "./dom.js";
import { forget } from "./forgetting.js";
import { timelines } from "./timelines.js";
import { count, messageLink, period, person, shortened, topic, valueText } from "./words.js";

export function factsView() {
  const content = h("div");
  const filter = h("input", { type: "search", placeholder: "Find a fact", "aria-label": "Find a fact" });
  const refresh = () => load(content, draw, { quietly: true });

  async function draw() {
    const [{ facts }, { claims }, pins] = await Promise.all([
      post("profile"),
      post("claims", { history: true }),
      events({ pinned: true }),
    ]);
    const all = timelines(facts, claims);
    filter.hidden = !all.length;
    if (!all.length) return noFacts(await get("stats"), refresh);
    const view = { refresh, pinned: new Set(pins.map((event) => event.source_id)) };
    const list = h("div");
    filter.oninput = () => fill(list, subjects(matching(all, filter.value), view));
    return filter.oninput();
  }

  filter.hidden = true;
  load(content, draw);
  const { write, has_model } = session.access;
  const actions = write && [
    has_model && button("Look for new facts", () => findFacts().then(refresh)),
    button("Add a fact", async () => (await addFact()) && refresh()),
  ];
  return [
    heading("What is remembered", "What your assistant takes to be true, and why.", filter, actions),
    content,
  ];
}

function matching(all, query) {
  const words = query.toLowerCase().split(/\s+/);
  return all.filter(({ subject, topic, facts, others }) => {
    const text = [subject, topic, ...[...facts, ...others].map((each) => each.value)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

function subjects(shown, view) {
  if (!shown.length) return empty("No fact has those words", h("p", "History searches all that was said."));
  const groups = [...Map.groupBy(shown, (each) => each.subject.toLowerCase()).values()];
  const subject = (topics) =>
    h(
      "section",
      said("h2", topics[0].subject === "You" ? "About you" : topics[0].subject),
      fewAtFirst(h("div.card.flush"), topics, (each) => timeline(each, view), 50),
    );
  return fewAtFirst(h("div"), groups, subject, 20, 20);
}

function timeline({ topic, project, facts, others }, view) {
  const entries = [
    ...facts.map((fact) => () => inForce(fact, view)),
    ...others.map((each) => () => other(each, view)),
  ];
  const shown = fewAtFirst(h("ol.timeline"), entries, (draw) => draw(), Math.min(facts.length, 20) + 2);
  return h("div.topic", h("div", said("h3", topic), project && tag(`Project: ${project}`)), h("div", shown));
}

/** A button that names its fact to a screen reader, and draws the profile again if it changed anything. */
function action(label, fact, change, view, kind = "quiet") {
  const name = `${label}: ${shortened(valueText(fact.value), 60)}`;
  return button(label, async () => (await change(fact)) && view.refresh(), kind, { "aria-label": name });
}

function inForce(fact, view) {
  const pins = fact.source_ids.filter((id) => view.pinned.has(id));
  const times = fact.source_ids.length;
  return h(
    "li.now",
    h(
      "div.value",
      said("strong", shortened(valueText(fact.value), 600)),
      h("span.meta", period(fact.since, fact.until)),
      pins.length > 0 && tag("Pinned", "good"),
      fact.disputed && tag("Sources disagree", "warning"),
    ),
    session.access.write &&
      h(
        "div.actions",
        action("Correct", fact, correct, view),
        action("End", fact, end, view),
        action(pins.length ? "Unpin" : "Pin", fact, () => pin(fact, pins), view),
        action("Forget", fact, forgetFact, view, "quiet.risky"),
      ),
    h(
      "div.source",
      h(
        "a",
        { href: messageLink(fact.source_ids.at(-1)), title: "Open the conversation" },
        said("q", shortened(fact.quote, 300)),
      ),
      times > 1 && h("span.meta", `Said ${times} times`),
    ),
  );
}

function other(claim, view) {
  const label = { retracted: "Was never true", future: "Still to come" }[claim.status];
  return h(
    "li.other",
    h(
      "div.value",
      h("a", { href: messageLink(claim.source_id), dir: "auto" }, shortened(valueText(claim.value), 600)),
      claim.status !== "retracted" && h("span.meta", period(claim.valid_from, claim.valid_to)),
      label && tag(label),
    ),
    session.access.write && h("div.actions", action("Forget", claim, forgetFact, view, "quiet.risky")),
  );
}

const named = (fact) => `${person(fact.subject)} · ${topic(fact.predicate)}`;

function correct(fact) {
  const input = h("input", { value: valueText(fact.value), required: true, pattern: ".*\\S.*", dir: "auto" });
  input.onfocus = () => input.select();
  return confirm({
    title: "Correct this fact",
    body: field(named(fact), input, "The new value counts from now. The old one stays on the timeline."),
    label: "Save",
    async action() {
      await post("correct", { fact: fact.id, value: ofSameKind(input.value.trim(), fact.value) });
      toast("Corrected.");
    },
  });
}

/** A number stays a number, and yes or no stays true or false. */
function ofSameKind(text, old) {
  if (typeof old === "number" && String(Number(text)) === text) return Number(text);
  return typeof old === "boolean" && /^(yes|no)$/i.test(text) ? /^yes$/i.test(text) : text;
}

const end = (fact) =>
  confirm({
    title: "Is this no longer true?",
    body: [
      said("p", `${named(fact)}: `, h("strong", shortened(valueText(fact.value), 300))),
      h("p.meta", "It will be remembered as true until today. To erase it altogether, choose Forget."),
    ],
    label: "End it",
    async action() {
      await post("correct", { fact: fact.id, value: null });
      toast("Ended.");
    },
  });

async function pin(fact, pins) {
  for (const id of pins.length ? pins : fact.source_ids.slice(-1)) await edit(id, { pinned: !pins.length });
  toast(pins.length ? "Unpinned." : "Pinned. Its message now leads your assistant’s briefing.");
  return true;
}

const forgetFact = ({ subject, predicate, value, project }) =>
  forget(
    "Forget this fact?",
    { fact: { subject, predicate, value, project } },
    "A value that it replaced may count again.",
  );

function addFact() {
  const input = (attributes) =>
    h("input", { required: true, pattern: ".*\\S.*", dir: "auto", ...attributes });
  const inputs = [input({ value: "Me" }), input({ autofocus: true }), input()];
  return confirm({
    title: "Add a fact",
    body: [
      field("About whom", inputs[0]),
      field("Topic", inputs[1], "Such as “allergy” or “home town”"),
      field("What is true", inputs[2]),
    ],
    label: "Add",
    async action() {
      const [about, predicate, value] = inputs.map((each) => each.value.trim());
      const isOwn = person(about) === "You";
      const text = `${isOwn ? "My" : `${about}'s`} ${predicate}: ${value}`;
      const claim = { subject: isOwn ? "user" : about, predicate, value, quote: text };
      await post("events", { text, speaker: "user", claims: [claim] });
      toast("Added.");
    },
  });
}

async function findFacts() {
  toast("Reading your conversations. This can take some minutes.");
  const { events: read, claims: found, pending, errors, busy } = await post("consolidate");
  if (busy) return toast("Your conversations are being read already. Look again soon.");
  if (errors.length && !read) throw new Error(`The language model failed: ${errors[0]}`);
  const left = pending ? ` ${count(pending, "message")} still to read.` : "";
  toast(`Read ${count(read, "message")} and found ${count(found, "fact")}.${left}`);
}

function noFacts({ events: messages }, refresh) {
  const { write, has_model } = session.access;
  const what = h(
    "p",
    "Facts are things such as where you live or what you like. They are found in what you say.",
  );
  if (!messages) {
    const start = h("a.button.primary", { href: "#data" }, "Bring in your conversations");
    return empty("Nothing is remembered yet", what, write && start);
  }
  const kept = [
    "Your assistant can already draw on the ",
    h("a", { href: "#history" }, count(messages, "message")),
  ];
  const how = has_model
    ? write && button("Find facts now", () => findFacts().then(refresh), "primary")
    : [
        h("p", "To find facts, the server needs a language model. Whoever runs it can start it like this:"),
        h("code", "core-ledger serve memory.db --llm URL --model NAME"),
      ];
  return empty("No facts yet", what, h("p", kept, " kept here."), how);
}
