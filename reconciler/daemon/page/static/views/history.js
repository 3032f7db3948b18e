// An app's passes that changed something or failed.

import { h } from "../dom.js";
import { ago, commit, empty, fold, mark, number } from "../parts.js";

const DONE = { create: "created", update: "updated", recreate: "recreated", delete: "deleted", repair: "repaired" };

export function historyList(entries) {
  return entries.length ? h("div.card.history", entries.map(entry)) : empty("No pass has changed anything yet.");
}

function entry({ time, revision, outcome, author, subject, counts, changes, errors, durations }) {
  const did = Object.entries(counts).map(([action, count]) => `${number(count)} ${DONE[action] ?? action}`);
  const summary = [
    mark(outcome),
    h("span.grow", commit(revision), " ", subject, " ", author && h("span.quiet", `by ${author}`)),
    h("span", did.join(", ")),
    h("span.quiet.took", `${(durations.total ?? 0).toFixed(1)} s`),
    h("span.quiet.when", ago(time)),
  ];
  const lines = [...errors.map((text) => h("span.removed", text)), ...changes.map((text) => h("span", text))];
  return fold({ "data-key": `${time} ${revision}` }, summary, lines.length > 0 && h("pre.diff", lines));
}
