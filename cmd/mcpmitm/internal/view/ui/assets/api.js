// Talking to the viewer's server.

const token = new URLSearchParams(location.search).get("token");

function address(path, query = {}) {
  return `api/${path}?${new URLSearchParams({ ...query, token })}`;
}

async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The viewer does not answer.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/** @type {<Answer>(path: string, query?: object) => Promise<Answer>} */
export const get = (path, query) => call(address(path, query));

export const getDetail = ({ source, seq }) => get(`sources/${encodeURIComponent(source)}/events/${encodeURIComponent(seq)}`);

const sending = new Map();

// send makes a change. Asked for the same one again before it has been answered, it does not make it twice.
/** @type {<Answer>(method: string, path: string, content?: object, signal?: AbortSignal) => Promise<Answer>} */
export function send(method, path, content, signal) {
  const body = JSON.stringify(content);
  const key = `${method} ${path} ${body}`;
  if (!sending.has(key)) sending.set(key, call(address(path), { method, body, signal }).finally(() => sending.delete(key)));
  return sending.get(key);
}

// watch calls changed whenever a recording or a proxy may have changed, and connected when the feed comes and goes.
export function watch(changed, connected) {
  let feed;
  // A browser allows a host six connections, so a tab that nobody is looking at gives its own back.
  const open = () => {
    feed?.close();
    if (feed && document.hidden) return;
    feed = new EventSource(address("events", { stream: "changes" }));
    feed.onmessage = changed;
    feed.onerror = () => connected(false);
    feed.onopen = () => {
      connected(true);
      changed();
    };
  };
  document.addEventListener("visibilitychange", open);
  open();
}

// serially returns a function that runs task, or runs it once more afterwards if it is running already, even if that run fails.
export function serially(task) {
  let running, again;
  return async function run() {
    again = running;
    if (running) return;
    running = true;
    try {
      await task();
    } finally {
      running = false;
      if (again) run();
    }
  };
}
