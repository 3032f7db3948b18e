// The inventory's hosts. The daemon does the searching.

import { h } from "../dom.js";
import { empty, facts, fold, more, number, plural, rowsWanted, toolbar } from "../parts.js";
import { link } from "../place.js";

export const title = "Inventory";
export const absent = "The daemon keeps no inventory. Set inventory.path in its config.";

const MOST = 5000;

export function address(place) {
  return `api/inventory?${new URLSearchParams({ q: place.q ?? "", limit: rowsWanted(place) })}`;
}

export function draw(place, fleet, { total, matched, hosts }) {
  const heading = matched < total ? `${number(matched)} of ${plural(total, "host")}` : plural(total, "host");
  const hint = h("p.quiet", "Search by name, group, image or address, or by key=value.");
  return [
    h("hgroup", h("h1", heading), hint),
    toolbar(place, "Search hosts"),
    hosts.length ? h("div.card.hosts", hosts.map(host)) : empty("Nothing matches."),
    hosts.length < MOST ? more(place, matched) : empty("Narrow the search to see the others."),
  ];
}

function state(variables) {
  if (variables.stale) return h("span.mark.warn", "stale");
  if (variables.object_type !== "pod") return h("span.quiet", variables.type);
  const word = variables.container_ready ? "ready" : (variables.container_state ?? variables.pod_phase ?? "unknown");
  return h(`span.mark.${variables.container_ready ? "good" : "idle"}`, word.toLowerCase());
}

function host({ name, groups, variables }) {
  const summary = [
    h("span.quiet.type", variables.object_type),
    h("b.grow", name),
    h("span.quiet.image", variables.container_image),
    h("code.address", variables.pod_ip ?? variables.cluster_ip ?? variables.host),
    h("span.state", state(variables)),
  ];
  const groupLinks = groups.map((q) => [h("a", { href: link({ view: "inventory", q }) }, q), " "]);
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const values = Object.entries(variables).map(([key, value]) => [key, text(value)]);
  return fold({ "data-key": name }, summary, facts([["groups", groupLinks], ...values]));
}
