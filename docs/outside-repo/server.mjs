// The same memory in JavaScript, with no dependencies.
//
//   core-lanes run all --system 'cmd:node server.mjs'
//   node server.mjs 8000 & core-lanes run all --system http://127.0.0.1:8000
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const notes = new Map();
const words = (line) => new Set(line.toLowerCase().match(/[\p{L}\p{N}]{4,}/gu));

const methods = {
  describe: () => ({ protocol: 1, name: "notes-js", methods: ["reset"], reproducible: true }),

  reset: () => notes.clear(),

  add({ namespace, events }) {
    if (!notes.has(namespace)) notes.set(namespace, []);
    for (const { source_id, text, speaker, occurred_at } of events) {
      const line = `${occurred_at?.slice(0, 10) ?? ""} ${speaker ?? ""}: ${text}`;
      notes.get(namespace).push({ source_id, text: line, words: words(line) });
    }
  },

  // Passages, best first: the lane takes them while they fit its budget.
  context({ namespace, query }) {
    const asked = [...words(query)];
    const passages = (notes.get(namespace) ?? [])
      .map(({ source_id, text, words }) => ({ source_id, text, shared: asked.filter((w) => words.has(w)).length }))
      .filter((passage) => passage.shared)
      .reverse()
      .sort((a, b) => b.shared - a.shared);
    return { passages: passages.slice(0, 500) };
  },
};

async function answer(request) {
  let id = null;
  const reply = (part) => JSON.stringify({ jsonrpc: "2.0", id, ...part });
  try {
    const call = JSON.parse(request);
    id = call.id;
    if (!Object.hasOwn(methods, call.method)) return reply({ error: { code: -32601, message: "no such method" } });
    return reply({ result: (await methods[call.method](call.params)) ?? null });
  } catch (error) {
    return reply({ error: { code: -32000, message: error.message, data: error.stack } });
  }
}

if (process.argv[2]) {
  const server = createServer(async (request, response) => response.end(await answer(await text(request))));
  server.listen(Number(process.argv[2]), "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
} else {
  for await (const line of createInterface({ input: process.stdin })) console.log(await answer(line));
}
