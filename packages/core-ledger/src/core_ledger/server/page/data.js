// "Your data": what is held, and bringing it in, taking it out and erasing it.

import { exported, get, session } from "./api.js";
import { button, h, heading, load, toast } from "./dom.js";
import { forget } from "./forgetting.js";
import { importer } from "./importing.js";

export function dataView() {
  const totals = h("div");
  const refresh = () => load(totals, drawTotals, { quietly: true });
  const eraseAll = async () => (await forget("Erase everything?", { everything: true })) && refresh();
  const offer = (title, about, control) =>
    h("div.card.row", h("div.grow", h("h2", title), h("p.meta", about)), control);
  load(totals, drawTotals);
  return [
    heading("Your data", "It is yours to bring in, take with you or erase."),
    totals,
    session.access.write && importer(refresh),
    offer(
      "Download everything",
      "One file with every message and fact. Bringing it in again restores them all.",
      button("Download", download),
    ),
    session.access.write &&
      offer(
        "Erase everything",
        "Removes every message and fact of this memory for good. You are shown what will go first.",
        button("Erase everything…", eraseAll, "risky"),
      ),
  ];
}

async function drawTotals() {
  const { events, sessions, text_bytes: bytes } = await get("stats");
  const [unit, size] = bytes < 1e6 ? ["kilobyte", bytes / 1e3] : ["megabyte", bytes / 1e6];
  const totals = {
    Messages: events.toLocaleString(),
    Conversations: sessions.toLocaleString(),
    Text: size.toLocaleString(undefined, { style: "unit", unit, maximumFractionDigits: 1 }),
  };
  return h(
    "dl.totals",
    Object.entries(totals).map(([name, total]) => h("div.card", h("dt", name), h("dd", total))),
  );
}

async function download() {
  const href = URL.createObjectURL(await exported());
  h("a", { href, download: `memory-${new Date().toISOString().slice(0, 10)}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  toast("Your download has started.");
}
