// The parts that every view is made of. Strings only ever become text nodes, so stored text stays text.

/** `h("p.note", {id: "x"}, "text", child)`. Attributes are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const ICONS = {
  facts: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8M4.5 20c1-3.5 4-5 7.5-5s6.5 1.5 7.5 5",
  ask: "M5 4h14a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2h-8l-5 4v-4H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2M8 9h8M8 12.5h5",
  history: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M12 7v5l3 2",
  data: "M3 5h18v4H3zM5 9v10h14V9M10 13h4",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v5h16v-5",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}

/** Stored text, in its own direction of writing. */
export const said = (selector, ...text) => h(selector, { dir: "auto" }, ...text);
export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const tag = (text, kind = "plain") => h(`span.tag.${kind}`, text);
export const empty = (title, ...rest) => h("div.card.empty", h("h2", title), rest);

export const heading = (title, about, ...actions) =>
  h(
    "div.heading",
    h("div", h("h1", { tabindex: -1, dir: "auto" }, title), h("p", about)),
    h("div.row", actions),
  );

export function select(choices, chosen, attributes = {}) {
  const options = choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", attributes, options);
}

let toastTimer;

export function toast(text) {
  const node = fill(document.getElementById("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), 7000);
}

/** Runs one action at a time. The control is not disabled, because that would take the focus from it. */
export async function busy(control, action, onError = (error) => toast(error.message)) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    onError(error);
  } finally {
    control.ariaBusy = null;
  }
}

export function button(label, action, kind = "plain", attributes = {}) {
  const node = h(`button.${kind}`, { type: "button", ...attributes }, label);
  node.onclick = () => busy(node, action);
  return node;
}

export const form = (selector, submit, ...children) =>
  h(selector, { onsubmit: (event) => (event.preventDefault(), submit()) }, children);

const latestLoad = new WeakMap();

/**
 * Fills `node` with what `make` gives, with a placeholder until then and a way to try again if it fails.
 * With `quietly`, what is there stays until the new is ready, and so does the reader's place.
 */
export async function load(node, make, { quietly = false } = {}) {
  const turn = Symbol();
  latestLoad.set(node, turn);
  if (!quietly) fill(node, h("div.loading", { role: "status" }, "Loading…"));
  const content = await make().catch((error) =>
    empty(
      "That did not work",
      problem(error),
      button("Try again", () => load(node, make)),
    ),
  );
  if (latestLoad.get(node) !== turn) return;
  const focused = node.contains(document.activeElement) && document.activeElement;
  const place = [...node.querySelectorAll("button, a")].indexOf(focused);
  fill(node, content);
  const controls = [...node.querySelectorAll("button, a")];
  if (focused)
    (controls[place] ?? controls.at(-1) ?? document.querySelector("h1")).focus({ preventScroll: true });
}

/** Shows the first few items, and more each time that its button is pressed. */
export function fewAtFirst(list, items, draw, first, step = 100) {
  let shown = 0;
  const more = button("", () => show(step)?.querySelector("a, button")?.focus(), "quiet");
  function show(count) {
    const nodes = items.slice(shown, (shown += count)).map(draw);
    list.append(...nodes);
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString()})`;
    return nodes[0];
  }
  show(first);
  return [list, more];
}

/** A dialog that does `action` when confirmed, and stays open if that fails. Resolves to whether it was done. */
export function confirm({ title, body, label, action, danger = false }) {
  const errors = h("div");
  const submit = h(danger ? "button.danger" : "button.primary", label);
  const cancel = button("Cancel", () => submit.ariaBusy || dialog.close(), "plain", { autofocus: danger });
  const run = async () => (await action(), dialog.close("done"));
  const dialog = h(
    "dialog",
    { "aria-labelledby": "dialog-title", oncancel: () => !submit.ariaBusy },
    form(
      "form",
      () => busy(submit, run, (error) => fill(errors, problem(error))),
      h("h2", { id: "dialog-title" }, title),
      h("div.body", body),
      errors,
      h("div.row.end", cancel, submit),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue === "done"));
  });
}
