// What the shims for Gemini CLI and its fork Qwen Code have in common.
//
// Their ACP servers let config skip the permission request, and leave out or
// garble much of what happens. So a shim, which Node loads ahead of the CLI,
// makes every tool call wait for the host, and reports the calls and the model's
// stream from the source. dialect.go is the other side.
//
// The CLIs publish no types for their insides, which are `any` here.

import fs from "node:fs";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import { ask, filterStdin, methods, notify, restoreEnv } from "../../shim/channel.mjs";

/**
 * @typedef {object} Settings
 * @property {string} instructions
 * @property {boolean} trustProject
 * @property {string} root the project's outermost folder
 * @property {import("./project.mjs").Restriction[]} restrictions
 * @property {string[]} servers the names of the host's MCP servers
 * @property {string[]} hostVariables the names of the variables that the host has set
 * @property {Record<string, string | null>} hostEnv what our own variables replaced
 * @property {boolean} skipGitStatus
 *
 * @typedef {object} Opened what the host is told once the conversation is open
 * @property {Record<string, string>} failed why MCP servers failed, by name
 * @property {string[]} readable the agent's own files and folders
 * @property {string[]} skipped what distrust has left out
 * @property {boolean} [damaged] part of the stored conversation is lost
 */

/** The way to the host. Tests replace its methods. */
export const host = { ask, notify };

/** The longest wait that a timer of Node's can hold: almost 25 days. */
export const NO_TIMEOUT_MS = 2 ** 31 - 1;

/** What the host puts into a prompt where the ACP server would see a command or a mention. */
const TEXT_MARK = "\uFDD0\uFDEF";

/** @param {string} text @returns {string} text that starts no command */
export function marked(text) {
  return TEXT_MARK + text;
}

/** Returns content as it was written. @param {any} content a string, a part or a list of them @returns {any} */
export function unmarked(content) {
  if (typeof content === "string") return content.replaceAll(TEXT_MARK, "");
  if (Array.isArray(content)) return content.map(unmarked);
  return typeof content?.text === "string" ? { ...content, text: unmarked(content.text) } : content;
}

/** @param {any} content a string, a part or a list of them @returns {string} */
export function textOf(content) {
  return Array.isArray(content) ? content.map(textOf).join("") : typeof content === "string" ? content : (content?.text ?? "");
}

/** @returns {string} the script that Node is about to run, which may be a wrapper's or a launcher */
export function entryScript() {
  return process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
}

/** Returns the exports of all the chunks that a file of a bundle imports. @param {string} file @returns {Promise<any>} */
export async function importsOf(file) {
  const all = {};
  for (const [, name] of fs.readFileSync(file, "utf8").matchAll(/^(?:\} from|import) "(\.\/chunk-\w+\.js)";$/gm)) {
    Object.assign(all, await import(new URL(name, pathToFileURL(file)).href));
  }
  return all;
}

/**
 * Opens the channel, once all patches hold. The host refuses a CLI that does not answer.
 * @param {Settings} settings
 * @param {{opened: () => Promise<Opened>} & typeof methods} own what the host may call; opened is told that the conversation is open
 */
export function serve(settings, own) {
  for (const [name, value] of Object.entries(settings.hostEnv)) restoreEnv(name, value);
  Object.assign(methods, own, { hello: async () => ({}) });
  filterStdin();
  // The CLIs parse commands with WebAssembly. To optimize that parser takes
  // seconds of CPU after the first command, and Node waits for it before it exits.
  v8.setFlagsFromString("--no-wasm-dynamic-tiering --no-wasm-tier-up");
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

/** Returns a function that does the action for each object only once. @param {(value: any) => void} action @returns {(value: any) => void} */
export function onceEach(action) {
  const done = new WeakSet();
  return (value) => {
    if (!value || done.has(value)) return;
    action(value);
    done.add(value);
  };
}
