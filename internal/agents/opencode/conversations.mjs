// The conversations of a process. OpenCode keeps its config, its MCP servers and an
// instance of the plugin for each folder, so a folder has one conversation at a time.
//
// sharing.go is the other side.

import fs from "node:fs";
import { ask, notify, restoreEnv } from "../../shim/channel.mjs";

/**
 * @typedef {object} ProcessSettings
 * @property {string} prefix starts the names of the agent's variables
 * @property {string[]} agents its own, the main one first
 * @property {Record<string, string | null>} hostEnv what our own variables replaced
 * @property {Settings} [conversation] the only one, on a process that is not shared
 *
 * @typedef {object} Settings those of one conversation
 * @property {string} instructions
 * @property {import("./untrusted.mjs").Project | null} project null if it is trusted
 * @property {string[]} [hostVariables] the names of those that the host has set
 * @property {string[]} [hostServers] the names of its MCP servers
 * @property {Record<string, string>} [commandEnv] by this the host finds what it has started
 */

/** One of the host's conversations, with its subagents. */
export class Conversation {
  /** Its id, while it is open. */
  session = "";
  hasLeft = false;
  /** The names of an untrusted project's skills. @type {string[]} */
  untrustedSkills = [];
  /** What the host may call, once the folder is loaded. @type {Record<string, (params: any) => Promise<unknown>> | undefined} */
  methods;

  /** @param {Settings} settings */
  constructor(settings) {
    this.settings = settings;
  }

  /** A message with no id would reach all conversations. @param {string} method @param {object} params */
  notify = (method, params) => {
    if (this.session) notify(method, { sessionId: this.session, ...params });
  };

  /** @param {string} method @param {object} params @returns {Promise<any>} as the channel's */
  ask = async (method, params) => (this.session ? ask(method, { sessionId: this.session, ...params }) : {});
}

/** Gives each folder its conversation, and unloads the folders that have none. */
export class Conversations {
  #hostEnv;
  #unload;
  /** @type {Conversation | undefined} */
  #only;
  /** By the real path of the folder, as are the rest. @type {Map<string, Conversation>} */
  #byFolder = new Map();
  /** @type {Set<string>} */
  #loaded = new Set();
  /** @type {Map<string, Promise<void>>} */
  #unloading = new Map();
  /** How many conversations each has had. @type {Map<string, number>} */
  #counts = new Map();
  /** The variables that keep npm from retrying. */
  #impatientEnv = Object.entries(process.env).filter(([name]) => name.startsWith("npm_"));

  /**
   * @param {ProcessSettings["hostEnv"]} hostEnv @param {ProcessSettings["conversation"]} only
   * @param {(folder: string) => Promise<void>} unload
   */
  constructor(hostEnv, only, unload) {
    this.#hostEnv = hostEnv;
    this.#only = only && new Conversation(only);
    this.#unload = unload;
  }

  get hasSeveral() {
    return this.#byFolder.size > 1;
  }

  /** @param {string} folder */
  find(folder) {
    return this.#only ?? this.#byFolder.get(folder);
  }

  /** @param {string} folder one that OpenCode is setting up */
  noteLoaded(folder) {
    this.#loaded.add(folder);
  }

  /** Comes before any other call about the folder. @param {string} directory @param {Settings} settings */
  async enter(directory, settings) {
    const folder = fs.realpathSync(directory);
    this.#remove(folder); // a start that was cut short does not leave
    await this.#ensureUnloaded(folder);
    const earlier = this.#counts.get(folder) ?? 0;
    this.#counts.set(folder, earlier + 1);
    this.#byFolder.set(folder, new Conversation(settings));
    this.#setNpmEnv();
    return { folder, earlier };
  }

  /** @param {Conversation} conversation @param {string} session */
  open(conversation, session) {
    conversation.session = session;
    this.#setNpmEnv();
  }

  /**
   * Unloads the folder, and any that a call about a stored conversation has loaded.
   * It fails if OpenCode may have kept something of the folder.
   * @param {string} folder
   */
  async leave(folder) {
    const wasLoaded = this.#loaded.has(folder);
    this.#remove(folder);
    this.#setNpmEnv();
    for (const other of this.#loaded) {
      if (!this.#byFolder.has(other)) this.#ensureUnloaded(other).catch(() => {}); // the next to enter it is told
    }
    await this.#ensureUnloaded(folder);
    if (!wasLoaded) throw new Error(`OpenCode remembers why it could not load ${folder}`);
  }

  /** @param {string} folder */
  #remove(folder) {
    Object.assign(this.#byFolder.get(folder) ?? {}, { session: "", hasLeft: true });
    this.#byFolder.delete(folder);
  }

  /** A failure lasts, since nobody knows what is left of that folder. @param {string} folder */
  async #ensureUnloaded(folder) {
    if (this.#loaded.has(folder) && !this.#unloading.has(folder)) {
      const unloaded = this.#unload(folder).then(() => {
        this.#loaded.delete(folder);
        this.#unloading.delete(folder);
      });
      this.#unloading.set(folder, unloaded);
    }
    await this.#unloading.get(folder);
  }

  /** OpenCode waits for npm as it loads each folder. At other times npm has the host's settings. */
  #setNpmEnv() {
    const isLoading = [...this.#byFolder.values()].some(({ session }) => !session);
    for (const [name, ours = null] of this.#impatientEnv) {
      if (name in this.#hostEnv) restoreEnv(name, isLoading ? ours : this.#hostEnv[name]);
    }
  }
}
