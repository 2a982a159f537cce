import { randomUUID } from "node:crypto";
import createClient from "openapi-fetch";
import type { paths } from "./ledger.js";

const ledger = createClient<paths>({
  baseUrl: process.env.CORE_LEDGER_URL,
  headers: { Authorization: `Bearer ${process.env.CORE_LEDGER_TOKEN}` },
});
const path = { namespace: "ana" };

function answer<T>({ data, error }: { data?: T; error?: { error: string; message: string } }): T {
  if (data === undefined) throw new Error(`${error?.error}: ${error?.message}`);
  return data;
}

// A write that is sent again under the same key is stored once, so it is safe to retry.
const header = { "Idempotency-Key": randomUUID() };
const remember = () =>
  ledger.POST("/v1/namespaces/{namespace}/events", {
    params: { path, header },
    body: {
      text: "I moved to Porto.",
      speaker: "user",
      claims: [{ subject: "user", predicate: "lives_in", value: "Porto" }],
    },
  });
await remember();
const { source_id } = answer(await remember());

const capsule = answer(
  await ledger.POST("/v1/namespaces/{namespace}/recall", {
    params: { path },
    body: { query: "Where do I live?", budget: 200 },
  }),
);
console.log(capsule.text);

const { facts } = answer(await ledger.GET("/v1/namespaces/{namespace}/profile", { params: { path } }));
for (const fact of facts) console.log(`${fact.predicate}: ${fact.value}, from ${fact.source_ids.join(", ")}`);

const { forgotten } = answer(
  await ledger.DELETE("/v1/namespaces/{namespace}/events/{source_id}", {
    params: { path: { ...path, source_id } },
  }),
);
console.log(`forgot ${forgotten}`);
