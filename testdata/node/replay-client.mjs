// Makes the same calls of each server-everything, real or replayed, and prints what it got from each as a line of JSON.
// Each argument is a URL or a command line as a JSON array.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

function transport(target) {
  if (target.startsWith("[")) {
    const [command, ...args] = JSON.parse(target);
    return new StdioClientTransport({ command, args, env: process.env });
  }
  return new (target.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport)(new URL(target));
}

for (const target of process.argv.slice(2)) {
  const client = new Client({ name: `client-${Math.random()}`, version: "1" }, { capabilities: { sampling: {}, elicitation: {} } });
  const asked = [];
  client.setRequestHandler(CreateMessageRequestSchema, ({ params }) => {
    asked.push(params.messages[0].content.text);
    return { role: "assistant", model: "parrot", content: params.messages[0].content };
  });
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    asked.push(params.message);
    return { action: "accept", content: { name: "A" } };
  });
  await client.connect(transport(target));
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  const results = [
    client.getServerVersion(),
    await client.listTools(),
    await call("get-sum", { a: 2, b: 3 }),
    await Promise.all(["one", "two", "three"].map((message) => call("echo", { message }))),
    await call("trigger-long-running-operation", { duration: 0.05, steps: 2 }, { onprogress() {} }),
    await Promise.all(["first question", "second question"].map((prompt) => call("trigger-sampling-request", { prompt }))),
    await call("trigger-elicitation-request", {}),
    await call("get-tiny-image", {}),
    await client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
    await client.readResource({ uri: "demo://nothing" }).catch((error) => error.message),
  ];
  console.log(JSON.stringify({ results, asked: asked.sort() }));
  await client.close();
}
