// Requests to the server, and who is signed in.

const TOKEN = "core-ledger token";

/**
 * `access` is what the token allows, and `namespace` the memory that is shown. Once signed in, none of this
 * changes without a reload, so an action cannot land in another memory than the one that it was shown in.
 */
export const session = { token: localStorage.getItem(TOKEN), access: null, namespace: null };
export const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const saveToken = (token) => localStorage.setItem(TOKEN, (session.token = token));

export function signOut() {
  localStorage.removeItem(TOKEN);
  location.reload();
}

const unreachable = () => new Error("The server does not answer. Check that it is running, then try again.");

function failure(status, fields) {
  const message = fields?.message ?? `The server could not do this (status ${status}). Try again.`;
  return Object.assign(new Error(message[0].toUpperCase() + message.slice(1)), { status });
}

/** The last request, if it got no answer. Trying it again sends the same key, so a write is done once. */
let unanswered = null;

export async function request(method, path, body, token = session.token) {
  const asked = JSON.stringify([method, path, body]);
  const key = unanswered?.asked === asked ? unanswered.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = {
    Authorization: `Bearer ${token}`,
    "Content-Type": "application/json",
    "Idempotency-Key": key,
  };
  const response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => null);
  unanswered = response?.status < 500 ? null : { asked, key };
  if (!response) throw unreachable();
  if (response.ok) return response;
  if (response.status === 401 && session.access) location.reload(); // The token was revoked.
  throw failure(response.status, await response.json().catch(() => null));
}

const inMemory = (path) => `namespaces/${encodeURIComponent(session.namespace)}/${path}`;
const json = async (method, path, body) => (await request(method, inMemory(path), body)).json();

export const get = (path) => json("GET", path);
export const post = (path, body = {}) => json("POST", path, body);
export const edit = (id, changes) => json("PATCH", `events/${encodeURIComponent(id)}`, changes);
export const versions = async (id) => (await get(`events/${encodeURIComponent(id)}/history`)).events;
export const exported = async () => (await request("GET", inMemory("export"))).blob();

/** The whole lines of an answer so far. */
const lines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

export async function events(filters) {
  const found = lines(await (await request("POST", inMemory("events/list"), filters)).text());
  if (found.at(-1)?.error) throw failure(500, found.at(-1));
  return found;
}

/** Imports a file, and calls `report(step, share)` on the way. `fetch` cannot tell how much it has sent. */
export function upload(file, options, report) {
  const query = new URLSearchParams({ filename: file.name, timezone, ...options });
  const sending = new XMLHttpRequest();
  sending.open("POST", `v1/${inMemory("import")}?${query}`);
  sending.setRequestHeader("Authorization", `Bearer ${session.token}`);
  sending.setRequestHeader("Content-Type", "application/octet-stream");
  sending.setRequestHeader("Accept", "application/x-ndjson");
  sending.upload.onprogress = ({ loaded, total }) => report("sending", loaded / (total || 1));
  sending.onprogress = () => {
    const last = sending.status === 200 && lines(sending.responseText).at(-1);
    if (last?.total) report("reading", last.done / last.total);
  };
  return new Promise((resolve, reject) => {
    sending.onerror = () => reject(unreachable());
    sending.onload = () => {
      const isOurs = sending.getResponseHeader("Content-Type")?.includes("json");
      const last = isOurs ? JSON.parse(sending.responseText.trim().split("\n").at(-1)) : null;
      if (last && "stored" in last) resolve(last);
      else reject(failure(sending.status, last));
    };
    sending.send(file);
  });
}
