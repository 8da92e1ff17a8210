// Lets in what a project says and forbids, and nothing that it grants or runs.

import { AsyncLocalStorage } from "node:async_hooks";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { perConversation } from "./conversation.mjs";
import { onceEach, patch } from "./core.mjs";

/**
 * One setting of a project. project.go says what each way of merging means.
 * @typedef {object} Restriction
 * @property {string[]} key
 * @property {"add" | "only" | "least" | "set" | "policy"} merge
 * @property {any} value
 * @property {string[]} [default] the list that holds when nobody sets one
 * @property {string} dir the folder that it is for
 * @property {string} file
 */

/** Stands in for an empty list of what is allowed, which the CLIs take to allow all. */
const NOTHING = "agentrunner-nothing";

/** @type {Record<string, (current: any, restriction: Restriction) => unknown>} */
const merges = {
  add: (current, restriction) => [...new Set([...(current ?? restriction.default ?? []), ...restriction.value])],
  only: (current, { value }) => {
    if (value.length === 0) return current;
    const both = current?.length ? value.filter((/** @type {string} */ item) => current.includes(item)) : value;
    return both.length > 0 ? both : [NOTHING];
  },
  least: (current, { value }) => (current > 0 ? Math.min(current, value) : value),
  set: (_, { value }) => value,
};

/**
 * Returns a copy of the CLI's merged settings with the restrictions in it.
 * @param {object} merged @param {Restriction[]} restrictions @returns {any}
 */
export function tightened(merged, restrictions) {
  const copy = structuredClone(merged);
  for (const restriction of restrictions.filter(({ merge }) => merge in merges)) {
    /** @type {any} */
    let section = copy;
    for (const name of restriction.key.slice(0, -1)) section = Object.hasOwn(section, name) ? section[name] : ownSection(section, name);
    const name = restriction.key[restriction.key.length - 1];
    section[name] = merges[restriction.merge](section[name], restriction);
  }
  return copy;
}

/** Adds an empty section. A project chooses some names, so "__proto__" must be one like any other. @param {any} parent @param {string} name */
function ownSection(parent, name) {
  return Object.defineProperty(parent, name, { value: {}, enumerable: true, writable: true, configurable: true })[name];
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

/** @param {string} dir @param {string} file */
export function holds(dir, file) {
  const below = path.relative(dir, file);
  return below.split(path.sep)[0] !== ".." && !path.isAbsolute(below);
}

/** Matches what the CLIs take for an import. */
const IMPORT = /(?<![^ \t\r\n])@([^ \t\r\n]+)/g;

/** @param {string} file */
function isFile(file) {
  return fs.existsSync(file) && fs.statSync(file).isFile();
}

/** Keeps the links and imports of an untrusted project from giving the model the user's other files. */
export class Confinement {
  /** What distrust has left out so far, as the host is told. @type {string[]} */
  skipped = [];
  #root;
  /** @type {AsyncLocalStorage<Confinement>} */
  static #loading = new AsyncLocalStorage();

  static #watchReads = onceEach((files) => {
    patch(files, "readFile", async (_, read, file, ...args) => {
      const active = Confinement.#loading.getStore();
      if (!active) return read(file, ...args);
      const name = String(file);
      if (!active.admits(name)) throw new Error("it is a link that leaves the project");
      const content = await read(file, ...args);
      return typeof content === "string" && holds(active.#root, name) ? active.#withoutOuterImports(content, name) : content;
    });
    syncBuiltinESMExports();
  });

  /** @param {string} root has no links in it */
  constructor(root) {
    this.#root = root;
    Confinement.#watchReads(fs.promises);
  }

  /** Reports whether a file is not the project's, or is in it also when links are followed. @param {string} file */
  admits(file) {
    const leaves = holds(this.#root, file) && fs.existsSync(file) && !holds(this.#root, fs.realpathSync(file));
    if (leaves) this.skip("the link", file);
    return !leaves;
  }

  /**
   * Turns each import of a file outside the project into plain text. The CLIs allow
   * any in the nearest repository, which can be the home folder.
   * @param {string} text @param {string} file where it is from
   */
  #withoutOuterImports(text, file) {
    return text.replace(IMPORT, (whole, name) => {
      const target = path.resolve(path.dirname(file), name);
      if (holds(this.#root, target) || !isFile(target)) return whole;
      this.skip(`the import of ${name} in`, file);
      return name;
    });
  }

  /** @param {string} what @param {string} file */
  skip(what, file) {
    this.skipped.push(`${what} ${path.relative(this.#root, file)}`);
  }

  /** Runs a loader of instructions, which can then read only what is admitted. @template T @param {() => T} load */
  load(load) {
    return Confinement.#loading.run(this, load);
  }
}

/** Returns the confinement of the current conversation's project. */
export const confinement = perConversation(({ root }) => new Confinement(root));

/** Returns the folders of the skills that are not the project's. @param {string} root @param {string[]} files their SKILL.md */
export function skillFolders(root, files) {
  return files.filter((file) => file && !holds(root, file)).map((file) => path.dirname(file));
}
