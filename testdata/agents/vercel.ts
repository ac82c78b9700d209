// An agent on Vercel's AI SDK. Usage: node vercel.ts SERVER|URL
import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";
import { server, timeoutMs } from "./options.ts";

const client = await createMCPClient({
  transport: "url" in server ? { type: "http", ...server } : new Experimental_StdioMCPTransport(server),
  initializationOptions: { timeout: timeoutMs },
});
try {
  const result = await generateText({
    model: openai.chat("gpt-4.1"),
    tools: await client.tools(),
    stopWhen: stepCountIs(100),
    timeout: { toolMs: timeoutMs },
    prompt: "go",
  });
  console.log(result.text);
} finally {
  await client.close();
}
