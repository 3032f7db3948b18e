// Which app waits for which. Apps that are linked share a drawing.

import { h, svg } from "../dom.js";
import { dependantsOf, layOut, NODE, reachable } from "../layout.js";
import { empty, matcher, more, plural, rowsWanted, tone, toolbar, worse } from "../parts.js";
import { appLink } from "../place.js";

export const title = "Graph";

const LONGEST_NAME = 19;

export function draw(place, { apps }) {
  const byId = new Map(apps.map((app) => [app.id, app]));
  const dependants = dependantsOf(apps);
  const up = (id) => byId.get(id).depends_on.filter((other) => byId.has(other));
  const down = (id) => dependants.get(id);
  const linked = [...byId.keys()].filter((id) => up(id).length || down(id).length);
  if (!linked.length) return empty("No app has depends_on.");

  const matches = matcher(place);
  const matched = linked.filter((id) => matches(id));
  const left = new Set([...reachable(matched, up), ...reachable(matched, down)]);
  const groups = [];
  for (const id of left) {
    const group = reachable([id], (one) => [...up(one), ...down(one)].filter((other) => left.has(other)));
    for (const member of group) left.delete(member);
    groups.push([...group].sort().map((member) => byId.get(member)));
  }
  const alone = apps.length - linked.length;
  const lead = `An app waits for those to its left.${alone ? ` Not shown: ${plural(alone, "app")} with no links.` : ""}`;
  return [
    h("hgroup", h("h1", "Dependencies"), h("p.quiet", lead)),
    toolbar(place, "Search apps"),
    groups.length ? groups.slice(0, rowsWanted(place)).map(drawing) : empty("Nothing matches."),
    more(place, groups.length),
  ];
}

function drawing(apps) {
  const { nodes, edges, width, height } = layOut(apps);
  const size = { width: width + 8, height: height + 8, viewBox: `-4 -4 ${width + 8} ${height + 8}` };
  const picture = svg("svg", size, edges.map(edge), nodes.filter((node) => node.app).map(box));
  return h("div.card.graph", { "data-key": apps[0].id }, picture);
}

function edge([from, to]) {
  const start = from.x + NODE.width;
  const middle = (start + to.x) / 2;
  const lane = to.app ? "" : `h${NODE.width}`;
  const blocking = from.app && to.app?.blocked_by === from.app.id;
  return svg(blocking ? "path.blocking" : "path", { d: `M${start} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}${lane}` });
}

function box({ app, x, y }) {
  const name = app.id.length > LONGEST_NAME ? `${app.id.slice(0, LONGEST_NAME - 1)}…` : app.id;
  const needs = app.depends_on.length ? `, depends on ${app.depends_on.join(", ")}` : "";
  const attributes = { href: appLink(app.id), transform: `translate(${x} ${y - NODE.height / 2})` };
  return svg(
    `a.${tone(worse(app.state, app.health))}`,
    { ...attributes, "data-key": app.id, "data-stop": "" },
    svg("title", `${app.id}: ${app.state}${needs}`),
    svg("rect", { ...NODE, rx: 7 }),
    svg("circle", { cx: 15, cy: 16, r: 4 }),
    svg("text", { x: 27, y: 20 }, name),
    svg("text.quiet", { x: 27, y: 36 }, [app.state, app.health].filter(Boolean).join(" · ")),
  );
}
