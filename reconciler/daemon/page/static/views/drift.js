// Recent edits that did not come from Git: who made them, and what undoes them.

import { diff } from "../diff.js";
import { h } from "../dom.js";
import { ago, empty, fold, matcher, more, objectName, rowsWanted, toolbar } from "../parts.js";
import { appLink } from "../place.js";

export const title = "Drift";
export const address = () => "api/drift";

export function draw(place, fleet, { drift }) {
  const lead = h("p.quiet", "Edits that did not come from Git. Each diff leads from the edit back to Git.");
  return [h("hgroup", h("h1", "Recent drift"), lead), driftList(place, drift)];
}

export function driftList(place, drift) {
  if (!drift.length) return empty("Nothing has drifted since the daemon started.");
  const matches = matcher(place);
  const shown = drift.filter((item) => matches(item.app, item.kind, item.namespace, item.name, item.drifted_by));
  const entries = shown.slice(0, rowsWanted(place)).map((item, index) => entry(item, index, place.view !== "app"));
  return [
    toolbar(place, "Search drift"),
    shown.length ? h("div.card.drift", entries) : empty("Nothing matches."),
    more(place, shown.length),
  ];
}

function who({ action, held_action: held, drifted_by: managers }) {
  if ((held ?? action) === "create") return "was deleted";
  return managers.length ? ["was edited by ", h("code", managers.join(", "))] : "was edited";
}

function entry(item, index, withApp) {
  const summary = [
    item.repaired ? h("span.mark.good", "repaired") : h("span.mark.warn", "left"),
    objectName(item),
    h("span.grow", who(item)),
    withApp && h("a", { href: appLink(item.app, "drift") }, item.app),
    h("span.quiet.when", ago(item.time)),
  ];
  return fold({ "data-key": item.number, open: index < 5 && "" }, summary, diff(item));
}
