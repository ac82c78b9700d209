// An agent on OpenAI's Agents SDK. Usage: node openai-agents.ts SERVER|URL
import { Agent, MCPServerStdio, MCPServerStreamableHttp, run, setTracingDisabled } from "@openai/agents";
import { server, timeoutMs } from "./options.ts";

setTracingDisabled(true);
const limits = { timeout: timeoutMs, clientSessionTimeoutSeconds: timeoutMs / 1000 };
const mcp = "url" in server ? new MCPServerStreamableHttp({ ...server, ...limits }) : new MCPServerStdio({ ...server, ...limits });

await mcp.connect();
try {
  const agent = new Agent({ name: "assistant", model: "gpt-4.1", mcpServers: [mcp] });
  const result = await run(agent, "go", { maxTurns: 100 });
  console.log(result.finalOutput);
} finally {
  await mcp.close();
}
