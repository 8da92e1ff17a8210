// Reports what happens from Kimi's own events. Its ACP server leaves out errors,
// retries, usage, live output, subagents, and the turns that Kimi starts itself.

import { agents, callID, describe, host, kimi, parents, service } from "./services.mjs";

/** The running call of the model, by the agent's id. @type {Map<string, string>} */
const steps = new Map();

/** What to tell the host of each type of event. @type {Record<string, (e: any, agent: string) => [string, object] | false | void>} */
const translations = {
  "turn.started": (e, agent) => agent === "main" && ["began", { own: !isPrompt(e.origin) }],
  "turn.ended": (e, agent) => agent === "main" && ["ended", { reason: e.interruptReason, ...failure(e.error) }],
  "turn.step.started": (e, agent) => void steps.set(agent, e.stepId),
  "turn.step.completed": (e, agent) => agent === "main" && ["stepped", { reason: e.finishReason }],
  "turn.step.retrying": (e) => ["retry", { id: e.stepId, text: withBody(e.errorMessage), status: e.statusCode }],
  "assistant.delta": (e, agent) => ["text", { id: steps.get(agent), text: e.delta }],
  "thinking.delta": (e) => ["thought", { text: e.delta }],
  "tool.call.delta": () => ["writing", {}],
  "tool.call.started": (e, agent) => ["call", describe(agent, e.toolCallId, e.name, e.args, e)],
  "tool.progress": (e, agent) => /^std(out|err)$/.test(e.update.kind) && ["output", { id: callID(agent, e.toolCallId), text: e.update.text }],
  "tool.result": (e, agent) => ["ran", { id: callID(agent, e.toolCallId), text: textOf(e.output), failed: e.isError }],
  "subagent.spawned": (e) => void parents.set(e.subagentId, callID(e.parentAgentId, e.parentToolCallId)),
  "task.started": working,
  "task.terminated": working,
  "compaction.completed": (_, agent) => agent === "main" && ["compacted", {}],
  "hook.result": (e) => e.blocked && ["blocked", { text: e.content }],
  "mcp.server.status": (e) => reportServer(e.server),
  warning: (e) => ["warning", { text: e.message }],
};

/** @param {any} bus has the events of all the conversation's agents @param {any} usage */
export function report(bus, usage) {
  bus.subscribe((/** @type {any} */ e) => {
    const message = translations[e.type]?.(e, e.agentId);
    if (message) host.notify(message[0], { parent: parents.get(e.agentId), ...message[1] });
  });
  usage.onDidRecord((/** @type {any} */ { agent, model, usage }) => {
    const contextSize = service(kimi.IAgentProfileService, agent.agentId).getModelCapabilities().max_context_tokens;
    host.notify("used", { parent: parents.get(agent.agentId), name: model, usage: { ...usage, contextSize } });
  });
}

/** @param {{name: string, status: string, error?: string}} server */
export function reportServer({ name, status, error }) {
  if (status === "failed" || status === "needs-auth") host.notify("server-failed", { name, text: error });
}

/** Reports whether a message is the user's, and not a reminder or the like of Kimi's. @param {any} origin */
export function isPrompt(origin) {
  return !origin || origin.kind === "user" || origin.trigger === "user-slash";
}

/** Returns the innermost cause with a status, which has the API's own words. @param {any} error @returns {{text?: string, status?: number}} */
export function failure(error) {
  const cause = error?.cause && failure(error.cause);
  return cause?.status ? cause : { text: withBody(error?.message), status: error?.details?.statusCode ?? undefined };
}

/** The body of the last HTTP error. */
let refusal = "";

/** Kimi's client drops the body of an error that is not in OpenAI's shape, such as vLLM's. */
export function keepRefusals() {
  const original = globalThis.fetch;
  globalThis.fetch = async (...args) => {
    const response = await original(...args);
    const isJSON = response.headers.get("content-type")?.includes("json");
    if (!response.ok) refusal = isJSON ? await response.clone().text().catch(() => "") : "";
    return response;
  };
}

/** @param {string | undefined} message */
function withBody(message) {
  return message?.replace("(no body)", (none) => refusal || none);
}

/** @param {string | {text?: string}[]} output */
function textOf(output) {
  return typeof output === "string" ? output : output.map((part) => part.text ?? "").join("");
}

/** @returns {[string, object]} */
function working() {
  const inBackground = (/** @type {any} */ task) => task.detached !== false;
  return ["working", { working: [...agents.values()].some((get) => get(kimi.IAgentTaskService).list().some(inBackground)) }];
}
