// Makes each tool call wait for the host, and reports how it went.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { host, patch, textOf } from "./core.mjs";

/** How long a stopped turn's tool is held, so that the cancel arrives first. */
const CANCEL_WAIT_MS = 2000;

const PLAN_TAKEN = "The user has the plan, and will answer later. Do not start the work: end your turn now.";

/**
 * @typedef {object} Call one use of a tool
 * @property {any} tool
 * @property {any} invocation
 * @property {object} params as the model gave them
 * @property {string} [id] the ACP server's
 * @property {any} [details] what the CLI would show when it asks the user
 * @property {boolean} [guarded] a decision is needed even if the tool only reads or delegates
 * @property {string} [rule] the setting that demands a decision at every level
 * @property {{ruleBelowFull?: string, ruleAtFull?: string}} [byLevel] those that demand one at some levels
 * @property {string} [plan] what the call hands in, as it asks to leave plan mode
 * @property {boolean} [draftsPlan] the call writes to the CLI's own folder of plans
 *
 * @typedef {object} Reach where a call works
 * @property {string[]} paths
 * @property {string} [dir] of a command
 *
 * @typedef {(output: unknown) => void} Progress
 *
 * @typedef {object} Runner what differs between the CLIs
 * @property {Reach} reach
 * @property {(progress: Progress) => Promise<any>} execute
 * @property {(result: any) => {output?: string, exit?: number | null, failed?: boolean}} readShell
 */

/** @type {AsyncLocalStorage<Call>} */
const parent = new AsyncLocalStorage();
const gated = new WeakSet();

/** Returns the call that started the subagent at work, if one is. */
export function parentCall() {
  return parent.getStore();
}

/** Has prepare see each invocation that a tool builds. @param {any} tool @param {(call: Call) => void} prepare */
export function gate(tool, prepare) {
  if (!tool || gated.has(tool.build)) return tool;
  patch(tool, "build", (self, build, params) => {
    const invocation = build(params);
    if (!gated.has(invocation)) prepare({ tool: self, invocation, params });
    gated.add(invocation);
    return invocation;
  });
  gated.add(tool.build);
  return tool;
}

/** Runs a call if the host allows it. @param {Call} call @param {AbortSignal} signal @param {Runner} runner */
export async function run(call, signal, { reach, execute, readShell }) {
  const { tool, invocation } = call;
  const id = (call.id ??= randomUUID());
  const reads = tool.kind === "read" || tool.kind === "search";
  // If there is no preview, running the call will tell why.
  const details = call.details || (!reads && (await invocation.getConfirmationDetails?.(signal).catch(() => {})));
  // The host may by now be in its next turn.
  if (signal.aborted) return failure("The call was denied: the turn was stopped");
  const existed = reach.paths.some(fs.existsSync);
  /** @param {any} edit */
  const changes = (edit) =>
    typeof edit?.newContent === "string"
      ? [{ path: edit.filePath ?? reach.paths[0], before: existed ? (edit.originalContent ?? "") : null, after: edit.newContent }]
      : [];

  const verdict = await host.ask("permit", {
    id,
    parent: parentCall()?.id,
    name: tool.name,
    server: tool.serverName,
    title: invocation.getDescription(),
    input: invocation.params,
    ...reach,
    guarded: call.guarded,
    rule: call.rule,
    ...call.byLevel,
    plan: call.plan,
    draftsPlan: call.draftsPlan,
    leavesSandbox: details?.type === "sandbox_expansion" || Boolean(reach.dir && invocation.params.additional_permissions),
    changes: changes(details),
  });
  if (verdict.stopped) await cancellation(signal);
  if (verdict.planTaken) {
    host.notify("ran", { id, output: PLAN_TAKEN });
    return { llmContent: PLAN_TAKEN, returnDisplay: PLAN_TAKEN };
  }
  let result;
  try {
    if (!verdict.allow || signal.aborted) throw new Error(`The call was denied: ${verdict.reason ?? "the turn was stopped"}`);
    await details?.onConfirm?.("proceed_once", verdict.answers && { answers: verdict.answers });
    /** @type {Progress} */
    const progress = (output) => typeof output === "string" && host.notify("output", { id, output });
    result = await (tool.kind === "agent" ? parent.run(call, execute, () => {}) : execute(progress));
  } catch (error) {
    result = failure(error instanceof Error ? error.message : String(error));
  }
  const shown = !reads && typeof result.returnDisplay === "string" ? result.returnDisplay : "";
  const shell = tool.name === "run_shell_command" && !signal.aborted ? readShell(result) : {};
  host.notify("ran", {
    id,
    output: shell.output ?? result.error?.message ?? (shown || textOf(result.llmContent)),
    exit: shell.exit,
    failed: Boolean(result.error || shell.failed || signal.aborted),
    changes: changes(result.returnDisplay),
  });
  return result;
}

/** Returns the result of a tool that failed. @param {string} message */
function failure(message) {
  return { llmContent: message, returnDisplay: message, error: { message, type: "execution_failed" } };
}

/** The parameter with the wildcards of each tool that searches. Gemini's name comes first. */
const globParams = new Map([
  ["glob", ["pattern"]],
  ["grep_search", ["include_pattern", "glob"]],
  ["list_directory", []],
  ["read_many_files", ["include"]],
]);

/**
 * Returns where a call works.
 * @param {Call} call
 * @param {string} cwd the agent's folder
 * @param {(folder: string) => string} resolve makes a folder absolute, as the CLI's tools do
 * @returns {Reach}
 */
export function reachOf({ tool, invocation }, cwd, resolve) {
  const params = invocation.params ?? {};
  if (tool.serverName) return { paths: [] };
  if (tool.name === "run_shell_command" || tool.name === "monitor") return { paths: [], dir: resolve(params.dir_path || params.directory || ".") };
  const globNames = globParams.get(tool.name);
  if (globNames) {
    const folder = tool.name === "read_many_files" ? cwd : resolve(params.dir_path || params.path || ".");
    const globs = globNames.flatMap((name) => params[name] || []);
    // path.join would take out "..", which after a wildcard can lead anywhere.
    return { paths: [folder, ...globs.map((glob) => (path.isAbsolute(glob) ? glob : folder + path.sep + glob))] };
  }
  const located = invocation.toolLocations().map((/** @type {{path: string}} */ location) => location.path);
  const named = [params.file_path, ...located].filter((name) => name && typeof name === "string");
  return { paths: [...new Set(named.map((name) => (path.isAbsolute(name) ? name : path.resolve(cwd, name))))] };
}

/**
 * Gives a search that names no folder the agent's own. It would otherwise cover
 * every folder that the CLI counts to its workspace.
 * @param {Call} call @param {string} param the CLI's name for the folder @param {any} config
 */
export function narrowSearch({ tool, invocation }, param, config) {
  const searches = !tool.serverName && (tool.name === "glob" || tool.name === "grep_search");
  if (searches && !invocation.params[param] && config.getWorkspaceContext().getDirectories().length > 1) {
    invocation.params = { ...invocation.params, [param]: config.getTargetDir() };
  }
}

/** @param {AbortSignal} signal */
function cancellation(signal) {
  if (signal.aborted) return undefined;
  return new Promise((resolve) => {
    signal.addEventListener("abort", resolve, { once: true });
    setTimeout(resolve, CANCEL_WAIT_MS);
  });
}
