// "Ask": what a model would be given for a question, and why.

import { post, timezone } from "./api.js";
import { button, empty, field, form, h, heading, load, said, select, tag, toast } from "./dom.js";
import { capitalised, count, messageLink, person, shortened } from "./words.js";

const BUDGETS = [100, 200, 400, 1000, 2000, 4000, 8000];
const WORDS_PER_TOKEN = 0.75;
const VERDICTS = {
  supported: ["Likely holds the answer", "good"],
  partial: ["Related, but may not answer it", "warning"],
  none: ["No clear answer", "plain"],
};
// By the stage that spoke for an excerpt. Stages that only adjust the order give no reason.
const REASONS = {
  lexical: "Has words of your question",
  dense: "Close in meaning",
  "word-match": "Has similar words",
  rerank: "Judged a close match",
  names: "Said by the person asked about",
  dates: "From the time asked about",
  links: "Linked through a name",
  neighbours: "Next to a matching message",
  sessions: "In a matching conversation",
  updates: "A later word on the matter",
  successors: "A later word on the matter",
  entities: "States a remembered fact",
  facts: "States a remembered fact",
  essential: "Always worth knowing",
  validity: "Tells what holds now",
  reinforcement: "Was useful with these before",
  pinned: "Pinned",
  latest: "From the latest conversation",
  conversation: "From the latest conversation",
  self: "Something you said about yourself",
};
const STATUSES = { former: "No longer true", retracted: "Was never true", disputed: "Sources disagree" };

/** What was last asked, for coming back from an excerpt. It is kept out of the address. */
let last = null;

export function askView() {
  const query = h("input", { value: last?.query, placeholder: "Where do I live?", dir: "auto" });
  const sizes = BUDGETS.map((size) => [
    size,
    `About ${count(size * WORDS_PER_TOKEN, "word")} (${count(size, "token")})`,
  ]);
  const budget = select(sizes, last?.budget ?? 1000);
  const date = h("input", { type: "date", value: last?.as_of, max: "9999-12-31" });
  const result = h("div");

  function ask() {
    last = {
      query: query.value,
      budget: Number(budget.value),
      as_of: date.value || null,
      timezone,
    };
    load(result, async () => answer(await post("recall", last)));
  }

  budget.onchange = date.onchange = () => last && ask();
  if (last) ask();
  return [
    heading("Ask", "See what your assistant would be reminded of. Nothing that you ask here is stored."),
    form(
      "form.card.question",
      ask,
      field("Your question", query),
      field("Room for the answer", budget),
      field("As things stood on", date),
      h("button.primary", "Ask"),
    ),
    result,
  ];
}

function answer({ text, tokens, support, items }) {
  if (!text) {
    const hint = "Your assistant would be told nothing. Try other words, a later date or more room.";
    return empty("Nothing remembered bears on that", h("p", hint));
  }
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return h(
    "div.columns",
    h(
      "section",
      h("h2", "Exactly what the assistant gets"),
      h(
        "div.card",
        h(
          "div.row",
          { role: "status" },
          tag(...VERDICTS[support]),
          h("span.meta.grow", count(tokens, "token")),
          navigator.clipboard && button("Copy", copy, "quiet"),
        ),
        h("pre", text),
      ),
    ),
    h("section", h("h2", "Why each excerpt is there"), h("ol.card.flush", items.map(excerpt))),
  );
}

function excerpt({ mark, source_id, text, speaker, status, trace }) {
  const reasons = [...new Set(trace.channels.map((name) => REASONS[name]).filter(Boolean))].slice(0, 3);
  return h(
    "li",
    h(
      "a.entry",
      { href: messageLink(source_id) },
      h("div.meta", h("b", `[${mark}] `), speaker && person(speaker)),
      said("div.text", shortened(text, 280)),
      h(
        "div.tags",
        status && tag(STATUSES[status] ?? capitalised(status.replace("former", "out of date")), "warning"),
        (reasons.length ? reasons : ["Part of the general picture"]).map((reason) => tag(reason)),
      ),
    ),
  );
}
