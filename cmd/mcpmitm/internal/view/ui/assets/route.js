// What the page shows is kept in the address after the #, so every view and every message has a URL.

export const filterNames = ["q", "session", "method", "tool", "faults", "findings", "http"];

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const filters = () => Object.fromEntries(Object.entries(route()).filter(([name]) => filterNames.includes(name)));

export const noFilters = Object.fromEntries(filterNames.map((name) => [name, ""]));

// link returns the address of the present view with some changes. An empty value removes its key.
export const link = (changes) => `#${new URLSearchParams(Object.entries({ ...route(), ...changes }).filter(([, value]) => value))}`;

let last; // the latest change that go made: {gesture, hash}

// go changes the view, and Back undoes that. A run of changes by one gesture, such as typing, is undone as a whole.
export function go(changes, gesture) {
  const goesOn = gesture && gesture === last?.gesture && location.hash === last.hash;
  if (goesOn) location.replace(link(changes));
  else location.assign(link(changes));
  last = { gesture, hash: location.hash };
}

// showsTraffic reports whether a view is one of those that list rows.
export const showsTraffic = (view) => !view || view === "waterfall";

// toEvent returns the changes that open an event among the traffic.
export const toEvent = (seq) => (showsTraffic(route().view) ? { seq } : { seq, view: "" });

// linkToEvent returns an event's address. The filters are added when the link is followed, since they may change until then.
export const linkToEvent = (seq) => `#${new URLSearchParams({ source: route().source, seq })}`;

document.addEventListener("click", (event) => {
  const href = event.target.closest("a[href^='#']")?.getAttribute("href");
  const seq = href && new URLSearchParams(href.slice(1)).get("seq");
  if (!seq || href !== linkToEvent(seq) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(toEvent(seq));
});
