// What OpenCode's edits mean to change, and what they have changed.

import fs from "node:fs";
import path from "node:path";

const MAX_DIFFED_BYTES = 8 << 20;

/**
 * @typedef {{path: string, before: string | null, after: string | null}} Change null is no file
 * @typedef {{filePath?: string, content?: string, oldString?: string, newString?: string, replaceAll?: boolean, patchText?: string}} EditInput
 */

/** @param {string} file @returns {string | null | undefined} null if missing, undefined if not fit for a diff */
function readText(file) {
  try {
    const stat = fs.statSync(file, { throwIfNoEntry: false });
    if (!stat) return null;
    return stat.isFile() && stat.size <= MAX_DIFFED_BYTES ? fs.readFileSync(file, "utf8") : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns every file that an edit may change, with the change that it intends.
 * @param {string} tool @param {EditInput} input @param {string} directory
 * @returns {Change[]}
 */
export function intentions(tool, input, directory) {
  /** @param {string} name */
  const locate = (name) => (path.isAbsolute(name) ? name : path.resolve(directory, name));
  if (tool === "apply_patch") return patchIntentions(String(input.patchText), locate);
  if (tool !== "write" && tool !== "edit") return [];
  const file = locate(String(input.filePath));
  const before = readText(file) ?? null;
  if (tool === "write") return [{ path: file, before, after: String(input.content) }];
  const ending = before?.includes("\r\n") ? "\r\n" : "\n"; // an edit takes the file's
  const [old, next] = [input.oldString, input.newString].map((text) => String(text).replace(/\r?\n/g, ending));
  if (!old || !before?.includes(old)) return [{ path: file, before: old || null, after: next }];
  return [{ path: file, before, after: before[input.replaceAll ? "replaceAll" : "replace"](old, () => next) }];
}

/**
 * It takes more lines for a header than OpenCode does, never fewer.
 * @param {string} patch @param {(name: string) => string} locate
 */
function patchIntentions(patch, locate) {
  /** @type {Change[]} */
  const changes = [];
  /** @type {Change | undefined} */
  let change;
  for (const line of patch.split("\n")) {
    const header = /^\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$/s.exec(line);
    if (header) {
      const [, verb, name] = header;
      change = { path: locate(name.trim()), before: verb === "Add File" ? null : "", after: "" };
      if (verb === "Delete File") Object.assign(change, { before: readText(change.path) ?? "", after: null });
      changes.push(change);
    } else if (change) {
      if (change.before !== null && /^[ -]/.test(line)) change.before += line.slice(1) + "\n";
      if (change.after !== null && /^[ +]/.test(line)) change.after += line.slice(1) + "\n";
    }
  }
  return changes;
}

/**
 * Edits run one at a time, so that what a file held before and after is the
 * work of one call. OpenCode's own diffs lack their indentation, or are missing.
 */
export class Edits {
  /** @type {Map<string, {texts: Map<string, string | null | undefined>, release: () => void}>} */
  #calls = new Map();
  #last = Promise.resolve();

  /** @param {string} id @param {string[]} files */
  async begin(id, files) {
    const [earlier, texts] = [this.#last, new Map()];
    const own = new Promise((resolve) => this.#calls.set(id, { texts, release: () => resolve(undefined) }));
    this.#last = earlier.then(() => own);
    await earlier;
    if (!this.#calls.has(id)) throw new Error("The turn was stopped.");
    for (const file of files) texts.set(file, readText(file));
  }

  /** @param {string} id @returns {Change[]} */
  end(id) {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.release();
    return [...(call?.texts ?? [])].flatMap(([file, before]) => {
      const after = readText(file);
      return before === undefined || after === undefined ? [] : [{ path: file, before, after }];
    });
  }

  endAll() {
    for (const id of this.#calls.keys()) this.end(id);
  }
}
