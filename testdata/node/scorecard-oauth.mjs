// The official TypeScript clients with their own OAuth, as the scorecard runs them: the handshake, two calls one after the other,
// and then three at once, with a 10 s limit on each.
// Usage: node scorecard-oauth.mjs sdk|client URL
import { newAuthProvider } from "./oauth-provider.mjs";

const [kind, server] = process.argv.slice(2);
const limit = { timeout: 10_000 };

const names = { sdk: ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/auth.js"], client: ["client"] }[kind];
const modules = await Promise.all(names.map((name) => import(`@modelcontextprotocol/${name}`)));
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = Object.assign({}, ...modules);

const authProvider = newAuthProvider("http://127.0.0.1/callback", { grant_types: ["authorization_code", "refresh_token"] });

let client, transport;

// After a redirect the SDKs leave it to the application to finish the sign-in, and to try again. One sign-in serves all that wait.
let finishing, finished;
async function signedIn(action) {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    const { callback } = authProvider;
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
