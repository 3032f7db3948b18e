// Shortcuts. Everything is also a link, a button or a fold, so Tab and Enter are enough.

const search = () => document.querySelector("main input");

function move(by) {
  const stops = [...document.querySelectorAll("main [data-stop]")];
  const at = stops.indexOf(document.activeElement);
  stops[Math.min(Math.max(at + by, 0), stops.length - 1)]?.focus();
}

const whileTyping = {
  Escape: () => document.querySelector("main").focus({ preventScroll: true }),
  Enter: () => move(1),
  ArrowDown: () => move(1),
};

const otherwise = {
  "/": () => search()?.select(),
  j: () => move(1),
  k: () => move(-1),
  ...Object.fromEntries(
    [1, 2, 3, 4, 5].map((n) => [n, () => document.querySelectorAll("header nav a")[n - 1]?.click()]),
  ),
};

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const action = (event.target === search() ? whileTyping : otherwise)[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}
