// A server of both eras on version 2 of the SDK, with one tool for each feature: node workout-server.mjs stdio|http
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const done = { content: [{ type: "text", text: "done" }] };
let handler;

function build() {
  const server = new McpServer({ name: "workout", version: "1" }, { capabilities: { logging: {} } });
  const asking = (request) => (ctx) => (ctx.mcpReq.inputResponses ? done : inputRequired({ inputRequests: { it: request }, requestState: "s" }));
  server.registerTool("sum", { inputSchema: z.object({ a: z.number() }), outputSchema: z.object({ sum: z.number() }) },
    ({ a }) => ({ ...done, structuredContent: { sum: a + 1 } }));
  server.registerTool("slow", { inputSchema: z.object({ duration: z.number(), steps: z.number() }) }, async ({ duration, steps }, { mcpReq }) => {
    for (let progress = 1; progress <= steps; progress++) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken: mcpReq._meta.progressToken, progress } });
      await sleep((duration * 1000) / steps, null, { signal: mcpReq.signal });
    }
    return done;
  });
  server.registerTool("change", {}, () => (handler ? handler.notify.toolsChanged() : server.sendToolListChanged(), done));
  server.registerTool("log", {}, async (ctx) => (await ctx.mcpReq.log("info", "hello"), done));
  server.registerTool("sample", {}, asking(inputRequired.createMessage({ messages: [], maxTokens: 1 })));
  server.registerTool("elicit", {}, asking(inputRequired.elicit({ message: "m", requestedSchema: z.object({ yes: z.boolean() }) })));
  server.registerResource("watched", "test://watched", {}, (uri) => ({ contents: [{ uri: uri.href, text: "t" }] }));
  server.registerPrompt("hello", {}, () => ({ messages: [{ role: "user", content: done.content[0] }] }));
  return server;
}

if (process.argv[2] === "stdio") {
  serveStdio(build);
} else {
  handler = createMcpHandler(build);
  const http = createServer(async (req, res) => {
    const gone = new AbortController();
    res.on("close", () => gone.abort());
    const body = req.method === "POST" ? Readable.toWeb(req) : undefined;
    const response = await handler.fetch(
      new Request(`http://${req.headers.host}${req.url}`, { method: req.method, headers: req.headers, body, duplex: "half", signal: gone.signal }));
    res.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    if (response.body) Readable.fromWeb(response.body).on("error", () => res.end()).pipe(res);
    else res.end();
  }).listen(0, "127.0.0.1", () => console.error(`listening on http://127.0.0.1:${http.address().port}/mcp`));
}
