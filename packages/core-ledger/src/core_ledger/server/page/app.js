// Signing in, the menu, and which view the address names.

import { request, saveToken, session, signOut } from "./api.js";
import { askView } from "./ask.js";
import { dataView } from "./data.js";
import { busy, button, confirm, empty, field, fill, form, h, icon, problem, select, tag } from "./dom.js";
import { factsView } from "./facts.js";
import { historyView } from "./history.js";

const VIEWS = {
  facts: ["Remembered", factsView],
  ask: ["Ask", askView],
  history: ["History", historyView],
  data: ["Your data", dataView],
};
const CHOSEN = "core-ledger memory";
const [header, main] = ["header", "main"].map((name) => document.querySelector(name));
const brand = () => h("div.brand", h("img", { src: "page/icon.svg", alt: "" }), "Memory");
const json = async (...parts) => (await request(...parts)).json();

async function start() {
  try {
    await acceptInvitation();
    if (!session.token) return signIn();
    const [access, { namespaces }] = await Promise.all([json("GET", "token"), json("GET", "namespaces")]);
    const names = [...new Set([...namespaces, ...access.namespaces])];
    if (!names.length) names.push(`${access.prefixes[0]}default`);
    session.namespace =
      [localStorage.getItem(CHOSEN), "default"].find((name) => names.includes(name)) ?? names[0];
    session.access = access;
    drawMenu(names);
    route();
  } catch (error) {
    if (error.status === 401 || error.status === 403) return signIn(error);
    fill(main, empty("That did not work", problem(error), button("Try again", start)));
  }
}

async function acceptInvitation() {
  const invitation = location.hash.match(/^#invitation=([\w-]+)/)?.[1];
  if (!invitation) return;
  try {
    saveToken((await json("POST", "invitation", {}, invitation)).token);
  } catch (error) {
    // Someone who is signed in has most likely opened their link a second time.
    if (error.status !== 401 || !session.token) throw error;
  }
  history.replaceState(null, "", location.pathname);
}

function signIn(error) {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "off",
  });
  const [errors, submit] = [h("div", error && problem(error)), h("button.primary", "Open")];
  async function open() {
    await request("GET", "token", undefined, input.value.trim());
    saveToken(input.value.trim());
    history.replaceState(null, "", location.pathname);
    await start();
  }
  fill(header);
  fill(
    main,
    form(
      "form.card.sign-in",
      () => busy(submit, open, (failure) => fill(errors, problem(failure))),
      brand(),
      h("h1", "See what is remembered"),
      h("p", "Open the link that you were given, or paste your access token."),
      field("Access token", input),
      errors,
      submit,
      h("p.meta", "Do you run this server? This command prints a new link:"),
      h("code", "core-ledger token add memory.db --all --link"),
    ),
  );
  input.focus();
}

const askToSignOut = () =>
  confirm({
    title: "Sign out?",
    body: h("p", "Nothing is erased. To come back, you will need a new link or an access token."),
    label: "Sign out",
    action: signOut,
  });

function drawMenu(names) {
  const whose = select(
    names.map((name) => [name, name]),
    session.namespace,
  );
  whose.onchange = () => {
    localStorage.setItem(CHOSEN, whose.value);
    history.replaceState(null, "", location.hash.split("?")[0]);
    location.reload();
  };
  const links = Object.entries(VIEWS).map(([name, [label]]) =>
    h("a", { href: `#${name}` }, icon(name), label),
  );
  fill(
    header,
    brand(),
    h("nav", { "aria-label": "Sections" }, links),
    h(
      "div.account",
      names.length > 1 && field("Whose memory", whose),
      !session.access.write && tag("View only"),
      button("Sign out", askToSignOut, "quiet"),
    ),
  );
}

function route() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "facts";
  const [label, view] = VIEWS[name];
  for (const link of header.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = `${label} · Memory`;
  fill(main, view(new URLSearchParams(query)));
  scrollTo(0, 0);
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#invitation=")) return location.reload();
  if (!session.access) return;
  route();
  main.querySelector("h1")?.focus();
});
// A file that is dropped beside its place would otherwise replace the page.
for (const kind of ["dragover", "drop"]) {
  addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
start();
