// The official TypeScript clients with their own OAuth, as the scorecard runs them: the handshake, two calls one after the other,
// and then three at once, with a 10 s limit on each.
// Usage: node scorecard-oauth.mjs sdk|client URL
const [kind, server] = process.argv.slice(2);
const limit = { timeout: 10_000 };

const names = { sdk: ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/auth.js"], client: ["client"] }[kind];
const modules = await Promise.all(names.map((name) => import(`@modelcontextprotocol/${name}`)));
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = Object.assign({}, ...modules);

const redirectUrl = "http://127.0.0.1/callback";
let kept = {};
let callback; // the parameters of the latest redirect
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none", grant_types: ["authorization_code", "refresh_token"] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  invalidateCredentials: (what) => void (what === "all" ? (kept = {}) : delete kept[what]),
  async redirectToAuthorization(url) {
    const response = await fetch(url, { redirect: "manual" });
    callback = new URL(response.headers.get("location")).searchParams;
  },
};

let client, transport;

// After a redirect the SDKs leave it to the application to finish the sign-in, and to try again. One sign-in serves all that wait.
let finishing, finished;
async function signedIn(action) {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    if (finished !== callback) finishing = transport.finishAuth(kind === "sdk" ? callback.get("code") : callback);
    finished = callback;
    await finishing;
    return await action();
  }
}

function call(name, args) {
  const params = { name, arguments: args };
  return signedIn(() => (kind === "sdk" ? client.callTool(params, undefined, limit) : client.callTool(params, limit)));
}

try {
  await signedIn(() => {
    client = new Client({ name: "scorecard", version: "1" });
    transport = new StreamableHTTPClientTransport(new URL(server), { authProvider });
    return client.connect(transport, limit);
  });
  await call("counter_inc", {});
  await call("add_numbers", { a: 1, b: 2 });
  await Promise.all([300, 301, 302].map((ms) => call("sleep_ms", { ms })));
  console.log("done");
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await client.close();
}
process.exit(); // a request of the sign-in that gets no response outlives close, and would keep Node running
