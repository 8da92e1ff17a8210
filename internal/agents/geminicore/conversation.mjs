// Tells whose work is running, since one process can hold many conversations.

import { AsyncLocalStorage } from "node:async_hooks";

/**
 * What one conversation has been given.
 * @typedef {object} Settings
 * @property {string} id by which the host finds the conversation that a message of the shim's is for
 * @property {string} dir
 * @property {string} root the project's outermost folder
 * @property {import("./project.mjs").Restriction[]} restrictions
 * @property {boolean} [skipGitStatus]
 * @property {string} [instructions]
 * @property {string} [model]
 * @property {string[]} servers the names of the host's MCP servers
 * @property {string[]} [env] NAME=value for each process that it starts
 */

/** @type {AsyncLocalStorage<Conversation>} */
const running = new AsyncLocalStorage();

/**
 * A timer or a socket that outlasts a conversation still refers to it. So it holds
 * nothing large once it has left.
 */
export class Conversation {
  /** @type {WeakRef<object> | undefined} */
  #config;
  /** Those of `perConversation`, by what has made them. @type {Map<Function, any>} */
  values = new Map();
  /** The ACP server's id, once that has loaded the conversation. @type {string | undefined} */
  sessionID;
  /** Whether the host has opened it for turns, and not for its history. */
  isOpen = false;
  hasLeft = false;

  /** @param {Settings} settings */
  constructor(settings) {
    this.settings = settings;
  }

  /** The CLI's Config of the main agent, for as long as the CLI has it. @returns {any} */
  get config() {
    return this.#config?.deref();
  }

  set config(config) {
    this.#config = new WeakRef(config);
  }

  /** Makes this the current conversation of work, and of all that follows from it. @template T @param {() => T} work */
  run(work) {
    return running.run(this, work);
  }
}

/** Owns what the CLI does for no conversation, such as its start. */
export const startup = new Conversation({ id: "startup", dir: "", root: "", restrictions: [], servers: [] });

/** Those that the host has announced and has not left, by the id in their settings. @type {Map<string, Conversation>} */
export const conversations = new Map();

let owner = startup;

/** Returns the conversation whose work is running. */
export function current() {
  return running.getStore() ?? owner;
}

/** Gives all further work to one conversation, on a process that has no other. @param {Conversation} conversation */
export function dedicateProcess(conversation) {
  owner = conversation;
}

/** Runs work for the conversation that has an id of the ACP server's, if one has. @template T @param {unknown} sessionID @param {() => T} work */
export function inSession(sessionID, work) {
  const conversation = sessionID ? [...conversations.values()].find((open) => open.sessionID === sessionID) : undefined;
  return conversation ? conversation.run(work) : work();
}

/**
 * Returns the getter of a value that each conversation has one of.
 * @template T @param {(settings: Settings) => T} make @returns {() => T}
 */
export function perConversation(make) {
  return () => {
    const { values, settings } = current();
    if (!values.has(make)) values.set(make, make(settings));
    return values.get(make);
  };
}

/** Gives each conversation its own value of a property, such as a static one. @param {object} target @param {string} name @param {() => unknown} make */
export function separateProperty(target, name, make) {
  const own = perConversation(() => ({ value: make() }));
  Object.defineProperty(target, name, { get: () => own().value, set: (value) => (own().value = value) });
}
