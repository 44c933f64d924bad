// Starts a run through `watchdeck mcp` with the official SDK, and prints what each tool gave as one JSON object.
// Usage: node mcp_client.mjs NODE_MODULES WATCHDECK
import { createRequire } from "node:module";

const [modules, command] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "check", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));

async function call(name, input) {
  const { isError, content } = await client.callTool({ name, arguments: input });
  return isError ? { error: content[0].text } : JSON.parse(content[0].text);
}

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const { run } = await call("start_run", { kind: "graph", workflow: "quick", text: "Rust or Go?" });
const waited = await call("wait_for_run", { run });
const brief = await call("read_brief", { run });
const artifact = await call("read_artifact", { run, name: brief.artifacts.at(-1) });
const waived = await call("start_run", { kind: "work", text: "x", auto_approve: true });
await client.close();
console.log(JSON.stringify({ tools, waited, brief, artifact, waived }));
