// The small pieces that views share.

import { h } from "./dom.js";
import { link } from "./place.js";

const ROWS = 100;
const TONES = {
  bad: ["failed", "damaged", "degraded", "missing"],
  warn: ["held", "drifted"],
  info: ["pending", "waiting", "syncing", "progressing"],
  idle: ["paused", "pinned", "suspended", "new", "unknown"],
  good: ["synced", "healthy", "ok"],
};
const WORST_FIRST = Object.values(TONES).flat();
const UNITS = [["d", 86_400], ["h", 3_600], ["min", 60]];

export const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "idle";
export const rank = (word) => WORST_FIRST.indexOf(word ?? "unknown");
export const worse = (one, other) => (other && rank(other) < rank(one) ? other : one);
export const mark = (word) => h(`span.mark.${tone(word)}`, word ?? "unknown");
export const number = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const commit = (id) => (id ? h("code.commit", { title: id }, id.slice(0, 8)) : h("span.quiet", "–"));
export const empty = (text) => h("p.empty", text);

export function ago(time) {
  if (!time) return "–";
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, length] = UNITS.find(([, least]) => seconds >= least) ?? [];
  const text = unit ? `${Math.floor(seconds / length)} ${unit} ago` : "just now";
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, text);
}

export function objectName({ kind, namespace, name }) {
  return h("span.object", h("span.quiet", kind, " ", namespace && `${namespace}/`), h("b", name));
}

export function notice(level, title, lines) {
  if (!lines.length) return null;
  const more = lines.length > 20 && h("p.quiet", `and ${number(lines.length - 20)} more`);
  const shown = lines.slice(0, 20).map((line) => h("p", line));
  return h(`aside.${level}`, { "data-key": title }, h("b", title), shown, more);
}

export function matcher(place) {
  const words = (place.q ?? "").toLowerCase().split(/\s+/);
  return (...texts) => {
    const all = texts.join(" ").toLowerCase();
    return words.every((word) => all.includes(word));
  };
}

export function toolbar(place, label, ...before) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, value: place.q ?? "" };
  return h("div.toolbar", { "data-key": "toolbar" }, before, h("input", { ...attributes, spellcheck: "false" }));
}

// Links that narrow a list to the items with one word, each with its count.
export function filters(place, total, words) {
  const counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  const one = (show, label, count) => {
    const current = (place.show ?? "") === show;
    const href = link({ ...place, show, rows: "" });
    return h("a", { href, "aria-current": current && "true", "data-key": show }, label, h("b", number(count)));
  };
  const sorted = [...counts].sort(([a], [b]) => rank(a) - rank(b));
  const each = sorted.map(([word, count]) => one(word, mark(word), count));
  return h("nav.filters", { "aria-label": "Filter" }, one("", "All", total), each);
}

// Long lists are drawn a part at a time, which is what keeps an update quick.
export const rowsWanted = (place) => Math.max(Math.floor(place.rows) || 0, ROWS);

export function more(place, total) {
  const shown = rowsWanted(place);
  const button = h("button", { "data-rows": shown * 2, "data-stop": "" }, "Show more");
  return total > shown && h("p.more", `${number(shown)} of ${number(total)}`, button);
}

export function table(place, name, headings, items, row) {
  if (!items.length) return empty("Nothing matches.");
  const head = h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = items.slice(0, rowsWanted(place)).map(row);
  return [h(`table.card.${name}`, h("thead", head), h("tbody", body)), more(place, items.length)];
}

export function fold(attributes, summary, ...content) {
  if (!content.flat().some(Boolean)) return h("div.fold", attributes, h("div.line", summary));
  return h("details.fold", attributes, h("summary.line", { "data-stop": "" }, summary), content);
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h("dl", given.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}
