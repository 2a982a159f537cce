// Bringing in a file: choose it, see what it holds, and then import it.

import { upload } from "./api.js";
import { button, field, fill, h, icon, problem, said, select } from "./dom.js";
import { count, day, person, sentence, shortened } from "./words.js";

// What a file can leave open. A question is asked once the importer names its flag as a remedy.
const QUESTIONS = [
  {
    flag: "--date-order",
    option: "date_order",
    text: "How does this file write its dates?",
    answers: { dmy: "Day first: 31/12/2025", mdy: "Month first: 12/31/2025", ymd: "Year first: 2025/12/31" },
  },
  {
    flag: "--encoding",
    option: "encoding",
    text: "If letters look wrong, which alphabet is it in?",
    answers: {
      "utf-8": "Any (UTF-8)",
      cp1252: "Western European",
      cp1250: "Central European",
      cp1251: "Cyrillic",
      cp932: "Japanese",
      gb18030: "Chinese",
      cp949: "Korean",
    },
  },
  {
    flag: "--format text",
    option: "format",
    text: "How should it be read?",
    answers: { text: "As plain text" },
  },
];
const MOST_REFUSALS = 20;

export function importer(onImported) {
  const stage = h("div.stage", { tabindex: -1 });
  const show = (...content) => fill(stage, content).focus({ preventScroll: true });
  const again = (label) => button(label, () => show(dropZone(preview)));

  /** The summary, or null after showing why there is none. */
  async function send(file, options, doing) {
    const [label, bar] = [h("p", { role: "status" }, "Sending…"), h("progress", { "aria-label": doing })];
    show(said("h3", file.name), label, bar);
    function report(step, share) {
      label.textContent = step === "sending" ? "Sending…" : `${doing}…`;
      bar.value = share;
    }
    try {
      return await upload(file, options, report);
    } catch (error) {
      const retry = button("Try again", () => preview(file, { ...options, dry_run: true }));
      show(said("h3", file.name), problem(error), h("div.row", retry, again("Choose another file")));
      return null;
    }
  }

  async function preview(file, options = {}) {
    const found = await send(file, { ...options, dry_run: true }, "Reading");
    if (!found) return;
    const hasChanges = found.stored + found.updated + found.retired + found.claims > 0;
    const days = found.first_day && [...new Set([day(found.first_day), day(found.last_day)])].join(" to ");
    show(
      said("h3", file.name),
      h(
        "p",
        h("strong", count(found.stored, "new message")),
        days && `, ${days}`,
        ". Nothing is stored yet.",
      ),
      found.preview.length > 0 && h("ul.preview", { tabindex: 0 }, found.preview.map(sample)),
      account(found),
      choices(found, options, (changed) => preview(file, changed)),
      h(
        "div.row",
        hasChanges && button("Import", () => run(file, options), "primary"),
        again(hasChanges ? "Cancel" : "Choose another file"),
      ),
    );
  }

  async function run(file, options) {
    const done = await send(file, { ...options, dry_run: false }, "Importing");
    onImported();
    if (!done) return;
    show(
      h("h3", `Imported ${count(done.stored, "message")}`),
      account(done),
      h(
        "div.row",
        h("a.button.primary", { href: "#history" }, "See them in History"),
        again("Bring in another"),
      ),
    );
  }

  return h("div.card", h("h2", "Bring in conversations"), fill(stage, dropZone(preview)));
}

function dropZone(onFile) {
  const input = h("input.unseen", { type: "file", onchange: () => input.files[0] && onFile(input.files[0]) });
  const zone = h(
    "label.drop",
    icon("upload"),
    h("strong", "Drop an export here, or choose a file"),
    h(
      "span.meta",
      "From ChatGPT, Claude, WhatsApp and others, or notes, a table or a download from here. A zip is fine.",
    ),
    input,
  );
  zone.ondragover = (event) => (event.preventDefault(), zone.classList.add("over"));
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const { files, items } = event.dataTransfer;
    zone.querySelector(".problem")?.remove();
    if (files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory) onFile(files[0]);
    else
      zone.append(
        problem(new Error("Drop one file at a time. For a folder or several files, zip them first.")),
      );
  };
  return zone;
}

const sample = ({ speaker, time, text }) =>
  h(
    "li",
    h("div.meta", sentence(speaker && person(speaker), time && day(time))),
    said("div", shortened(text, 200)),
  );

/** What else happens, so that nothing is changed or left out unannounced. */
function account({ updated, retired, refused, refusals, notes, skipped_by_reason: skipped }) {
  const lines = [
    updated && `Changed since the last import: ${updated.toLocaleString()}`,
    retired && `No longer in the file, and so set aside: ${retired.toLocaleString()}`,
    ...Object.entries(skipped).map(([reason, number]) => `Left out: ${number.toLocaleString()} ${reason}`),
    ...notes.slice(0, MOST_REFUSALS).map(withoutFlags),
  ];
  const reason = ({ file, place, reason }) =>
    said("li", `${[file, place].filter(Boolean).join(", ")}: ${withoutFlags(reason)}`);
  return [
    h(
      "ul.notes",
      lines.filter(Boolean).map((line) => said("li", line)),
    ),
    refused > 0 &&
      h(
        "div.problem",
        h("strong", `${count(refused, "part")} could not be read`),
        h("ul.notes", refusals.slice(0, MOST_REFUSALS).map(reason)),
      ),
  ];
}

/** A remedy for the command line is of no use here. */
const withoutFlags = (text) => text.replace(/(;|, or) [^;,]*--[a-z].*/, "");

function choices(found, options, onChange) {
  function set(name, value) {
    const { [name]: _, ...others } = options;
    onChange(value ? { ...others, [name]: value } : others);
  }
  function question({ option, text, answers }) {
    const menu = select([["", "Work it out"], ...Object.entries(answers)], options[option] ?? "");
    menu.onchange = () => set(option, menu.value);
    return field(text, menu);
  }
  const remedies = [...found.refusals.map((each) => each.reason), ...found.notes].join();
  const restore = h("input", { type: "checkbox", checked: options.restore_forgotten });
  restore.onchange = () => set("restore_forgotten", restore.checked);
  return [
    QUESTIONS.filter(({ flag, option }) => remedies.includes(flag) || options[option]).map(question),
    (found.skipped_by_reason.forgotten || options.restore_forgotten) &&
      h("label.row.unbroken", restore, "Also bring back what I had forgotten or erased"),
  ];
}
