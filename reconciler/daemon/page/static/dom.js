// Builds elements and updates them in place. A string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";

export const h = (tag, ...rest) => build(tag, (name) => document.createElement(name), rest);
export const svg = (tag, ...rest) => build(tag, (name) => document.createElementNS(SVG, name), rest);

// `tag` is such as "td.quiet". Attributes may come first; absent and false children are skipped.
function build(tag, create, rest) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (isGiven(value)) element.setAttribute(key, value);
  }
  element.classList.add(...classes);
  for (const child of rest.flat(Infinity)) {
    if (isGiven(child) && child !== "") element.append(child);
  }
  return element;
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

// Makes `parent` hold `children`. Nodes that are already there stay, and with them the focus, a
// selection and what the reader has unfolded. A `data-key` lets a node be followed when it moves.
export function update(parent, ...children) {
  patchChildren(parent, h("div", children));
}

function patchChildren(old, fresh) {
  const known = identified(old);
  const wanted = [...identified(fresh)].map(([id, node]) => patched(known.get(id), node));
  const staying = new Set(wanted);
  for (const node of known.values()) if (!staying.has(node)) node.remove();
  const focused = document.activeElement;
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function identified(parent) {
  const nodes = new Map();
  const counts = new Map();
  for (const node of parent.childNodes) {
    const name = `${node.nodeName} ${node.dataset?.key ?? ""}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    nodes.set(`${name} ${counts.get(name)}`, node);
  }
  return nodes;
}

function patched(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.isEqualNode(fresh)) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  }
  return old;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.nodeName === "INPUT" && old !== document.activeElement) old.value = fresh.value;
}
