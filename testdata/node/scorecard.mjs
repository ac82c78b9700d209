// The official TypeScript clients, as the scorecard runs them: the handshake, then one call of 300 ms, with a 10 s limit on each.
// Usage: node scorecard.mjs sdk|client SERVER
const [kind, server] = process.argv.slice(2);
const http = server.startsWith("http");
const limit = { timeout: 10_000 };

const modules = {
  sdk: ["sdk/client/index.js", http ? "sdk/client/streamableHttp.js" : "sdk/client/stdio.js"],
  client: ["client", http ? "client" : "client/stdio"],
}[kind];
const [{ Client }, transports] = await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)));

const client = new Client({ name: "scorecard", version: "1" });
try {
  await client.connect(
    http ? new transports.StreamableHTTPClientTransport(new URL(server)) : new transports.StdioClientTransport({ command: server }),
    limit,
  );
  const call = { name: "sleep_ms", arguments: { ms: 300 } };
  const result = await (kind === "sdk" ? client.callTool(call, undefined, limit) : client.callTool(call, limit));
  for (const content of result.content) console.log(content.text);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await client.close();
}
