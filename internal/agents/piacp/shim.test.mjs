import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "pi-shim-"));
after(() => fs.rmSync(scratch, { recursive: true }));

// Stands in for pi-acp: it starts pi, prints what it reads, and ends at the line "last".
const adapter = `
  import { spawn } from "child_process";
  import { createInterface } from "readline";
  const pi = spawn("placeholder", [process.argv[1], "--mode", "rpc"], { env: process.env });
  for await (const text of createInterface({ input: pi.stdout })) {
    const line = JSON.parse(text);
    if (line.id === "last") break;
    console.log(JSON.stringify({ adapter: line }));
  }
  pi.kill();`;

/**
 * Runs a module with the shim loaded.
 * @param {string} source
 * @param {string[]} args
 */
function runShimmed(source, ...args) {
  const config = { placeholder: "placeholder", command: process.execPath, flags: ["--own"], env: { GONE: "", KEPT: "user's" }, unlisted: [scratch] };
  for (const name of ["agents/piacp/shim.cjs", "shim/channel.mjs"]) fs.cpSync(new URL(`../../${name}`, import.meta.url), path.join(scratch, name));
  fs.writeFileSync(path.join(scratch, "shim/settings.json"), JSON.stringify(config));
  const words = ["--require", path.join(scratch, "agents/piacp/shim.cjs"), "--input-type=module", "-e", source, ...args];
  return spawnSync(process.execPath, words, { encoding: "utf8", env: { GONE: "host's", KEPT: "host's" }, timeout: 30_000 });
}

/**
 * Runs a script in place of pi. It has send, and sends each line that it reads to
 * the host as a "received". Returns what the adapter got, and the host directly.
 * @param {string} script
 */
function runPi(script) {
  const file = path.join(scratch, "pi.cjs");
  fs.writeFileSync(
    file,
    `const send = (...lines) => lines.forEach((line) => console.log(JSON.stringify(line)));
    const last = { type: "response", id: "last" };
    const input = require("readline").createInterface({ input: process.stdin });
    input.on("line", (text) => send({ type: "received", line: JSON.parse(text) }));
    ${script}`,
  );
  const { stdout, stderr, status } = runShimmed(adapter, file);
  const lines = stdout.split("\n").filter(Boolean).map((text) => JSON.parse(text));
  return { stderr, status, adapter: lines.flatMap((line) => line.adapter ?? []), host: lines.flatMap((line) => line.params ?? []) };
}

/** @param {object} line */
function relayed(line) {
  return { type: "extension_ui_request", id: "relay", method: "notify", notifyType: "relay", message: JSON.stringify(line) };
}

test("pi gets the host's flags and the user's environment", () => {
  const { host } = runPi(`send({ type: "seen", args: process.argv.slice(2), gone: process.env.GONE, kept: process.env.KEPT }, last)`);
  assert.deepEqual(host, [{ type: "seen", args: ["--mode", "rpc", "--own"], kept: "user's" }]);
});

test("the adapter ends as pi does, with its stderr", () => {
  const { status, stderr } = runPi(`console.error("broken"); process.exit(7)`);
  assert.deepEqual([status, stderr], [7, "broken\n"]);
});

test("in a run, events keep their place among the deltas", () => {
  const delta = { type: "message_update", assistantMessageEvent: { type: "text_delta", delta: "a\u2028b" } };
  const [start, tool, settled] = [{ type: "agent_start" }, { type: "tool_execution_start" }, { type: "agent_settled" }];
  const accepted = { type: "response", command: "prompt", success: true };
  const dropped = [{ type: "agent_end" }, { type: "message_end", message: { role: "system" } }];
  const { adapter, host } = runPi(`console.log("no JSON"); send(...${JSON.stringify([accepted, start, delta, tool, ...dropped, settled, tool])}, last)`);
  assert.deepEqual(adapter, [accepted, relayed(start), delta, relayed(tool), relayed(settled), settled]);
  assert.deepEqual(host, [tool]);
});

test("the adapter does not learn of the end of a run that it has not asked for", () => {
  const run = [{ type: "agent_start" }, { type: "agent_settled" }];
  assert.deepEqual(runPi(`send(...${JSON.stringify(run)}, last)`).adapter, run.map(relayed));
});

test("the gate and a guard's question go to the adapter, and other dialogs are cancelled", () => {
  const gate = { type: "extension_ui_request", id: "g", method: "input", title: "agentrunner.permit" };
  const [guard, other] = ["confirm", "editor"].map((method) => ({ type: "extension_ui_request", id: method, method }));
  const { adapter } = runPi(`send(...${JSON.stringify([{ type: "agent_start" }, gate, guard, other])}); input.on("line", () => send(last))`);
  assert.deepEqual(adapter.slice(1), [
    relayed(gate),
    { ...gate, method: "select", options: ["allow", "deny"] },
    relayed(guard),
    guard,
    relayed(other),
    relayed({ type: "received", line: { type: "extension_ui_response", id: "editor", cancelled: true } }),
  ]);
});

test("a command that starts no run still settles", () => {
  const { adapter } = runPi(`send({ type: "response", command: "prompt", success: true, data: { disposition: "handled" } });
    input.on("line", (text) => send({ type: "response", id: JSON.parse(text).id, data: { isStreaming: false } }, last))`);
  assert.deepEqual(adapter.map((line) => line.type), ["response", "agent_settled", "response"]);
});

test("stored messages reach the host one by one, and not the adapter", () => {
  const { adapter, host } = runPi(`send({ type: "response", command: "get_messages", data: { messages: [{ n: 1 }, { n: 2 }] } }, last)`);
  assert.deepEqual(host.map((line) => line.message), [{ n: 1 }, { n: 2 }]);
  assert.deepEqual(adapter[0].data.messages, []);
});

test("the adapter cannot list the folders that are left to pi", () => {
  const source = `import { readdirSync } from "fs"; console.log(process.argv.slice(1).map((dir) => readdirSync(dir).length > 0).join())`;
  assert.equal(runShimmed(source, scratch, os.tmpdir()).stdout, "false,true\n");
});
