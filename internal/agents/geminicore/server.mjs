// Answers the host, and follows the conversations that the CLI's ACP server opens.

import { Readable } from "node:stream";
import v8 from "node:v8";
import { filterStdin, methods, readSettings, restoreEnv } from "../../shim/channel.mjs";
import { Conversation, conversations, dedicateProcess, inSession, startup } from "./conversation.mjs";
import { patch } from "./core.mjs";
import { separateProcessState } from "./process.mjs";

/**
 * What holds for all conversations of the process.
 * @typedef {object} ProcessSettings
 * @property {boolean} shared there can be more than one
 * @property {boolean} trustProject
 * @property {string[]} hostVariables the names of the variables that the host has set
 * @property {Record<string, string | null>} hostEnv what our own variables replaced
 * @property {Pick<import("./conversation.mjs").Settings, "dir" | "root" | "restrictions" | "skipGitStatus">} first the project of the first
 * @property {boolean} firstIsStored the first is not a new one
 *
 * @typedef {object} Opened what the host is told once the conversation is open
 * @property {Record<string, string>} failed why MCP servers failed, by name
 * @property {string[]} readable the agent's own files and folders
 * @property {string[]} skipped what distrust has left out
 * @property {boolean} [damaged] part of the stored conversation is lost
 *
 * @typedef {object} Service what differs between the CLIs. Each function runs as its conversation's work.
 * @property {() => void} [hello] is told of a new conversation
 * @property {() => Promise<void>} leave unloads it
 * @property {{opened: () => Promise<Opened>} & typeof methods} calls what else the host may call
 */

/** The member of _meta that has the id of the conversation that a request opens. */
const CONVERSATION_META = "agentrunner/conversation";

/** How long each step of leaving may take. The host ends a process that is slow to unload a conversation. */
export const LEAVE_STEP_MS = 5000;

/** The folder that the process has started in. It is an empty one, unless the process is for one folder. */
export const processDir = process.cwd();

/** Reads the settings of the process, and prepares it for them. @returns {ProcessSettings} */
export function prepareProcess() {
  /** @type {ProcessSettings} */
  const settings = readSettings();
  Object.assign(startup.settings, settings.first);
  if (settings.shared) separateProcessState();
  return settings;
}

/**
 * Opens the channel, once all patches hold. The host refuses a CLI that does not answer.
 * @param {ProcessSettings} settings @param {Service} service
 */
export function serve(settings, { hello, leave, calls }) {
  for (const [name, value] of Object.entries(settings.hostEnv)) restoreEnv(name, value);
  for (const [name, call] of Object.entries(calls)) {
    methods[name] = async ({ sessionId, params }) => inSession(sessionId, () => call(params));
  }
  methods.hello = async ({ params }) => {
    if (!hasServer) throw new Error("agentrunner cannot drive this version: its ACP server was not found");
    const conversation = new Conversation(params);
    conversations.set(params.id, conversation);
    if (!settings.shared) dedicateProcess(conversation);
    if (hello) conversation.run(hello);
    return { sessionId: params.id }; // which makes the caller the owner of that id
  };
  methods.leave = async ({ params }) => {
    const conversation = conversations.get(params.id);
    if (!conversation) return {};
    conversation.hasLeft = true;
    await conversation.run(leave);
    conversations.delete(params.id);
    conversation.values.clear();
    return {};
  };
  filterStdin();
  // The CLIs parse commands with WebAssembly. To optimize that parser takes
  // seconds of CPU after the first command, and Node waits for it before it exits.
  v8.setFlagsFromString("--no-wasm-dynamic-tiering --no-wasm-tier-up");
}

let hasServer = false;

/**
 * Hands over the object that holds the ACP server's conversations, before that gets a message.
 * Its class is not exported. The CLIs make it right after they have wrapped stdin, so it is
 * caught as its constructor assigns its connection.
 * @param {(server: any) => void} adopt
 */
export function onServer(adopt) {
  /** @this {any} @param {unknown} value */
  function set(value) {
    Object.defineProperty(this, "connection", { value, writable: true, enumerable: true, configurable: true });
    if (!(this.sessions instanceof Map)) return;
    queueMicrotask(() => {
      adopt(this);
      hasServer = true;
    });
  }
  patch(Readable, "toWeb", (_, wrap, stream, ...args) => {
    if (stream === process.stdin) {
      Object.defineProperty(Object.prototype, "connection", { set, configurable: true });
      queueMicrotask(() => Reflect.deleteProperty(Object.prototype, "connection"));
    }
    return wrap(stream, ...args);
  });
}

/** Runs the server's methods that open a conversation as the work of that one. @param {any} server @param {string[]} names */
export function followOpening(server, names) {
  for (const name of names) {
    patch(server, name, async (_, open, request, ...args) => {
      const conversation = conversations.get(request._meta?.[CONVERSATION_META]);
      if (!conversation) throw new Error("only a runner can open a conversation");
      const reply = await conversation.run(() => open(request, ...args));
      conversation.sessionID = reply.sessionId ?? request.sessionId;
      return reply;
    });
  }
}

/** Waits for one step of leaving, which may fail or take too long. @param {Promise<unknown> | undefined} step */
export async function leavingStep(step) {
  let timer;
  await Promise.race([step?.catch(() => {}), new Promise((resolve) => (timer = setTimeout(resolve, LEAVE_STEP_MS)))]);
  clearTimeout(timer);
}
