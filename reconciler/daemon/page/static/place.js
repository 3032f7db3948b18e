// Where the reader is. It is all in the address, so that any view can be linked to.

export function here() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "apps" };
}

export function link({ view, ...parameters }) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, text]) => text)));
  return query ? `#/${view}?${query}` : `#/${view}`;
}

export const appLink = (id, tab) => link({ view: "app", id, tab });
