import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { gate, narrowSearch, reachOf, run } from "./calls.mjs";
import { host, patch } from "./core.mjs";

const cwd = path.resolve("/project");

/** @param {string} name @param {object} params @param {string} [kind] @returns {import("./calls.mjs").Call} */
function callOf(name, params, kind = "execute") {
  return { tool: { name, kind }, params, invocation: { params, getDescription: () => name, toolLocations: () => [] } };
}

/**
 * Runs a call with a host that gives the verdict.
 * @param {import("node:test").TestContext} t @param {import("./calls.mjs").Call} call @param {() => object} verdict
 */
async function runWith(t, call, verdict, signal = new AbortController().signal, work = async () => ({ llmContent: "done" })) {
  const ask = t.mock.method(host, "ask", async () => verdict());
  t.mock.method(host, "notify", () => {});
  const execute = t.mock.fn(work);
  const result = await run(call, signal, { reach: { paths: [] }, execute, readShell: () => ({}) });
  return { result, ran: execute.mock.callCount() > 0, asked: ask.mock.calls.map((/** @type {any} */ { arguments: args }) => args[1]) };
}

test("only an allowed call runs", async (t) => {
  for (const [verdict, allowed] of [[{ allow: true }, true], [{ allow: false, reason: "no" }, false], [{}, false]]) {
    const { ran, result } = await runWith(t, callOf("edit", {}), () => Object(verdict));
    assert.equal(ran, allowed);
    assert.equal(Boolean(result.error), !allowed);
  }
});

test("a stopped turn's call is not put to the host", async (t) => {
  const { ran, asked } = await runWith(t, callOf("edit", {}), () => ({ allow: true }), AbortSignal.abort());
  assert.deepEqual([ran, asked], [false, []]);
});

test("a call that is allowed too late does not run", async (t) => {
  const turn = new AbortController();
  const { ran } = await runWith(t, callOf("edit", {}), () => (turn.abort(), { allow: true }), turn.signal);
  assert.equal(ran, false);
});

test("a subagent's call names its parent", async (t) => {
  const allow = () => ({ allow: true });
  /** @type {any[]} */
  let inner = [];
  await runWith(t, { ...callOf("agent", {}, "agent"), id: "task" }, allow, undefined, async () => {
    inner = (await runWith(t, callOf("edit", {}), allow)).asked;
    return { llmContent: "" };
  });
  assert.equal(inner[0].parent, "task");
});

test("a search reaches its folder and its wildcards, and a command its folder", () => {
  const reach = (/** @type {string} */ name, /** @type {object} */ params) => reachOf(callOf(name, params), cwd, (folder) => path.resolve(cwd, folder));
  const outside = path.resolve("/home/*");
  assert.deepEqual(reach("glob", { pattern: "*/../../x" }).paths, [cwd, `${cwd}${path.sep}*/../../x`]);
  assert.deepEqual(reach("glob", { pattern: outside }).paths, [cwd, outside]);
  assert.deepEqual(reach("grep_search", { pattern: "/etc/.*", path: ".." }).paths, [path.dirname(cwd)]);
  assert.deepEqual(reach("read_many_files", { include: [outside] }).paths, [cwd, outside]);
  assert.deepEqual(reach("run_shell_command", { command: "ls", dir_path: "sub" }), { paths: [], dir: path.join(cwd, "sub") });
});

test("a search that names no folder leaves the workspace's other folders alone", () => {
  const call = callOf("glob", { pattern: "*" });
  narrowSearch(call, "path", { getTargetDir: () => cwd, getWorkspaceContext: () => ({ getDirectories: () => [cwd, "/other"] }) });
  assert.equal(call.invocation.params.path, cwd);
});

test("a tool that is looked up twice is gated once", (t) => {
  const [tool, prepare] = [{ build: () => ({}) }, t.mock.fn()];
  gate(gate(tool, prepare), prepare).build();
  assert.equal(prepare.mock.callCount(), 1);
});

test("a release that lacks a method is refused by name", () => {
  assert.throws(() => patch({}, "getTool", () => {}), /agentrunner cannot drive this version: it has no method getTool/);
});
