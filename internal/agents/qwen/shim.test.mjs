import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { anchored, useHostAddresses } from "./settings.mjs";
import { watchHooks } from "./tools.mjs";

test("the host's key goes to the host's address, and other keys to their own", () => {
  const merged = {
    model: { baseUrl: "users" },
    modelProviders: { openai: [{ baseUrl: "users" }, { envKey: "OTHER_KEY", baseUrl: "others" }], anthropic: [{ baseUrl: "anthropics" }] },
  };
  useHostAddresses(merged, { OPENAI_BASE_URL: "hosts" });
  const addresses = [merged.model, ...Object.values(merged.modelProviders).flat()].map(({ baseUrl }) => baseUrl);
  assert.deepEqual(addresses, ["hosts", "hosts", "others", "anthropics"]);
});

test("the relative paths of the root's rules start from the root", () => {
  /** @param {string} rule */
  const parse = (rule) => ({ specifierKind: rule.startsWith("Read(") ? "path" : "command", specifier: /\((.*)\)/.exec(rule)?.[1] });
  const unchanged = ["Read(//etc/**)", "Read(~/.ssh/**)", "Bash(./run)", "Read"];
  const dir = path.resolve("/repo");
  const { value } = anchored({ key: ["permissions", "deny"], merge: "add", value: ["Read(.env)", ...unchanged], dir, file: "" }, path.join(dir, "a/b"), parse);
  assert.deepEqual(value, ["Read(../../.env)", ...unchanged]);
});

test("only a hook's ask about a known call is left to the host", async () => {
  const core = { createHookOutput: (/** @type {string} */ _, /** @type {any} */ output) => ({ isAsk: () => output.hookSpecificOutput.permissionDecision === "ask" }) };
  const bus = { request: async (/** @type {any} */ { answer }) => ({ output: { hookSpecificOutput: { permissionDecision: answer } } }) };
  watchHooks(core, bus);
  /** @param {string} answer @param {string} [id] */
  const decision = async (answer, id) => (await bus.request({ eventName: "PreToolUse", input: { tool_call_id: id }, answer })).output.hookSpecificOutput.permissionDecision;
  assert.deepEqual([await decision("ask", "1"), await decision("ask"), await decision("deny", "2")], ["allow", "ask", "deny"]);
});
