// Keeps the conversations of Gemini CLI's ACP server apart, and unloads them, which it cannot.

import { EventEmitter } from "node:events";
import { conversations, current, inSession, perConversation, separateProperty, startup } from "../geminicore/conversation.mjs";
import { onceEach, patch } from "../geminicore/core.mjs";
import { followOpening, leavingStep, onServer, processDir } from "../geminicore/server.mjs";
import { findAgentsFile, keepingFileNames } from "./instructions.mjs";

export class Sessions {
  #core;
  #cli;
  /** Gemini's AcpSessionManager. @type {any} */
  #manager;
  /** @type {() => {latest?: Promise<unknown>}} */
  #prompts = perConversation(() => ({}));
  #retention;

  /** @param {any} core @param {any} cli @param {import("./retention.mjs").Retention} retention */
  constructor(core, cli, retention) {
    this.#core = core;
    this.#cli = cli;
    this.#retention = retention;
    separateEvents(core.coreEvents);
    separateProperty(core.ExecutionLifecycleService, "injectionService", () => null);
    cli.registerCleanup(() => Promise.all([...conversations.values()].map((conversation) => conversation.run(() => this.#runEndHooks()))));
    onServer((manager) => this.#adopt(manager));
  }

  /** @param {any} manager */
  #adopt(manager) {
    this.#manager = manager;
    startup.settings.dir = processDir; // Gemini has started as if in the first conversation's folder
    findAgentsFile(this.#core);
    followOpening(manager, ["newSession", "loadSession"]);

    const { newSessionConfig } = manager;
    patch(manager, "newSessionConfig", (_, __, id, cwd, servers) => {
      // Gemini fetches what an administrator has set only as it starts.
      const merged = keepingFileNames({ ...this.#cli.loadSettings(cwd).merged, admin: manager.settings.merged.admin });
      const argv = { ...manager.argv, model: current().settings.model };
      return newSessionConfig.call(Object.create(manager, { argv: { value: argv } }), id, cwd, servers, { merged });
    });

    const follow = onceEach((Session) => {
      patch(Session, "prompt", (_, prompt, request) => (this.#prompts().latest = prompt(request)));
      for (const name of ["prompt", "cancelPendingPrompt", "setMode", "setModel"]) {
        patch(Session, name, (session, call, ...args) => inSession(session.id, () => call(...args)));
      }
    });
    patch(manager, "getSession", (_, get, id) => {
      const session = get(id);
      follow(session?.constructor.prototype);
      return session;
    });
  }

  async #runEndHooks() {
    const { isOpen, config } = current();
    if (isOpen) await config.getHookSystem()?.fireSessionEndEvent(this.#core.SessionEndReason.Exit);
  }

  /** Stops and unloads the current conversation. */
  async leave() {
    const { sessionID } = current();
    const session = this.#manager.sessions.get(sessionID);
    if (!session) return;
    this.#manager.sessions.delete(sessionID);
    session.pendingPrompt?.abort();
    await leavingStep(this.#prompts().latest);
    await leavingStep(this.#runEndHooks());
    await leavingStep(session.dispose());
    this.#retention.deleteExpired();
  }
}

/**
 * Has a conversation hear only its own events, such as a change of model or of instructions.
 * Its listeners, some of which Gemini never removes, then also go with it.
 * @param {EventEmitter} events the process's
 */
function separateEvents(events) {
  const own = perConversation(() => new EventEmitter().setMaxListeners(0));
  patch(events, "on", (_, on, name, listener) => {
    if (current() === startup) on(name, listener);
    else own().on(name, listener);
    return events;
  });
  patch(events, "off", (_, off, name, listener) => {
    own().off(name, listener);
    return off(name, listener);
  });
  patch(events, "emit", (_, emit, name, ...args) => [emit(name, ...args), own().emit(name, ...args)].includes(true));
}
