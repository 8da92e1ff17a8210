// Keeps the conversations of Qwen Code's ACP server apart, and unloads them.

import { current, inSession, perConversation, startup } from "../geminicore/conversation.mjs";
import { patch } from "../geminicore/core.mjs";
import { withOwnVariables } from "../geminicore/process.mjs";
import { LEAVE_STEP_MS, followOpening, leavingStep, onServer } from "../geminicore/server.mjs";

const ACTIVE_WORK = "qwen/notify/channel/active-work";

export class Sessions {
  /** The QwenAgent. @type {any} */
  #agent;

  /** @param {any} core @param {boolean} shared whether the process can have more than one */
  constructor(core, shared) {
    if (shared) {
      separateServerStatuses(core);
      markTerminals(core);
      // When the user's settings change, the Config of the start would run their MCP servers for no conversation.
      patch(core.Config.prototype, "reinitializeMcpServers", async (self, start, ...args) => (self === startup.config ? undefined : start(...args)));
    }
    onServer((agent) => {
      this.#agent = agent;
      followRequests(agent);
      addressNotifications(agent.connection);
      // It would give the user's MCP servers to all conversations, and in the folder of the process.
      if (shared) agent.mcpPool = undefined;
    });
  }

  /** Stops and unloads the current conversation. */
  async leave() {
    const { sessionID, config, isOpen } = current();
    const session = this.#agent.sessions.get(sessionID);
    if (!session) return;
    await leavingStep(session.cancelPendingPrompt());
    if (isOpen && !config.getDisableAllHooks()) {
      await leavingStep(config.getHookSystem()?.fireSessionEndEvent("prompt_input_exit", AbortSignal.timeout(LEAVE_STEP_MS)));
    }
    await this.#agent.extMethod("qwen/control/session/close", { sessionId: sessionID, drainTimeoutMs: LEAVE_STEP_MS });
  }
}

/** Runs each request as the work of the conversation that it names. @param {any} agent */
function followRequests(agent) {
  followOpening(agent, ["newSession", "loadSession", "unstable_resumeSession"]);
  for (const name of ["prompt", "cancel", "setSessionMode", "setSessionConfigOption", "unstable_setSessionModel"]) {
    patch(agent, name, (_, call, request, ...args) => inSession(request.sessionId, () => call(request, ...args)));
  }
  patch(agent, "extMethod", (_, call, method, params) => inSession(params?.sessionId, () => call(method, params)));
}

/** Names a conversation in each notification that is about one. The host gives any other to all. @param {any} connection */
function addressNotifications(connection) {
  patch(connection, "extNotification", async (_, send, method, params) => {
    if (method === ACTIVE_WORK) {
      await Promise.all(params.sessions.map((/** @type {{sessionId: string}} */ own) => send(method, { ...params, sessionId: own.sessionId, sessions: [own] })));
    } else {
      await send(method, current() === startup ? params : { sessionId: current().settings.id, ...params });
    }
  });
}

/**
 * Qwen knows the state of an MCP server by its name, which two conversations can both use.
 * The map is not exported, and is caught as it is read.
 * @param {any} core
 */
function separateServerStatuses(core) {
  /** @type {Map<string, string>[]} */
  const read = [];
  const { get } = Map.prototype;
  Map.prototype.get = /** @this {Map<string, string>} */ function () {
    read.push(this);
  };
  try {
    core.getMCPServerStatus("");
  } finally {
    Map.prototype.get = get;
  }
  /** @type {() => any} */
  const own = perConversation(() => new Map());
  for (const name of ["get", "set", "has", "delete"]) patch(read[0], name, (_, __, ...args) => own()[name](...args));
  Object.defineProperty(read[0], Symbol.iterator, { value: () => own().entries() });
}

/** Gives a command that runs in a terminal the variables of its conversation. @param {any} core */
function markTerminals(core) {
  patch(core.ShellExecutionService, "executeWithPty", (_, execute, command, cwd, onOutput, signal, config, pty, ...args) => {
    /** @type {(file: string, words: string[], options: {env: object}) => unknown} */
    const spawn = (file, words, options) => pty.module.spawn(file, words, { ...options, env: withOwnVariables(options.env) });
    return execute(command, cwd, onOutput, signal, config, { ...pty, module: { ...pty.module, spawn } }, ...args);
  });
}
