import assert from "node:assert/strict";
import { test } from "node:test";
import { failure } from "./events.mjs";
import { installGate } from "./gate.mjs";
import { asSpoken } from "./server.mjs";
import { agents, host, kimi, parents, wrap } from "./services.mjs";

/** @type {{decision: string, pattern: string}[]} */
let rules = [];
/** @type {unknown[]} */
let cancelled = [];

/** Stands in for Kimi's gate, whose own part only ever denies here. */
class Gate {
  /** @param {string} agentId @param {string} kind @param {string} policyName */
  constructor(agentId, kind, policyName) {
    this.toolApproval = { scopeContext: { agentId } };
    this.policyService = { evaluate: async () => ({ policyName, result: { kind } }) };
  }
  /** @param {any} call */
  async adjudicate(call) {
    call.waitUntil(async () => ({ veto: { output: "Kimi's own denial" } }));
  }
}

Object.assign(kimi, {
  AgentPermissionGate: Gate,
  IConfigService: { get: () => ({ rules }) },
  IAgentMcpService: { mcpTools: new Map([["mcp__a___b", { serverName: "a." }]]) },
  IAgentLoopService: { cancel: (/** @type {unknown} */ target) => cancelled.push(target) },
  matchPermissionRule: (/** @type {any} */ { rule, toolName }) => rule.pattern === toolName,
});
agents.set("main", (id) => id).set("agent-1", (id) => id);
parents.set("agent-1", "task");
installGate();

/** Runs a call through the gate, and returns what the host was asked and why the call must not run. @param {any} options */
async function run({ reply = {}, agent = "main", kind = "approve", policy = "any", name = "Bash", signal = new AbortController().signal }) {
  /** @type {any} */
  let asked;
  /** @type {any} */
  let wait;
  cancelled = [];
  host.ask = async (_, request) => ((asked = request), reply);
  const call = { turnId: 7, signal, toolCall: { id: "c", name }, execution: {}, waitUntil: (/** @type {unknown} */ f) => (wait = f) };
  await new Gate(agent, kind, policy).adjudicate(call);
  const veto = (await wait())?.veto.output;
  return { asked, veto };
}

test("only the host's yes runs a call, even one that Kimi approves", async () => {
  assert.equal((await run({ reply: { allow: true } })).veto, undefined);
  assert.match((await run({ reply: { reason: "not today" } })).veto, /not today/);
  assert.ok((await run({ reply: {} })).veto);
  assert.deepEqual(cancelled, []);
});

test("Kimi's own denial is not put to the host", async () => {
  assert.deepEqual(await run({ kind: "deny", reply: { allow: true } }), { asked: undefined, veto: "Kimi's own denial" });
});

test("a stopped turn is cancelled before the model is called again", async () => {
  await run({ reply: { stopped: true } });
  assert.deepEqual(cancelled, [{ turnId: 7 }]);
});

test("a call that is aborted does not wait for the host", async () => {
  assert.equal((await run({ signal: AbortSignal.abort() })).asked, undefined);
  const controller = new AbortController();
  setImmediate(() => controller.abort());
  assert.ok((await run({ signal: controller.signal, reply: new Promise(() => {}) })).veto);
});

test("a request has its subagent, its true server, and the rules that fit", async () => {
  rules = [
    { decision: "deny", pattern: "Bash" },
    { decision: "ask", pattern: "mcp__a___b" },
  ];
  const { asked } = await run({ agent: "agent-1", name: "mcp__a___b", kind: "ask", policy: "sensitive-file-access-ask" });
  assert.deepEqual([asked.id, asked.parent, asked.server, asked.forbiddenBy], ["agent-1:c", "task", "a.", undefined]);
  assert.match(asked.rule, /ask rule mcp__a___b/);
  assert.match(asked.guard, /sensitive/);
});

test("an agent or a method that the shim does not know is an error", async () => {
  await assert.rejects(run({ agent: "stranger", reply: { allow: true } }), /stranger/);
  assert.throws(() => wrap(Gate, "renamed", () => {}), /renamed/);
});

test("a failure is its innermost cause with a status", () => {
  const refusal = { message: "too long", details: { statusCode: 400 }, cause: { message: "raw" } };
  assert.deepEqual(failure({ message: "compaction failed", cause: refusal }), { text: "too long", status: 400 });
});

test("history has the user's words, and not Kimi's", () => {
  const skill = { role: "user", origin: { kind: "skill_activation", trigger: "user-slash", skillName: "greet", skillArgs: "all" } };
  assert.equal(asSpoken(skill)[0].content[0].text, "/greet all");
  assert.deepEqual(asSpoken({ role: "user", origin: { ...skill.origin, trigger: "model-tool" } }), []);
  assert.deepEqual(asSpoken({ role: "user", origin: { kind: "injection" } }), []);
});
