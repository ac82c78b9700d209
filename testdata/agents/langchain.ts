// An agent on LangChain. Usage: node langchain.ts SERVER|URL
import { MCPAdapter } from "@langchain/mcp-adapters";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent } from "langchain";
import { server, timeoutMs } from "./options.ts";

const adapter = new MCPAdapter({ servers: { server }, defaultToolTimeout: timeoutMs });
try {
  const agent = createAgent({ model: new ChatOpenAI({ model: "gpt-4.1" }), tools: await adapter.listTools() });
  const result = await agent.invoke({ messages: [{ role: "user", content: "go" }] }, { recursionLimit: 200 });
  console.log(result.messages.at(-1)?.content);
} finally {
  await adapter.close();
}
