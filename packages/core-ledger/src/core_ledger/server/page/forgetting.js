// Forgetting, which always shows first what will go.

import { events, post } from "./api.js";
import { confirm, field, h, said, toast } from "./dom.js";
import { count, person, sentence, shortened, topic, valueText, when } from "./words.js";

const MOST_SHOWN = 20;

/** `choice` is the arguments of the ledger's `forget`. Resolves to whether anything was forgotten. */
export async function forget(title, choice, note) {
  const { forgotten: ids } = await post("forget", { ...choice, dry_run: true });
  if (!ids.length) {
    toast("There is nothing to forget.");
    return true;
  }
  const [messages, { facts }] = await Promise.all([
    events({ source_id: ids.slice(0, MOST_SHOWN) }),
    post("profile"),
  ]);
  const going = new Set(ids);
  const lost = facts.filter((fact) => fact.source_ids.every((id) => going.has(id)));
  const typed = h("input", { required: true, pattern: "\\s*[Ee][Rr][Aa][Ss][Ee]\\s*", autocomplete: "off" });
  return confirm({
    title,
    danger: true,
    label: choice.everything ? "Erase everything" : `Forget ${count(ids.length, "message")}`,
    body: [
      h("p", `This erases ${count(ids.length, "message")} for good. It cannot be undone. `, note),
      preview(messages.map(messageLine), ids.length),
      messages.length < Math.min(ids.length, MOST_SHOWN) &&
        h("p.meta", "Some are not listed, because they have expired or were set aside."),
      lost.length > 0 && [
        h("h3", lost.length > 1 ? `These ${count(lost.length, "fact")} go too` : "This fact goes too"),
        preview(lost.slice(0, MOST_SHOWN).map(factLine), lost.length),
      ],
      choice.everything && field("Type “erase” to confirm", typed),
    ],
    async action() {
      // The ids keep out what has arrived since the preview.
      const { forgotten } = await post("forget", choice.everything ? choice : { ...choice, source_id: ids });
      toast(`Forgot ${count(forgotten, "message")}.`);
    },
  });
}

const preview = (lines, total) =>
  h(
    "ul.preview",
    { tabindex: 0 },
    lines,
    total > lines.length && h("li.meta", `and ${total - lines.length} more`),
  );

const messageLine = (event) =>
  h(
    "li",
    h("div.meta", sentence(event.speaker && person(event.speaker), when(event))),
    said("div", shortened(event.text, 240)),
  );

const factLine = ({ subject, predicate, value }) =>
  h(
    "li",
    h("div.meta", sentence(person(subject), topic(predicate))),
    said("div", shortened(valueText(value), 240)),
  );
