// Signs in at a URL with a TypeScript SDK ("v1" or "v2"), playing the browser itself, and prints the sum of 2 and 3.
import { newAuthProvider } from "./oauth-provider.mjs";

const [sdk, url] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  sdk === "v2"
    ? await import("@modelcontextprotocol/client")
    : {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      };

const authProvider = newAuthProvider("http://127.0.0.1:7777/callback");
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "signin", version: "1" }, sdk === "v2" ? { versionNegotiation: { mode: "auto" } } : {});

// The first try ends where a user would be sent to the browser.
const refused = newTransport();
await newClient()
  .connect(refused)
  .catch((error) => {
    if (!authProvider.callback) throw error;
  });
await refused.finishAuth(sdk === "v2" ? authProvider.callback : authProvider.callback.get("code"));

const client = newClient();
const transport = newTransport();
await client.connect(transport);
await client.listTools();
const sum = await client.callTool({ name: "add_numbers", arguments: { a: 2, b: 3 } });
console.log(sum.content[0].text);
await transport.terminateSession();
await client.close();
