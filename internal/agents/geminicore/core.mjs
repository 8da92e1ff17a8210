// What the shims for Gemini CLI and its fork Qwen Code have in common.
//
// Their ACP servers let config skip the permission request, and leave out or
// garble much of what happens. So a shim, which Node loads ahead of the CLI,
// makes every tool call wait for the host, and reports the calls and the model's
// stream from the source. family_dialect.go is the other side.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { ask, filterStdin, methods, notify, readSettings, restoreEnv } from "../../shim/channel.mjs";

/** How long a stopped turn's tool is held, so that the cancel arrives first. */
const CANCEL_WAIT_MS = 2000;

/**
 * The CLIs publish no types for their insides, which are `any` here.
 *
 * @typedef {object} Settings
 * @property {string} instructions
 * @property {boolean} trustProject
 * @property {string[]} servers the names of the host's MCP servers
 * @property {Record<string, string | null>} hostEnv what our own variables replaced
 *
 * @typedef {object} Call one use of a tool
 * @property {any} tool
 * @property {any} invocation
 * @property {object} params as the model gave them
 * @property {string} [id] the ACP server's
 * @property {any} [details] what the CLI would show when it asks the user
 * @property {boolean} [guarded] a decision is needed even if the tool only reads or delegates
 *
 * @typedef {(output: unknown) => void} Progress
 */

/** @type {Settings} */
export const settings = readSettings();

/** The id of the call that started the subagent at work. @type {AsyncLocalStorage<string>} */
const parentCall = new AsyncLocalStorage();
const gated = new WeakSet();

/** @returns {string} the script that Node is about to run, which may be a wrapper's or a launcher */
export function entryScript() {
  return process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
}

/**
 * Opens the channel, once all patches hold. The host refuses a CLI that does not answer.
 * @param {() => Record<string, string> | Promise<Record<string, string>>} opened is told that the conversation is open, and returns why MCP servers failed, by name
 */
export function serve(opened) {
  for (const [name, value] of Object.entries(settings.hostEnv)) restoreEnv(name, value);
  methods.hello = async () => ({});
  methods.opened = async () => opened();
  filterStdin();
}

/**
 * Replaces a method, and throws if there is none.
 * @param {any} target
 * @param {string} name
 * @param {(self: any, original: (...args: any[]) => any, ...args: any[]) => unknown} replacement
 */
export function patch(target, name, replacement) {
  const original = target?.[name];
  if (typeof original !== "function") throw new Error(`agentrunner cannot drive this version: it has no method ${name}`);
  target[name] = function (/** @type {any[]} */ ...args) {
    return replacement(this, original.bind(this), ...args);
  };
}

/** Returns a view of a Config in which the folder is trusted, for one part of the CLI. @param {any} config */
export function trusting(config) {
  return new Proxy(config, {
    get(_, name) {
      if (name === "isTrustedFolder") return () => true;
      return typeof config[name] === "function" ? config[name].bind(config) : config[name];
    },
  });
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

/**
 * Runs a call if the host allows it.
 * @param {Call} call
 * @param {AbortSignal} signal
 * @param {(progress: Progress) => Promise<any>} execute
 * @param {(result: any) => {output?: string, exit?: number | null, failed?: boolean}} readShell
 */
export async function run(call, signal, execute, readShell) {
  const { tool, invocation } = call;
  const id = call.id ?? randomUUID();
  const reads = tool.kind === "read" || tool.kind === "search";
  // If there is no preview, running the call will tell why.
  const details = call.details || (!reads && (await invocation.getConfirmationDetails?.(signal).catch(() => {})));
  const paths = pathsOf(invocation);
  const existed = paths.some(fs.existsSync);
  /** @param {any} edit */
  const changes = (edit) =>
    typeof edit?.newContent === "string"
      ? [{ path: edit.filePath ?? paths[0], before: existed ? (edit.originalContent ?? "") : null, after: edit.newContent }]
      : [];

  const verdict = await ask("permit", {
    id,
    parent: parentCall.getStore(),
    name: tool.name,
    server: tool.serverName,
    title: invocation.getDescription(),
    input: invocation.params,
    paths,
    guarded: call.guarded,
    changes: changes(details),
  });
  if (verdict.stopped) await cancellation(signal);
  let result;
  try {
    if (!verdict.allow || signal.aborted) throw new Error(`The call was denied: ${verdict.reason ?? "the turn was stopped"}`);
    await details?.onConfirm?.("proceed_once", verdict.answers && { answers: verdict.answers });
    /** @type {Progress} */
    const progress = (output) => typeof output === "string" && notify("output", { id, output });
    result = await (tool.kind === "agent" ? parentCall.run(id, execute, () => {}) : execute(progress));
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    result = { llmContent: message, returnDisplay: message, error: { message, type: "execution_failed" } };
  }
  const shown = !reads && typeof result.returnDisplay === "string" ? result.returnDisplay : "";
  const shell = tool.name === "run_shell_command" && !signal.aborted ? readShell(result) : {};
  notify("ran", {
    id,
    output: shell.output ?? result.error?.message ?? (shown || textOf(result.llmContent)),
    exit: shell.exit,
    failed: Boolean(result.error || shell.failed || signal.aborted),
    changes: changes(result.returnDisplay),
  });
  return result;
}

/** Returns the paths as the model gave them, and as the tool has resolved them. @param {any} invocation @returns {string[]} */
function pathsOf(invocation) {
  const { file_path, dir_path, directory } = invocation.params ?? {};
  const located = invocation.toolLocations().map((/** @type {{path: string}} */ location) => location.path);
  const named = [file_path, dir_path, directory, ...located].filter((name) => name && typeof name === "string");
  return [...new Set(named.map((name) => (path.isAbsolute(name) ? name : path.resolve(name))))];
}

/** @param {any} content a string, a part or a list of them @returns {string} */
function textOf(content) {
  return Array.isArray(content) ? content.map(textOf).join("") : typeof content === "string" ? content : (content?.text ?? "");
}

/** @param {AbortSignal} signal */
function cancellation(signal) {
  if (signal.aborted) return undefined;
  return new Promise((resolve) => {
    signal.addEventListener("abort", resolve, { once: true });
    setTimeout(resolve, CANCEL_WAIT_MS);
  });
}

/**
 * Reports what the model says to the main agent and to subagents, but not to the CLI's own errands.
 * @param {any} Chat the class
 * @param {(chat: unknown) => boolean} isMain
 */
export function watchChats(Chat, isMain) {
  patch(Chat?.prototype, "sendMessageStream", async (chat, send, ...args) => {
    const stream = await send(...args);
    if (isMain(chat)) return relay(stream, undefined);
    return parentCall.getStore() ? relay(stream, parentCall.getStore()) : stream;
  });
}

/** @param {AsyncIterable<any>} stream one call of the model @param {string | undefined} parent */
async function* relay(stream, parent) {
  let id = randomUUID();
  let said = false;
  let reason, usage, invalid;
  try {
    for await (const event of stream) {
      if (event.type === "chunk") {
        const candidate = event.value?.candidates?.[0];
        for (const { text, thought } of candidate?.content?.parts ?? []) {
          if (text) notify(thought ? "thought" : "text", { id: thought ? `${id}-thought` : id, parent, text });
          said ||= Boolean(text && !thought);
        }
        if (!candidate?.content?.parts?.some((/** @type {any} */ part) => part.text)) notify("writing", {});
        reason = candidate?.finishReason ?? reason;
        usage = event.value?.usageMetadata ?? usage;
      } else if (event.type === "retry" || event.type === "model_fallback") {
        const anew = !event.isContinuation;
        notify("retry", { id: said && anew ? id : undefined, parent });
        if (anew) [id, said, reason] = [randomUUID(), false, undefined];
      }
      yield event;
    }
  } catch (/** @type {any} */ error) {
    if (error?.name === "InvalidStreamError") invalid = error.type;
    throw error;
  } finally {
    notify("called", { parent, reason: invalid ?? reason, usage });
  }
}
