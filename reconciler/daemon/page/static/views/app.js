// One app: where it stands, and its objects, changes, history and drift.

import { h } from "../dom.js";
import { ago, commit, empty, facts, filters, mark, matcher, notice, number, objectName, rank, table, toolbar } from "../parts.js";
import { appLink } from "../place.js";
import { changeCard } from "./changes.js";
import { driftList } from "./drift.js";
import { historyList } from "./history.js";

export const address = (place) => `api/apps/${encodeURIComponent(place.id)}`;
export const absent = "There is no such app.";

const TABS = new Map([
  ["objects", objects],
  ["changes", (place, app) => (app.changes.length ? changeCard(place, app) : empty("Nothing is waiting."))],
  ["history", (place, app) => historyList(app.history)],
  ["drift", (place, app) => driftList(place, app.drift)],
]);

export function draw(place, fleet, app) {
  const tab = TABS.has(place.tab) ? place.tab : "objects";
  const tabLink = (name) =>
    h(
      "a",
      { href: appLink(app.id, name), "aria-current": name === tab && "page" },
      name,
      h("span.count", number(app[name].length)),
    );
  return [
    h("hgroup", h("h1", app.name), h("p.marks", mark(app.state), mark(app.health))),
    about(app, fleet),
    notices(app),
    h("nav.tabs", { "aria-label": "About the app" }, [...TABS.keys()].map(tabLink)),
    h("div.panel", { "data-key": tab }, TABS.get(tab)(place, app)),
  ];
}

function about(app, fleet) {
  const { repo, paths, ref, namespace } = app.source;
  const dependants = fleet.apps.filter((other) => other.depends_on.includes(app.id));
  return facts([
    ["Revision", app.revision && [commit(app.revision), " ", app.subject]],
    ["Source", repo && [repo, " ", h("span.quiet", [ref, ...paths].filter((part) => part && part !== ".").join(" · "))]],
    ["Target", [app.cluster, namespace].filter(Boolean).join(" / ")],
    ["Last pass", app.other_replica ? "by another replica" : app.busy ? "running" : app.checked && ago(app.checked)],
    ["Depends on", links(app.depends_on)],
    ["Needed by", links(dependants.map((other) => other.id))],
  ]);
}

function links(ids) {
  const shown = ids.slice(0, 12).map((id, index) => [index > 0 && ", ", h("a", { href: appLink(id) }, id)]);
  return ids.length > 0 && [shown, ids.length > 12 && ` and ${number(ids.length - 12)} more`];
}

function notices({ errors, warnings, notes, pause, pin, blocked_by: blocker }) {
  const until = pause?.until ? ` until ${new Date(pause.until).toLocaleString()}` : "";
  return [
    notice("bad", "The last pass failed", errors),
    pause && notice("idle", `Paused${until}`, [pause.reason || "No reason was given."]),
    pin && notice("idle", "Rolled back", [`It stays at ${pin.slice(0, 8)} until it is resumed.`]),
    blocker && notice("info", "Waiting", [`A new revision lands only after ${blocker} is ready.`]),
    notice("warn", "Warnings", warnings),
    notice("idle", "Notes", notes),
  ];
}

function objects(place, app) {
  if (!app.objects.length) return empty("The app has no objects yet.");
  const matches = matcher(place);
  const health = (object) => object.health ?? "unknown";
  const shown = app.objects
    .filter((object) => !place.show || health(object) === place.show)
    .filter((object) => matches(object.kind, `${object.namespace}/${object.name}`, object.message))
    .sort((a, b) => rank(a.health) - rank(b.health));
  const row = (object) =>
    h(
      "tr",
      { "data-key": `${object.kind} ${object.namespace} ${object.name}`, "data-stop": "", tabindex: -1 },
      h("td", objectName(object)),
      h("td", mark(object.health)),
      h("td.quiet", object.message),
    );
  return [
    toolbar(place, "Search objects", filters(place, app.objects.length, app.objects.map(health))),
    table(place, "objects", ["Object", "Health", "Message"], shown, row),
  ];
}
