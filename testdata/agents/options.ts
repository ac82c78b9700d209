// What the agents share: the server that their one argument names, and how long a call may take.
const address = process.argv[2];
if (address === undefined) {
  throw new Error("give a server's executable or its URL");
}

export const server: { url: string } | { command: string; args: string[] } = address.startsWith("http")
  ? { url: address }
  : { command: address, args: [] };

export const timeoutMs: number = 10_000;
