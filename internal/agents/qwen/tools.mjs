// Holds Qwen Code's tool calls to the rules, the hooks and the host.

import os from "node:os";
import path from "node:path";
import { narrowSearch, reachOf, run } from "../geminicore/calls.mjs";
import { perConversation } from "../geminicore/conversation.mjs";
import { NO_TIMEOUT_MS, host, patch } from "../geminicore/core.mjs";

/** The ids of the calls that a hook wants the user asked about. @type {() => Set<string>} */
const askedByHook = perConversation(() => new Set());

/**
 * Puts a hook's "ask" to the host. The ACP server would take it for a denial.
 * @param {any} core @param {any} bus the prototype of MessageBus
 */
export function watchHooks(core, bus) {
  patch(bus, "request", async (_, send, request, ...args) => {
    const response = await send(request, ...args);
    const id = request.eventName === "PreToolUse" && request.input.tool_call_id;
    if (!id || !response.output || !core.createHookOutput("PreToolUse", response.output).isAsk()) return response;
    askedByHook().add(id);
    return { ...response, output: { ...response.output, hookSpecificOutput: { ...response.output.hookSpecificOutput, permissionDecision: "allow" } } };
  });
}

/**
 * @param {any} core
 * @param {import("../geminicore/calls.mjs").Call} call
 * @param {any} mainConfig
 * @param {string[]} hostServers
 */
export function prepareCall(core, call, mainConfig, hostServers) {
  const { tool, invocation } = call;
  const config = invocation.config ?? mainConfig; // a subagent may have a folder of its own
  let running = false;
  invocation.setCallId ??= () => {};
  patch(invocation, "setCallId", (_, set, id) => set((call.id = id)));
  patch(invocation, "getDefaultPermission", async (_, get, ...args) => {
    const own = await get(...args);
    // These hooks run only where Qwen would ask, and may deny.
    return own === "deny" || config.hasHooksForEvent("PermissionRequest") ? own : "allow";
  });
  // Where Qwen still asks, the host lets that request pass, and is asked when the call is about to run.
  patch(invocation, "getConfirmationDetails", (_, get, ...args) => {
    if (!running) host.notify("covered", { id: call.id });
    return get(...args);
  });
  patch(invocation, "execute", async (_, execute, signal, updateOutput, ...rest) => {
    running = true;
    call.rule = demandingRule(core, call, config);
    if (tool.name === "exit_plan_mode") call.plan = invocation.params.plan;
    if (tool.name === "agent") call.guarded = await leavesProcess(invocation.params, config);
    if (hostServers.includes(tool.serverName)) Object.assign(invocation, { mcpTimeout: NO_TIMEOUT_MS, mcpToolIdleTimeoutMs: 0 });
    narrowSearch(call, "path", config);
    const cwd = config.getTargetDir();
    return run(call, signal, {
      reach: reachOf(call, cwd, (folder) => path.resolve(cwd, folder.replace(/^~(?=[/\\]|$)/, os.homedir()))),
      execute: (progress) => execute(signal, (/** @type {any} */ output) => (progress(screenText(output)), updateOutput?.(output)), ...rest),
      readShell,
    });
  });
  // The turn must wait for its subagents.
  if (tool.name === "agent") invocation.params = { ...invocation.params, run_in_background: false };
}

/** @param {any} core @param {import("../geminicore/calls.mjs").Call} call @param {any} config */
function demandingRule(core, { id, tool, invocation }, config) {
  if (id && askedByHook().delete(id)) return "a PreToolUse hook";
  const params = invocation.getPermissionMatchParams?.() ?? invocation.params;
  const use = core.buildPermissionCheckContext(tool.name, params, config.getTargetDir(), invocation.permissionAliases);
  return config.getPermissionManager()?.hasMatchingAskRule(use) ? "permissions.ask" : undefined;
}

/**
 * Reports whether a subagent does more than its tool calls show: it gets a new
 * worktree, or is another program.
 * @param {{isolation?: string, subagent_type?: string}} params @param {any} config
 */
async function leavesProcess(params, config) {
  const definition = await config.getSubagentManager().loadSubagent(params.subagent_type ?? "general-purpose");
  return Boolean(params.isolation || definition?.executor || definition?.executionBackend);
}

/** @param {{ansiOutput?: {text: string}[][]}} output a terminal's screen, or anything else */
function screenText(output) {
  return output?.ansiOutput?.map((line) => line.map((run) => run.text).join("").trimEnd()).join("\n").trimEnd() ?? output;
}

/** @param {any} result */
function readShell({ returnDisplay: shell }) {
  return shell?.type === "shell_result" ? { output: shell.output || shell.text, exit: shell.exitCode } : {};
}
