import assert from "node:assert/strict";
import { test } from "node:test";
import { NO_TIMEOUT_MS, textOf } from "../geminicore/core.mjs";
import { modelHistory, promptsIn, shown } from "./history.mjs";
import { findAgentsFile } from "./instructions.mjs";
import { accountOf } from "./status.mjs";
import { ToolHooks, cancellable, readShell } from "./tools.mjs";

test("a stored message shows its words and its calls apart", () => {
  const call = { id: "1", name: "run_shell_command" };
  const message = shown({ type: "gemini", content: [{ text: "Hmm", thought: true }, { text: "[Function Call: x] is text" }, { functionCall: call }] });
  assert.deepEqual([message.content, message.toolCalls], ["[Function Call: x] is text", [call]]);
});

test("a search for instructions that never ends does not stall the next", { timeout: 30_000 }, async (t) => {
  const keepAlive = setInterval(() => {}, 1000);
  t.after(() => clearInterval(keepAlive));
  const prototype = { discoverContext: () => new Promise(() => {}), discoverMemoryPaths: async () => "found" };
  findAgentsFile({ MemoryContextManager: { prototype }, getAllGeminiMdFilenames: () => ["GEMINI.md"], resetGeminiMdFilename() {} });
  void prototype.discoverContext();
  assert.equal(await prototype.discoverMemoryPaths(), "found");
});

test("a prompt that looks like a command stays in the model's history", () => {
  /** @param {import("./history.mjs").Message[]} messages */
  const convert = (messages) => messages.filter(({ content }) => !/^[/?]/.test(textOf(content).trim())).map(({ content }) => ({ content: { parts: content } }));
  const history = modelHistory([{ type: "user", content: " /etc" }, { type: "user", content: [{ text: "?" }] }], convert);
  assert.deepEqual(history.map(({ content }) => textOf(content.parts)), [" /etc", "?"]);
});

test("an MCP call can be cancelled, and only the host's has no time limit", () => {
  const tool = { client: { callTool: (/** @type {unknown[]} */ ...args) => args[2] } };
  const { signal } = new AbortController();
  const options = (/** @type {boolean} */ isHosts) => cancellable(tool, signal, isHosts).client.callTool({}, undefined, { timeout: 10 });
  assert.deepEqual(options(true), { signal, timeout: NO_TIMEOUT_MS });
  assert.deepEqual(options(false), { signal, timeout: 10 });
});

test("a hook's context joins a result of either form", async () => {
  const output = { shouldStopExecution: () => false, getBlockingError: () => ({}), getAdditionalContext: () => "Mind it." };
  const hooks = new ToolHooks({ getHookSystem: () => ({ fireAfterToolEvent: async () => output }) }, { name: "read_file" });
  for (const llmContent of ["Text", [{ text: "Text" }]]) {
    assert.equal(textOf((await hooks.after({}, { llmContent })).llmContent), "Text\n\n<hook_context>Mind it.</hook_context>");
  }
});

test("a command that a signal ended has failed", () => {
  const killed = "Output: x\nSignal: SIGKILL\nProcess Group PGID: 7";
  for (const llmContent of [killed, `${killed}\n\n<hook_context>y</hook_context>`]) assert.deepEqual(readShell({ llmContent }), { failed: true });
  assert.deepEqual(readShell({ llmContent: "Output: x", returnDisplay: "x" }), { exit: 0, output: "x" });
});

test("only what the host has sent is a prompt", () => {
  const messages = [
    { type: "user", content: [{ text: "<session_context>…" }] },
    { type: "user", content: [{ text: "A summary" }] },
    { type: "gemini", content: [{ text: "Got it. Thanks for the additional context!" }] },
    { type: "user", id: "1", content: [{ text: "Sail" }, { text: "<hook_context>x</hook_context>" }] },
    { type: "user", content: [{ functionResponse: {} }] },
    { type: "user", id: "2", content: [{ text: "GREETING" }], displayContent: [{ text: "/greet" }] },
  ];
  assert.deepEqual(promptsIn(messages), [{ id: "1", text: "Sail" }, { id: "2", text: "/greet" }]);
});

test("a model's limits have names of their own, and one with no share is left out", () => {
  const buckets = [{ modelId: "a", tokenType: "REQUESTS", remainingFraction: 0 }, { modelId: "a", tokenType: "TOKENS", remainingFraction: 1 }, { modelId: "b" }];
  const { limits } = accountOf({ getLastRetrievedQuota: () => ({ buckets }), getUserTierName: () => "" });
  assert.deepEqual(limits, [{ name: "a/REQUESTS", used: 1, resetsAt: null }, { name: "a/TOKENS", used: 0, resetsAt: null }]);
});
