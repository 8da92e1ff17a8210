// Drives the agent command in its arguments with the ACP project's SDK. The
// scripted model's side of each turn is in acp_clients_test.go.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const [command, otherModel, picture, mcpServer] = process.argv.slice(2);
const cwd = process.cwd();
const { session } = acp.methods.agent;

/** @type {acp.SessionUpdate[]} */
let updates = [];
/** @type {acp.ToolCallUpdate[]} */
const asked = [];
let onUpdate = () => {};

/**
 * @template {acp.SessionUpdate["sessionUpdate"]} Kind
 * @param {Kind} kind
 */
function updatesOf(kind) {
  return /** @type {Extract<acp.SessionUpdate, {sessionUpdate: Kind}>[]} */ (updates.filter((u) => u.sessionUpdate === kind));
}

/** @param {"agent_message_chunk" | "agent_thought_chunk" | "user_message_chunk"} kind */
function textOf(kind) {
  return updatesOf(kind).map((u) => (u.content.type === "text" ? u.content.text : "")).join("");
}

const client = acp
  .client({ name: "test" })
  .onNotification(acp.methods.client.session.update, ({ params }) => {
    updates.push(params.update);
    onUpdate();
  })
  .onRequest(acp.methods.client.session.requestPermission, ({ params }) => {
    asked.push(params.toolCall);
    const option = params.options.find((o) => o.kind === "allow_once");
    return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
  })
  .onRequest(acp.methods.client.elicitation.create, ({ params }) => {
    const { properties } = /** @type {{requestedSchema: acp.ElicitationSchema}} */ (params).requestedSchema;
    return { action: "accept", content: { [Object.keys(properties ?? {})[0]]: "Teal" } };
  });

const server = spawn(command, { stdio: ["pipe", "pipe", "inherit"] });
const exit = once(server, "exit");
const stream = acp.ndJsonStream(Writable.toWeb(server.stdin), /** @type {ReadableStream} */ (Readable.toWeb(server.stdout)));

await client.connectWith(stream, async (agent) => {
  await agent.request(acp.methods.agent.initialize, {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: { elicitation: { form: {} }, session: { notices: {} } },
  });
  /** @type {acp.McpServer[]} */
  const mcpServers = [JSON.parse(mcpServer)];
  const { sessionId, modes, configOptions } = await agent.request(session.new, { cwd, mcpServers });
  assert.equal(modes?.currentModeId, "ask");
  assert.ok(configOptions?.some((o) => o.category === "model"));

  /**
   * @param {string} text
   * @param {acp.ContentBlock[]} more
   */
  const prompt = async (text, ...more) => {
    updates = [];
    return (await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }, ...more] })).stopReason;
  };

  assert.equal(await prompt("turn-work"), "end_turn");
  assert.equal(textOf("agent_thought_chunk").trim(), "Let me see.");
  assert.equal(textOf("agent_message_chunk"), "All done.");
  assert.deepEqual(asked.map((call) => call.kind), ["edit", "execute", "other"]);
  assert.deepEqual(asked[0].content, [{ type: "diff", path: `${cwd}/written.txt`, newText: "text\n" }]);
  assert.deepEqual(updatesOf("plan").at(-1)?.entries.map((entry) => entry.content), ["Write", "Run"]);
  assert.ok(updatesOf("usage_update").at(-1)?.size);

  await agent.request(session.setConfigOption, { sessionId, configId: "model", value: otherModel });
  await agent.request(session.setMode, { sessionId, modeId: "read-only" });
  await prompt("turn-denied", { type: "image", mimeType: "image/png", data: picture });
  assert.equal(updatesOf("tool_call_update").at(-1)?.status, "failed");
  assert.equal(asked.length, 3);

  onUpdate = () => {
    if (textOf("agent_message_chunk")) {
      onUpdate = () => {};
      void agent.notify(session.cancel, { sessionId });
    }
  };
  assert.equal(await prompt("turn-cancelled"), "cancelled");
  await assert.rejects(agent.request(session.setMode, { sessionId, modeId: "none" }), { code: -32602 });

  await agent.request(session.close, { sessionId });
  assert.deepEqual((await agent.request(session.list, { cwd })).sessions.map((s) => s.sessionId), [sessionId]);
  updates = [];
  await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
  assert.match(textOf("user_message_chunk"), /turn-work.*turn-denied/s);
  assert.match(textOf("agent_message_chunk"), /All done\./);

  await agent.request(session.close, { sessionId });
  await agent.request(session.resume, { sessionId, cwd });
  assert.equal(await prompt("turn-resumed"), "end_turn");
  assert.equal(textOf("agent_message_chunk"), "Resumed.");
});

server.stdin.end();
assert.deepEqual(await exit, [0, null]);
