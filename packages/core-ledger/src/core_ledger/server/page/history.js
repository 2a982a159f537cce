// "History": conversations by day and project, and searching them.

import { get, post, session, timezone } from "./api.js";
import { conversationView } from "./conversation.js";
import { button, empty, form, h, heading, load, said, select, tag } from "./dom.js";
import { clock, count, day, messageLink, person, sentence, shortened, when } from "./words.js";

const PAGE = 40;
const CONTEXT = 80;

/** The search and the project, for coming back from a conversation. */
const choice = { query: "", project: null };

export function historyView(address) {
  if (address.has("message")) return conversationView(address.get("message"), address.has("whole"));
  const label = "Search all that was said";
  const query = h("input.grow", {
    type: "search",
    value: choice.query,
    placeholder: label,
    "aria-label": label,
  });
  const [projects, content] = [h("span", { hidden: true }), h("div")];

  function show() {
    choice.query = query.value.trim();
    load(content, () => (choice.query ? hits({ ...choice }) : conversations(choice.project)));
  }

  async function offerProjects() {
    const names = [...new Set([...(await get("projects")).projects, choice.project].filter(Boolean))];
    const menu = select([["", "All projects"], ...names.map((name) => [name, name])], choice.project ?? "", {
      "aria-label": "Project",
      onchange: () => ((choice.project = menu.value || null), show()),
    });
    if (names.length) projects.replaceWith(menu);
  }

  query.oninput = () => query.value || show();
  show();
  offerProjects().catch(() => {}); // If the server is away, the list below says so.
  return [
    heading("History", "Everything that is kept, word for word."),
    form("form.row.search", show, query, projects, h("button.primary", "Search")),
    content,
  ];
}

/** A list that asks for its next page when its button is pressed. Null if it has nothing. */
async function paged(fetchPage, add) {
  const list = h("div");
  let offset = 0;
  const more = button("Show more", async () => (await next())[0]?.focus());
  async function next() {
    const found = await fetchPage({ limit: PAGE + 1, offset });
    offset += PAGE;
    more.hidden = found.length <= PAGE;
    return found.slice(0, PAGE).map((each) => add(list, each));
  }
  return (await next()).length ? [list, h("div.row.centre", more)] : null;
}

/** Adds an entry to the last section, or to a new one if that has another title. */
function addUnder(list, title, entry) {
  if (list.lastChild?.firstChild.textContent !== title)
    list.append(h("section", h("h2", title), h("ul.card.flush")));
  list.lastChild.lastChild.append(h("li", entry));
  return entry;
}

async function conversations(project) {
  const fetchPage = async (page) => (await post("conversations", { project, ...page })).conversations;
  const title = (each) => (each.precision === "undated" ? "No date" : day(each.end, { dateStyle: "full" }));
  return (
    (await paged(fetchPage, (list, each) => addUnder(list, title(each), conversation(each)))) ??
    empty(
      "No conversations yet",
      h("p", "They appear here once an assistant is connected to this memory, or you bring in earlier ones."),
      session.access.write && h("a.button.primary", { href: "#data" }, "Bring in your conversations"),
    )
  );
}

const conversation = ({ source_id, opening, title, project, events, end, precision }) =>
  h(
    "a.entry",
    { href: `${messageLink(source_id)}&whole` },
    said("strong.line", title ?? opening),
    title && said("div.line.meta", opening),
    h(
      "div.tags",
      h("span.meta", sentence(count(events, "message"), precision === "instant" && clock(end))),
      project && tag(project),
    ),
  );

async function hits({ query, project }) {
  const metadata = project && { project };
  const fetchPage = async (page) => (await post("search", { query, metadata, timezone, ...page })).hits;
  return (
    (await paged(fetchPage, (list, each) => addUnder(list, "Best matches first", hit(each, query)))) ??
    empty("Nothing found", h("p", project ? "Try other words, or all projects." : "Try other words."))
  );
}

function hit({ event, span: [start, end] }, query) {
  const characters = [...event.text];
  const from = Math.max(0, start - CONTEXT);
  const text = (from ? "…" : "") + shortened(characters.slice(from).join(""), end - from + CONTEXT);
  const project = event.metadata.project;
  return h(
    "a.entry",
    { href: messageLink(event.source_id) },
    h(
      "div.tags",
      h("span.meta", sentence(event.speaker && person(event.speaker), when(event))),
      typeof project === "string" && tag(project),
    ),
    said("div.text", marked(text, query)),
  );
}

function marked(text, query) {
  const words = query.match(/[\p{L}\p{N}]{3,}/gu); // Letters and digits mean nothing special in a pattern.
  if (!words) return text;
  return text
    .split(new RegExp(`(${words.join("|")})`, "iu"))
    .map((part, n) => (n % 2 ? h("mark", part) : part));
}
