// A client that uses every feature a server offers: node workout.mjs v1|v2 URL, or v1|v2 COMMAND ARGS…
// It prints the features that it saw working. A URL that ends in /sse is HTTP+SSE.
const [major, target, ...args] = process.argv.slice(2);
const v1 = major === "v1";
const sdk = v1
  ? Object.assign({}, ...(await Promise.all(
      ["client/index", "client/stdio", "client/sse", "client/streamableHttp", "types"].map((m) => import(`@modelcontextprotocol/sdk/${m}.js`)))))
  : { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };

const seen = new Set();
const client = new sdk.Client({ name: "workout", version: "1" }, {
  capabilities: { sampling: {}, elicitation: { form: {}, url: {} }, roots: { listChanged: true } },
  versionNegotiation: { mode: "auto" },
});
const answer = (method, schema, result) => client.setRequestHandler(v1 ? schema : method, () => (seen.add(method), result));
answer("sampling/createMessage", sdk.CreateMessageRequestSchema, { role: "assistant", model: "m", content: { type: "text", text: "t" } });
answer("elicitation/create", sdk.ElicitRequestSchema, { action: "decline" });
answer("roots/list", sdk.ListRootsRequestSchema, { roots: [{ uri: "file:///tmp", name: "tmp" }] });
client.fallbackNotificationHandler = async ({ method }) => void seen.add(method);

const transport = !target.startsWith("http")
  ? new sdk.StdioClientTransport({ command: target, args, env: process.env })
  : new (target.endsWith("/sse") ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport)(new URL(target));
await client.connect(transport);
const offered = client.getServerCapabilities();
const modern = client.getNegotiatedProtocolVersion?.() >= "2026";
const listen = modern && (await client.listen({ toolsListChanged: true, resourceSubscriptions: ["test://watched"] }));
if (offered.logging && !modern) await client.setLoggingLevel("debug");

if (offered.resources) {
  const [first] = (await client.listResources()).resources;
  await client.listResourceTemplates();
  if (first) await client.readResource({ uri: first.uri });
  if (first && offered.resources.subscribe && !modern) await client.subscribeResource({ uri: first.uri });
}
if (offered.prompts) {
  const prompt = (await client.listPrompts()).prompts.find((p) => !p.arguments?.length);
  if (prompt) await client.getPrompt({ name: prompt.name }).catch((err) => console.error(prompt.name, err.message));
}

// An example of each required argument, short and harmless.
const example = (s) => s.enum?.[0] ?? { string: "x", number: 1, integer: 1, boolean: true, array: [], object: {} }[s.type];
const call = (params, options) => (v1 ? client.callTool(params, undefined, options) : client.callTool(params, options));
const { tools } = await client.listTools();
for (const tool of tools) {
  // These fetch from the network, print the environment, or change files.
  if (/gzip|get-env|write|edit|move|create_dir/.test(tool.name) || tool.execution?.taskSupport === "required") continue;
  const { properties = {}, required = [] } = tool.inputSchema;
  const params = { name: tool.name, arguments: Object.fromEntries(required.map((name) => [name, example(properties[name])])) };
  if ("duration" in properties) {
    const slow = { name: tool.name, arguments: { duration: 0.4, steps: 4 } };
    // A timer that is due before the answer runs before it is read, however busy the machine is.
    const stop = new AbortController();
    setTimeout(() => stop.abort("enough"), 200);
    await call(slow, { signal: stop.signal, onprogress: () => seen.add("progress") }).catch(() => seen.add("cancellation"));
    params.arguments = { duration: 0.5, steps: 2 };
  }
  await call(params, { onprogress() {} }).catch((err) => console.error(tool.name, err.message));
  if (tool.name.startsWith("toggle")) await call(params);
}
if (v1 && process.env.TASKS && tools.some((t) => t.name === "simulate-research-query")) {
  const params = { name: "simulate-research-query", arguments: { topic: "x" } };
  for await (const step of client.experimental.tasks.callToolStream(params, undefined, { task: { ttl: 60000 } })) seen.add(step.type);
}

if (listen) await listen.close();
await transport.terminateSession?.();
await client.close();
console.log([...seen].sort().join("\n"));
