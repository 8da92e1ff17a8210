// Holds Gemini CLI's tool calls to the rules, the hooks and the host.

import fs from "node:fs";
import path from "node:path";
import { gate, narrowSearch, parentCall, reachOf, run } from "../geminicore/calls.mjs";
import { current, perConversation, separateProperty } from "../geminicore/conversation.mjs";
import { NO_TIMEOUT_MS, host, onceEach, patch } from "../geminicore/core.mjs";
import { holds } from "../geminicore/project.mjs";
import { demandingRule, projectRules } from "./rules.mjs";

/** @typedef {import("../geminicore/calls.mjs").Call} Call */

const HOOK_RULE = "a BeforeTool hook";

/** @param {any} core @param {() => any} config */
export function gateTools(core, config) {
  /** The ACP server's ids, by the arguments of the call. @type {WeakMap<object, string>} */
  const ids = new WeakMap();
  patch(core.Turn.prototype, "handlePendingFunctionCall", (_, handle, ...args) => {
    const event = handle(...args);
    if (event) ids.set(event.value.args, event.value.callId);
    return event;
  });
  const ofProject = perConversation(({ restrictions }) => projectRules(core, restrictions));
  /** Each invocation's call, and its own execute. @type {WeakMap<object, {call: Call, execute: Function}>} */
  const prepared = new WeakMap();

  /** @param {Call} call */
  function prepare(call) {
    const { tool, invocation } = call;
    prepared.set(invocation, { call, execute: invocation.execute });
    if (tool.kind === "agent") separateRemoteAgents(invocation);
    // This throws where Gemini's policy denies. Where it would ask, the host is asked instead.
    patch(invocation, "shouldConfirmExecute", async (_, confirm, signal, forced) => {
      if (forced === "ask_user") call.rule = HOOK_RULE; // a subagent's scheduler has run the hooks
      if (tool.kind === "agent") {
        call.guarded = await guardsSubagent(call, config());
      } else {
        call.details = await confirm(signal, forced);
        call.guarded = Boolean(call.details);
      }
      return false;
    });
    patch(invocation, "execute", async (_, __, options) => {
      // The ACP server runs no hooks for the main agent's calls.
      const hooks = parentCall() ? undefined : new ToolHooks(config(), tool);
      const { asks, input } = (await hooks?.before(invocation.params)) ?? {};
      const actual = input ? tool.build(input) : invocation;
      if (input) await actual.shouldConfirmExecute(options.abortSignal);
      const chosen = /** @type {{call: Call, execute: Function}} */ (prepared.get(actual));
      chosen.call.id = ids.get(call.params);
      if (asks) chosen.call.rule = HOOK_RULE;
      return decide(chosen.call, options.abortSignal, async (updateOutput) => {
        const result = await chosen.execute.call(actual, { ...options, updateOutput });
        return hooks ? hooks.after(actual.params, result) : result;
      });
    });
  }

  /** @param {Call} call @param {AbortSignal} signal @param {import("../geminicore/calls.mjs").Runner["execute"]} execute */
  async function decide(call, signal, execute) {
    const { tool, invocation } = call;
    call.rule = (await demandingRule(call, [{ engine: config().getPolicyEngine() }, ...(await ofProject())])) ?? call.rule;
    if (invocation.mcpTool?.client) invocation.mcpTool = cancellable(invocation.mcpTool, signal, current().settings.servers.includes(tool.serverName));
    narrowSearch(call, "dir_path", config());
    const cwd = config().getTargetDir();
    const reach = reachOf(call, cwd, (folder) => core.resolveToRealPath(path.resolve(cwd, folder)));
    call.byLevel = builtInRules(call, reach.paths, config());
    if (config().isPlanMode() && !tool.serverName) notePlan(core, call, config());
    return run(call, signal, { reach, execute, readShell });
  }

  patch(core.ToolRegistry.prototype, "getTool", (_, get, name) => gate(get(name), prepare));
}

const separateContexts = onceEach((Invocation) => Invocation.sessionState && separateProperty(Invocation, "sessionState", () => new Map()));

/** Gemini continues the process's last exchange with a remote agent, whichever conversation has had it. @param {any} invocation */
function separateRemoteAgents(invocation) {
  patch(invocation, "buildChildInvocation", (_, build, ...args) => {
    const child = build(...args);
    separateContexts(child.constructor);
    return child;
  });
}

/**
 * Names the protections of Gemini's own that an access level would otherwise lift.
 * @param {Call} call @param {string[]} paths @param {any} config @returns {Call["byLevel"]}
 */
function builtInRules(call, paths, config) {
  /** @param {string} file */
  const isOutside = (file) => !config.getWorkspaceContext().isPathReadable(file) && !holds(config.storage.getProjectTempDir(), file);
  return {
    ruleBelowFull: call.details?.isBuildFile ? "Gemini's protection of build files" : undefined,
    ruleAtFull: config.disableYoloMode && (call.guarded || paths.some(isOutside)) ? "security.disableYoloMode" : undefined,
  };
}

/** Marks the calls by which a model in plan mode writes its plan and hands it in. @param {any} core @param {Call} call @param {any} config */
function notePlan(core, call, config) {
  const { tool, invocation } = call;
  const folder = config.storage.getProjectTempPlansDir();
  if (tool.name === "exit_plan_mode" && !invocation.planValidationError) {
    call.plan = fs.readFileSync(invocation.getResolvedPlanPath(), "utf8");
  } else if ((tool.name === "write_file" || tool.name === "replace") && fs.existsSync(folder)) {
    const [{ path: file }] = invocation.toolLocations();
    // Gemini leaves a path as it is if that leads out of the folder.
    call.draftsPlan = file === core.resolveToRealPath(file) && holds(fs.realpathSync(folder), file);
  }
}

/** Runs the BeforeTool and AfterTool hooks of one call. Its methods throw where a hook blocks. */
export class ToolHooks {
  #system;
  #name;
  #server;

  /** @param {any} config @param {any} tool */
  constructor(config, tool) {
    this.#system = config.getHookSystem();
    this.#name = tool.name;
    this.#server = tool.serverName && { server_name: tool.serverName, tool_name: tool.serverToolName };
  }

  /** @param {object} params @returns {Promise<{asks?: boolean, input?: object}>} */
  async before(params) {
    const output = await this.#system?.fireBeforeToolEvent(this.#name, { ...params }, this.#server);
    obey(output, "Tool execution blocked");
    return { asks: output?.isAskDecision(), input: output?.getModifiedToolInput?.() };
  }

  /** Returns the result as the model may have it. @param {object} params @param {any} result */
  async after(params, result) {
    const { llmContent, returnDisplay, error } = result;
    const output = await this.#system?.fireAfterToolEvent(this.#name, params, { llmContent, returnDisplay, error }, this.#server);
    obey(output, "Tool result blocked");
    const context = output?.getAdditionalContext();
    if (!context) return result;
    const text = `\n\n<hook_context>${context}</hook_context>`;
    return { ...result, llmContent: typeof llmContent === "string" ? llmContent + text : [llmContent ?? [], { text }].flat() };
  }
}

/** @param {any} output a hook's, if there is one @param {string} what */
function obey(output, what) {
  const stops = output?.shouldStopExecution();
  if (stops) host.notify("blocked", { reason: output.getEffectiveReason(), final: true });
  if (stops || output?.getBlockingError().blocked) throw new Error(`${what}: ${output.getEffectiveReason()}`);
}

/**
 * Gemini stops waiting for an MCP call, but does not tell the server. It also gives up after ten minutes.
 * @param {any} mcpTool @param {AbortSignal} signal @param {boolean} isHosts
 */
export function cancellable(mcpTool, signal, isHosts) {
  /** @type {(params: object, schema: unknown, options: object) => unknown} */
  const callTool = (params, schema, options) => mcpTool.client.callTool(params, schema, { ...options, signal, ...(isHosts && { timeout: NO_TIMEOUT_MS }) });
  return Object.create(mcpTool, { client: { value: Object.create(mcpTool.client, { callTool: { value: callTool } }) } });
}

/**
 * Asks Gemini's policy directly, since its ACP server looks for a tool with the
 * subagent's name, and denies for want of one. A remote agent's tools never come here.
 * @param {Call} call @param {any} config
 */
async function guardsSubagent({ tool, invocation }, config) {
  const { decision } = await config.getPolicyEngine().check({ name: tool.name, args: invocation.params });
  if (decision === "deny") throw new Error(`The subagent ${invocation.params.agent_name} is denied by policy.`);
  return decision !== "allow" || invocation.definition?.kind !== "local" || invocation.params.agent_name === "browser_agent";
}

/** @param {any} result */
export function readShell(result) {
  if (result.error || /^(Command is running in|Command moved to) background/.test(result.llmContent)) return {};
  if (result.data?.exitCode) return { exit: result.data.exitCode };
  const killed = /^Command (was|injection)|\nSignal: \w+(\nBackground PIDs: .*)?\nProcess Group PGID: \d+(\n<\/\w+>)?(\n\n<hook_context>[^]*)?$/;
  return killed.test(result.llmContent) ? { failed: true } : { exit: 0, output: result.returnDisplay };
}
