// One conversation, and changing its messages.

import { edit, events, session, versions } from "./api.js";
import { button, confirm, empty, field, fill, h, heading, load, said, tag, toast } from "./dom.js";
import { forget } from "./forgetting.js";
import { day, person, sentence, shortened, when } from "./words.js";

const PAGE = 500;
const LONG_TEXT = 2000;

/** The conversation that holds the message `id`: from its start if `whole`, and else around that message. */
export function conversationView(id, whole) {
  const content = h("div");
  load(content, () => draw(id, whole)).then(() => {
    const target = content.querySelector(".target") ?? content.querySelector("h1");
    target?.focus({ preventScroll: true });
    if (!whole) target?.scrollIntoView({ block: "center" });
  });
  return [h("a.back", { href: "#history" }, "← History"), content];
}

async function draw(id, whole) {
  const [first] = await events({ source_id: id });
  if (!first)
    return empty("This message is no longer kept", h("p", "It was forgotten or removed, or has expired."));
  const scope = first.session === null ? { source_id: id } : { session: first.session };
  const list = h("ol.messages");
  const shown = [];
  // An edited or pinned message arrives last, but belongs where it first stood.
  const arrivals = new Map();
  const asFirstStored = (event) => ({
    ...event,
    recorded_at: arrivals.get(event.source_id) ?? event.recorded_at,
  });
  async function read(filters) {
    const found = await events(filters);
    const unknown = found.filter((event) => !arrivals.has(event.source_id));
    for (const event of unknown) {
      const [original] = event.version > 1 ? await versions(event.source_id) : [event];
      arrivals.set(event.source_id, original.recorded_at);
    }
    return found;
  }

  function redraw(changed) {
    shown.sort((a, b) => inOrderSaid(asFirstStored(a.event), asFirstStored(b.event)));
    fill(
      list,
      shown.map((each) => each.node),
    );
    changed?.focus({ preventScroll: true });
    if (!shown.length) location.hash = "history";
  }

  function entry(event) {
    const node = message(event, refresh);
    node.classList.toggle("target", !whole && event.source_id === id);
    return { event, node };
  }

  /** Reads what is shown again, since forgetting a message can take its replies too. */
  async function refresh(changedId) {
    const place = shown.findIndex((each) => each.event.source_id === changedId);
    const found = await events({ source_id: shown.map((each) => each.event.source_id) });
    const byId = new Map(found.map((event) => [event.source_id, event]));
    const kept = shown.map((each) => byId.get(each.event.source_id)).filter(Boolean);
    shown.splice(0, shown.length, ...kept.map(entry));
    redraw((shown[place] ?? shown.at(-1))?.node);
  }

  /** A button that adds the next page in one direction. It gives the first page now. */
  async function pager(label, backwards, start) {
    let position = start;
    const more = button(label, async () => redraw(await next()));
    async function next() {
      const found = await read({ ...scope, ...position, newest_first: backwards, limit: PAGE + 1 });
      more.hidden = found.length <= PAGE;
      position = { start: found[PAGE]?.source_id };
      const known = new Set(shown.map((each) => each.event.source_id));
      const added = found
        .slice(0, PAGE)
        .filter((event) => !known.has(event.source_id))
        .map(entry);
      if (backwards) shown.unshift(...added.toReversed());
      else shown.push(...added);
      return added[0]?.node;
    }
    await next();
    return h("div.row.centre", more);
  }

  const later = await pager("Show later messages", false, whole ? {} : { start: id });
  const earlier = !whole && (await pager("Show earlier messages", true, { after: id }));
  if (!shown.some((each) => each.event.source_id === id)) shown.unshift(entry(first));
  redraw();
  const [title, project] = [first.metadata.title, first.metadata.project].map(
    (each) => typeof each === "string" && each,
  );
  const forgetAll = async () =>
    (await forget("Forget this conversation?", scope)) && (location.hash = "history");
  return [
    heading(
      title || (first.session === null ? "Message" : "Conversation"),
      sentence(
        first.precision !== "undated" && day(shown[0].event.occurred_at, { dateStyle: "full" }),
        project,
      ),
      session.access.write && first.session !== null && button("Forget conversation", forgetAll, "risky"),
    ),
    earlier,
    list,
    later,
  ];
}

/** `Date` would drop the microseconds, which tell apart the messages of one import. */
const microseconds = (time) => 1000 * Date.parse(time) + Number(time.match(/\.\d{3}(\d{3})/)?.[1] ?? 0);

function inOrderSaid(a, b) {
  const said = (event) => microseconds(event.precision === "undated" ? event.recorded_at : event.occurred_at);
  return said(a) - said(b) || microseconds(a.recorded_at) - microseconds(b.recorded_at);
}

function message(event, refresh) {
  const { source_id: id, speaker, pinned } = event;
  const action = (label, change, kind = "quiet") =>
    button(label, async () => (await change()) && refresh(id), kind, {
      "aria-label": `${label}: ${shortened(event.text, 40)}`,
    });
  const text = said("div.text", shortened(event.text, LONG_TEXT));
  const showAll = button("Show all", () => (fill(text, event.text), node.focus(), showAll.remove()), "quiet");
  const node = h(
    speaker && person(speaker) === "You" ? "li.card.own" : "li.card",
    { tabindex: -1 },
    h(
      "div.row",
      speaker && said("strong", person(speaker)),
      h("span.meta", when(event)),
      pinned && tag("Pinned", "good"),
      event.expires_at && tag(`Expires ${day(event.expires_at)}`, "warning"),
      session.access.write &&
        h(
          "div.actions",
          action("Edit", () => editText(event)),
          action(pinned ? "Unpin" : "Pin", () => edit(id, { pinned: !pinned })),
          action("Forget", () => forget("Forget this message?", { source_id: id }), "quiet.risky"),
        ),
    ),
    text,
    text.textContent !== event.text && showAll,
    event.version > 1 && earlierWording(event),
  );
  return node;
}

function earlierWording(event) {
  const content = h("div");
  async function draw() {
    const texts = new Set((await versions(event.source_id)).map((version) => version.text));
    const earlier = [...texts].filter((text) => text && text !== event.text);
    return earlier.length
      ? earlier.map((text) => said("blockquote.text", text))
      : h("p", "The words are the same.");
  }
  return h(
    "details",
    { ontoggle: () => content.firstChild || load(content, draw) },
    h("summary", "Earlier versions"),
    content,
  );
}

function editText({ source_id: id, text, version, occurred_at: time, precision }) {
  const input = h("textarea", { rows: 8, required: true, dir: "auto" }, text);
  const unchanged = input.value; // A text area has its own line endings.
  const hint =
    "Facts found in the old words are dropped. Those words are kept as an earlier version until you forget the message.";
  return confirm({
    title: "Edit this message",
    body: field("Message", input, hint),
    label: "Save",
    async action() {
      if (input.value === unchanged) return;
      const occurred_at = { instant: time, day: time.slice(0, 10), undated: "undated" }[precision];
      await edit(id, { text: input.value, occurred_at, if_version: version }).catch((error) => {
        throw error.status === 409
          ? new Error("It was changed elsewhere meanwhile. Reload to see how.")
          : error;
      });
      toast("Saved.");
    },
  });
}
