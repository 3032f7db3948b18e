// Every app, those that need attention first.

import { h } from "../dom.js";
import { ago, commit, empty, filters, mark, matcher, number, plural, rank, table, toolbar, worse } from "../parts.js";
import { appLink } from "../place.js";

export const title = "Apps";

export function draw(place, { apps }) {
  if (!apps.length) return empty("The config has no apps.");
  const matches = matcher(place);
  const shown = apps
    .filter((app) => !place.show || words(app).includes(place.show))
    .filter((app) => matches(app.id, app.cluster, app.state, app.health, app.revision, app.subject))
    .sort((a, b) => urgency(a) - urgency(b) || a.id.localeCompare(b.id));
  const clusters = new Set(apps.map((app) => app.cluster)).size;
  const objects = apps.reduce((sum, app) => sum + size(app), 0);
  const totals = [plural(apps.length, "app"), plural(objects, "object"), plural(clusters, "cluster")];
  const headings = ["App", "Sync", "Health", "Objects", "Revision", "Changed"];
  return [
    h("hgroup", h("h1", headline(apps)), h("p.quiet", totals.join(" · "))),
    toolbar(place, "Search apps", filters(place, apps.length, apps.flatMap(words))),
    table(place, "apps", headings, shown, (app) => row(app, clusters > 1)),
  ];
}

const urgency = (app) => rank(worse(app.state, app.health));
const words = (app) => (app.health && app.health !== "healthy" ? [app.state, app.health] : [app.state]);
const size = (app) => Object.values(app.objects_by_health).reduce((sum, count) => sum + count, 0);

function headline(apps) {
  const troubled = apps.filter((app) => urgency(app) <= rank("drifted")).length;
  if (troubled) return `${plural(troubled, "app")} ${troubled === 1 ? "needs" : "need"} attention`;
  const synced = apps.filter((app) => app.state === "synced").length;
  return synced === apps.length ? "Everything is in sync" : `${number(synced)} of ${plural(apps.length, "app")} in sync`;
}

function remark(app) {
  if (app.error) return h("div.remark.bad", { title: app.error }, app.error);
  if (app.blocked_by) return h("div.remark", `waits for ${app.blocked_by}`);
  return app.pending > 0 && h("div.remark", `${plural(app.pending, "change")} not applied`);
}

function row(app, withCluster) {
  const healthy = app.objects_by_health.healthy ?? 0;
  const href = appLink(app.id, app.pending && "changes");
  return h(
    "tr",
    { "data-key": app.id },
    h("td", h("a.whole-row", { href, "data-stop": "" }, app.name), withCluster && h("span.tag", app.cluster), remark(app)),
    h("td", mark(app.state), app.busy && h("span.busy", { role: "img", "aria-label": "a pass is running" })),
    h("td", mark(app.health)),
    h("td", healthy < size(app) && `${number(healthy)} / `, number(size(app))),
    h("td", commit(app.revision), " ", h("span.quiet", app.subject)),
    h("td.quiet", ago(app.changed)),
  );
}
