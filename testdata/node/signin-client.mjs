// Signs in at a URL with a TypeScript SDK ("v1" or "v2"), playing the browser itself, and prints the sum of 2 and 3.
const [sdk, url] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  sdk === "v2"
    ? await import("@modelcontextprotocol/client")
    : {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      };

const redirectUrl = "http://127.0.0.1:7777/callback";
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  async redirectToAuthorization(address) {
    const response = await fetch(address, { redirect: "manual" });
    kept.answer = new URL(response.headers.get("location")).searchParams;
  },
};

const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "signin", version: "1" }, sdk === "v2" ? { versionNegotiation: { mode: "auto" } } : {});

// The first try ends where a user would be sent to the browser.
const refused = newTransport();
await newClient()
  .connect(refused)
  .catch((error) => {
    if (!kept.answer) throw error;
  });
await refused.finishAuth(sdk === "v2" ? kept.answer : kept.answer.get("code"));

const client = newClient();
const transport = newTransport();
await client.connect(transport);
await client.listTools();
const sum = await client.callTool({ name: "add_numbers", arguments: { a: 2, b: 3 } });
console.log(sum.content[0].text);
await transport.terminateSession();
await client.close();
