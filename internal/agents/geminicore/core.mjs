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
import { ask, notify } from "../../shim/channel.mjs";
import { current } from "./conversation.mjs";

/** The way to the host, for the current conversation. Tests replace its methods. */
export const host = {
  /** @type {typeof ask} */
  ask: async (method, params) => (current().hasLeft ? {} : ask(method, addressed(params))),
  /** @type {typeof notify} */
  notify(method, params) {
    if (!current().hasLeft) notify(method, addressed(params));
  },
};

/** @param {object} params */
function addressed(params) {
  return { sessionId: current().settings.id, ...params };
}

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
