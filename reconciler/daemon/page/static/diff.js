// The lines of one object's change.

import { h } from "./dom.js";

const LOOKS = { "+": "added", "-": "removed", "~": "changed", " ": "same" };

export function diff({ diff: lines }) {
  if (lines === null) return h("p.quiet", "Too many diffs for one page. The plan command shows them all.");
  if (!lines.length) return null;
  return h("pre.diff", lines.map(([sign, text]) => h(`span.${LOOKS[sign]}`, `${sign} ${text}\n`)));
}
