// A stdio server that lists the tools of a file as they are, where an SDK would refuse or mend them.
// Usage: node listing-server.ts FILE, where FILE has {"tools": […], "results": {"TOOL": RESULT}}
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

interface Listing {
  tools: unknown[];
  results?: Record<string, unknown>;
}

interface Request {
  id?: string | number;
  method: string;
  params?: { name?: string };
}

const listing: Listing = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));

function answer(request: Request): { result: unknown } | { error: { code: number; message: string } } {
  switch (request.method) {
    case "initialize":
      return {
        result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "listing", version: "1" } },
      };
    case "ping":
      return { result: {} };
    case "tools/list":
      return { result: { tools: listing.tools } };
    case "tools/call":
      return { result: listing.results?.[request.params?.name ?? ""] ?? { content: [{ type: "text", text: "it went well" }] } };
    default:
      return { error: { code: -32601, message: "Method not found" } };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request: Request = JSON.parse(line);
  if (request.id !== undefined) {
    console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, ...answer(request) }));
  }
}
