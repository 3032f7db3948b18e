// Follows the daemon's event stream, and says whether what is on the page is current.

// The daemon sends something every five seconds.
const SILENCE = 15_000;
const RETRY = 2_000;

export function follow(onNews, onState) {
  let source, timer;

  function reconnectIn(delay) {
    clearTimeout(timer);
    timer = setTimeout(() => {
      onState(false);
      connect();
    }, delay);
  }

  function heard() {
    reconnectIn(SILENCE);
    onState(true);
    onNews();
  }

  // A browser allows few connections to one host, so a hidden tab gives its own up.
  function connect() {
    clearTimeout(timer);
    source?.close();
    if (document.hidden) return;
    source = new EventSource("api/events");
    source.addEventListener("change", heard);
    source.addEventListener("tick", heard);
    source.addEventListener("error", () => {
      onState(false);
      reconnectIn(RETRY);
    });
    reconnectIn(SILENCE);
  }

  document.addEventListener("visibilitychange", connect);
  connect();
}
