// What the page shows is kept in the address after the #, so every view and every message has a URL.

export const filterNames = ["q", "session", "method", "tool", "faults", "findings", "http"];

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const filters = () => Object.fromEntries(Object.entries(route()).filter(([name]) => filterNames.includes(name)));

export const noFilters = Object.fromEntries(filterNames.map((name) => [name, ""]));

// link returns the address of the present view with some changes. An empty value removes its key.
export const link = (changes) => `#${new URLSearchParams(Object.entries({ ...route(), ...changes }).filter(([, value]) => value))}`;

// go changes the view without adding to the browser's history, as a link would.
export const go = (changes) => location.replace(link(changes));

// linkToEvent returns an address at which an event is sure to be in view.
export const linkToEvent = (seq) => `#${new URLSearchParams({ source: route().source, seq })}`;
