// Arranging facts and their earlier values by subject and topic.

import { person, topic, valueText } from "./words.js";

const NOT_IN_FORCE = new Set(["superseded", "expired", "retracted", "future"]);

const same = (one, other) => valueText(one).toLowerCase() === valueText(other).toLowerCase();
const time = (text, otherwise) => (text ? Date.parse(text) : otherwise);

/**
 * Each topic, with the `facts` in force and its `others`: the values of other times, the latest first.
 * The person's own come first, and otherwise the profile's order of importance holds.
 */
export function timelines(facts, claims) {
  const found = new Map();
  function of({ subject, predicate, project }) {
    const names = { subject: person(subject), topic: topic(predicate), project };
    const key = JSON.stringify(names).toLowerCase();
    if (!found.has(key)) found.set(key, { ...names, facts: [], others: [] });
    return found.get(key);
  }
  for (const fact of facts) of(fact).facts.push(fact);
  // One that only tells of an end has no start, and belongs to a period that comes before it here.
  const inOrder = claims.toSorted((a, b) => time(a.valid_from, Infinity) - time(b.valid_from, Infinity));
  for (const claim of inOrder) if (NOT_IN_FORCE.has(claim.status)) addOther(of(claim), claim);
  return [...found.values()].sort((a, b) => (b.subject === "You") - (a.subject === "You"));
}

/** A value that was said again while it held is one period, not two. */
function addOther({ facts, others }, claim) {
  const start = time(claim.valid_from, -Infinity);
  if (facts.some((fact) => same(fact.value, claim.value) && start >= time(fact.since, -Infinity))) return;
  const held = others.find(
    (other) => same(other.value, claim.value) && start <= time(other.valid_to, Infinity),
  );
  if (!held) others.unshift({ ...claim });
  else if (time(claim.valid_to, -Infinity) > time(held.valid_to, -Infinity)) held.valid_to = claim.valid_to;
}
