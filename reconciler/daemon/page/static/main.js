// Fetches what the current view needs and draws it, again on each event from the daemon.

import { h, update } from "./dom.js";
import { onKey } from "./keys.js";
import { follow } from "./live.js";
import { empty, notice, number } from "./parts.js";
import { here, link } from "./place.js";
import * as app from "./views/app.js";
import * as apps from "./views/apps.js";
import * as changes from "./views/changes.js";
import * as drift from "./views/drift.js";
import * as graph from "./views/graph.js";
import * as inventory from "./views/inventory.js";

const TABS = new Map(Object.entries({ apps, graph, changes, drift, inventory }));
const VIEWS = new Map([...TABS, ["app", app]]);
const main = document.querySelector("main");

// The last answers: the list of apps, and the view's own with the address that it came from.
let fleet, own;
let loading = false;
let again = false;

const viewOf = (place) => VIEWS.get(place.view) ?? apps;
const addressOf = (place) => viewOf(place).address?.(place);

async function get(address) {
  const url = new URL(address, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(20_000) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// One round at a time, so that a slow answer never replaces a newer one.
async function load() {
  again = loading;
  if (loading) return;
  loading = true;
  const address = addressOf(here());
  try {
    const answers = await Promise.all([get("api/apps"), address && get(address)]);
    [fleet, own] = [answers[0], { address, data: answers[1] }];
  } catch {
    showConnection(false);
  }
  loading = false;
  if (again) load();
  draw();
}

function draw() {
  const place = here();
  const view = viewOf(place);
  const address = addressOf(place);
  if (!fleet) return;
  update(document.querySelector("header nav"), [...TABS].map(([name, tab]) => navLink(name, tab, view)));
  if (address && address !== own.address) return;
  const title = view === app ? place.id : view.title;
  document.title = `${title} · reconciler`;
  const content = address && !own.data ? empty(view.absent) : view.draw(place, fleet, own.data);
  const moved = main.lastElementChild && main.lastElementChild.dataset.key !== title;
  update(main, notices(), h("section", { "data-key": title, "aria-label": title }, content));
  if (moved) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
}

function navLink(name, tab, view) {
  const current = tab === view || (tab === apps && view === app);
  const count = tab.count?.(fleet);
  const attributes = { href: link({ view: name }), "aria-current": current && "page" };
  return h("a", attributes, tab.title, count > 0 && h("span.count", number(count)));
}

function notices() {
  return [
    fleet.dry_run && notice("info", "Dry run", ["This daemon only observes. It changes nothing."]),
    notice("bad", "The config file is bad, so the last good one stays", fleet.config_errors),
  ];
}

function showConnection(live) {
  document.body.classList.toggle("offline", !live);
  const state = live ? h("span.mark.good", "Live") : h("span.mark.bad", "Offline, retrying");
  update(document.querySelector("#connection"), state);
}

function navigated() {
  draw();
  const address = addressOf(here());
  if (address && address !== own?.address) load();
}

function adjust(changed) {
  history.replaceState(null, "", link({ ...here(), ...changed }));
  navigated();
}

// Without HTTPS there is no clipboard to write to, and the command is left selected.
async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(command.textContent);
  button.textContent = "Copied";
}

main.addEventListener("input", ({ target }) => adjust({ q: target.value, rows: "" }));
main.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-rows]")) adjust({ rows: target.dataset.rows });
});
addEventListener("hashchange", navigated);
addEventListener("keydown", onKey);
follow(load, showConnection);
load();
