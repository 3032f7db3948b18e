// Places apps in columns, each to the right of all that it depends on.

export const NODE = { width: 176, height: 46 };
const COLUMN = NODE.width + 52;
const GAP = 10;

// For each app, the ids of those that depend on it.
export function dependantsOf(apps) {
  const dependants = new Map(apps.map((app) => [app.id, []]));
  for (const app of apps) for (const id of app.depends_on) dependants.get(id)?.push(app.id);
  return dependants;
}

export function reachable(ids, next) {
  const found = new Set(ids);
  for (const id of found) for (const other of next(id)) found.add(other);
  return found;
}

// Returns `nodes` with x and y, `edges` as pairs of nodes, and the size of the whole. A node with
// no `app` is a lane that carries an edge past a column, so that no edge runs behind an app.
export function layOut(apps) {
  const nodes = inColumns(apps);
  const all = [...nodes.values()];
  const lanes = new Map();
  for (const node of nodes.values()) {
    node.before = node.before.map((from) => {
      for (let column = from.column + 1, id = from.app.id; column < node.column; column++) {
        const key = `${column} ${id}`;
        if (!lanes.has(key)) all.push(lanes.set(key, { column, before: [from], height: 0 }).get(key));
        from = lanes.get(key);
      }
      return from;
    });
  }
  const columns = [];
  for (const node of all) (columns[node.column] ??= []).push(node);
  columns.forEach(stack);
  return {
    nodes: all,
    edges: all.flatMap((node) => node.before.map((from) => [from, node])),
    width: (columns.length - 1) * COLUMN + NODE.width,
    height: all.reduce((lowest, node) => Math.max(lowest, node.y + node.height / 2), 0),
  };
}

function inColumns(apps) {
  const nodes = new Map(apps.map((app) => [app.id, { app, column: 0, height: NODE.height }]));
  const dependants = dependantsOf(apps);
  for (const node of nodes.values()) {
    node.before = node.app.depends_on.map((id) => nodes.get(id)).filter(Boolean);
    node.waiting = node.before.length;
  }
  const ready = [...nodes.values()].filter((node) => !node.waiting);
  for (const node of ready) {
    for (const next of dependants.get(node.app.id).map((id) => nodes.get(id))) {
      next.column = Math.max(next.column, node.column + 1);
      if (--next.waiting === 0) ready.push(next);
    }
  }
  return nodes;
}

// Each node as level with its dependencies as those above it allow. `y` is its middle.
function stack(column, index) {
  const wish = (node) => node.before.reduce((sum, from) => sum + from.y / node.before.length, 0);
  let top = 0;
  for (const node of column.sort((a, b) => wish(a) - wish(b) || b.height - a.height)) {
    node.x = index * COLUMN;
    node.y = Math.max(wish(node), top + node.height / 2);
    top = node.y + node.height / 2 + GAP;
  }
}
