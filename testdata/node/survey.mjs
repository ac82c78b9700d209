// Uses the reference server through the command line it is given, and prints every answer as JSON.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "survey", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const call = (name, input) => client.callTool({ name, arguments: input });
const { resources } = await client.listResources();
const answers = {
  server: client.getServerVersion(),
  tools: await client.listTools(),
  prompts: await client.listPrompts(),
  prompt: await client.getPrompt({ name: "simple-prompt" }),
  resources,
  resource: await client.readResource({ uri: resources[0].uri }),
  calls: await Promise.all([
    call("echo", { message: "é\u2028😀".repeat(30000) }),
    call("get-sum", { a: 2, b: 40 }),
    call("get-tiny-image", {}),
    call("get-structured-content", { location: "Chicago" }),
  ]),
  refusal: await client.getPrompt({ name: "no such prompt" }).catch((error) => error.message),
};
await client.close();
console.log(JSON.stringify(answers));
