import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import readline from "node:readline";
import { test } from "node:test";
import { restoreEnv } from "./channel.mjs";

/**
 * Starts an agent that runs code with the channel, and whose ACP server echoes each line that reaches it.
 * @param {import("node:test").TestContext} t @param {string} code
 */
function agent(t, code) {
  const source = `
    import { ask, filterStdin, methods, notify } from ${JSON.stringify(new URL("channel.mjs", import.meta.url))};
    const write = process.stdout.write.bind(process.stdout);
    filterStdin();
    process.stdin.on("data", (line) => write(JSON.stringify({ echo: line.toString() }) + "\\n"));
    ${code}`;
  const child = spawn(process.execPath, ["--input-type=module", "--eval", source], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.kill());
  const lines = readline.createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    stdin: child.stdin,
    /** @param {object} message */
    send: (message) => child.stdin.write(JSON.stringify(message) + "\n"),
    next: async () => JSON.parse((await lines.next()).value),
  };
}

test("the host's calls are answered, and never reach the ACP server", async (t) => {
  const { send, next } = agent(t, `methods.double = async ({ n }) => 2 * n; methods.fail = async () => { throw new Error("no luck"); };`);
  send({ id: 1, method: "_agentrunner/double", params: { n: 21 } });
  assert.deepEqual(await next(), { jsonrpc: "2.0", id: 1, result: 42 });
  send({ id: 2, method: "_agentrunner/fail" });
  assert.match((await next()).error.message, /no luck/);
});

test("the server's lines arrive whole, wherever the pipe cuts them", async (t) => {
  const { stdin, next } = agent(t, "");
  const prompt = JSON.stringify({ id: 1, method: "session/prompt", params: "naïve _agentrunner/hello" }) + "\n";
  const cut = Buffer.from(prompt).indexOf("ï") + 1;
  stdin.write(Buffer.concat([Buffer.from("{}\n"), Buffer.from(prompt).subarray(0, cut)]));
  assert.equal((await next()).echo, "{}\n");
  stdin.write(Buffer.from(prompt).subarray(cut));
  assert.equal((await next()).echo, prompt);
});

test("replies find their requests in any order, and an error is an empty result", async (t) => {
  const { send, next } = agent(t, `Promise.all([ask("permit", {}), ask("permit", {})]).then((got) => notify("got", got));`);
  const [first, second] = [await next(), await next()];
  send({ id: second.id, result: { allow: true } });
  send({ id: first.id, error: { code: -32603, message: "broken" } });
  assert.deepEqual((await next()).params, [{}, { allow: true }]);
});

test("the channel outlives an agent that diverts stdout", async (t) => {
  const { next } = agent(t, `process.stdout.write = () => true; notify("text", { text: "Ahoy" });`);
  assert.deepEqual(await next(), { jsonrpc: "2.0", method: "_agentrunner/text", params: { text: "Ahoy" } });
});

test("a variable gets its old value back, or none", () => {
  restoreEnv("AGENTRUNNER_TEST_VALUE", "old");
  assert.equal(process.env.AGENTRUNNER_TEST_VALUE, "old");
  restoreEnv("AGENTRUNNER_TEST_VALUE", null);
  assert.ok(!("AGENTRUNNER_TEST_VALUE" in process.env));
});
