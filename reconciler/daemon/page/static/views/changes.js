// What differs from Git and has not been applied, with the command that approves it.

import { diff } from "../diff.js";
import { h } from "../dom.js";
import { empty, fold, more, objectName, plural, rowsWanted } from "../parts.js";
import { appLink } from "../place.js";

export const title = "Changes";
export const address = () => "api/changes";
export const count = ({ apps }) => apps.reduce((sum, app) => sum + app.pending, 0);

const TONES = { create: "good", update: "info", recreate: "warn", delete: "bad" };
const UNFOLDED = 20;
const EACH_APP = 10;

export function draw(place, fleet, { apps }) {
  if (!apps.length) return empty("No change is held or pending.");
  const total = apps.reduce((sum, app) => sum + app.changes.length, 0);
  return [
    h("hgroup", h("h1", `${plural(total, "change")} not applied`), h("p.quiet", `in ${plural(apps.length, "app")}`)),
    apps.slice(0, rowsWanted(place)).map(preview),
    more(place, apps.length),
  ];
}

// The command approves every change, so it is offered only where all of them can be seen.
function preview(app) {
  const href = appLink(app.id, "changes");
  const all = h("div.approve", h("a", { href }, `Review all ${plural(app.changes.length, "change")}`));
  return h(
    "div.card",
    { "data-key": app.id },
    h("h2", h("a", { href, "data-stop": "" }, app.id)),
    app.changes.slice(0, EACH_APP).map(change),
    app.changes.length > EACH_APP ? all : approval(app),
  );
}

export function changeCard(place, app) {
  const shown = app.changes.slice(0, rowsWanted(place)).map(change);
  return h("div.card", shown, more(place, app.changes.length), approval(app));
}

function approval({ approve }) {
  const button = h("button", { "data-copy": "", "data-stop": "" }, "Copy");
  return approve && h("div.approve", h("span.quiet", "Approve with"), h("code", approve), button);
}

function change(item, index) {
  const action = item.held_action ?? item.action;
  const summary = [
    h(`span.action.${TONES[action]}`, action),
    objectName(item),
    h("span.grow.quiet", item.held_action && "held: ", item.reason || (item.drift && "drift")),
    item.file && h("code.quiet.file", item.file, item.line > 0 && `:${item.line}`),
  ];
  const key = `${item.kind} ${item.namespace} ${item.name}`;
  return fold({ "data-key": key, open: index < UNFOLDED && "" }, summary, diff(item));
}
