// Has Gemini CLI delete a folder's expired conversations, once for each folder and process.

import { conversations, current, perConversation, startup } from "../geminicore/conversation.mjs";

/** Keeps the work out of a conversation's first turn. */
const DELAY_MS = 30_000;

/** The timer of a conversation's delayed clean-up, which is cleared when the conversation leaves. @type {() => {id?: NodeJS.Timeout}} */
const timer = perConversation(() => ({}));

export class Retention {
  #cli;
  /** @type {Set<string>} */
  #doneFolders = new Set();

  /**
   * Gemini sees to the folder that it starts for. That reads each stored conversation, so a resume puts it off.
   * @param {any} cli @param {boolean} resumes
   */
  constructor(cli, resumes) {
    this.#cli = cli;
    const { dir, restrictions } = startup.settings;
    if (resumes) restrictions.push({ key: ["general", "sessionRetention", "enabled"], merge: "set", value: false, dir, file: "" });
    else this.#doneFolders.add(dir);
  }

  deleteExpiredSoon() {
    if (!this.#doneFolders.has(current().settings.dir)) timer().id = setTimeout(() => this.deleteExpired(), DELAY_MS).unref();
  }

  /** Tidies the current conversation's folder, unless one that is open there could be taken for expired. */
  deleteExpired() {
    this.#tidy().catch(() => {}); // as in Gemini, a failure changes nothing for the conversation
  }

  async #tidy() {
    clearTimeout(timer().id);
    const { config, settings } = current();
    const inUse = [...conversations.values()].filter((open) => !open.hasLeft && open.settings.dir === settings.dir);
    const mayBeHarmed = inUse.some((open) => open !== current() || !hasPrompt(open.config));
    if (mayBeHarmed || this.#doneFolders.has(settings.dir)) return;
    this.#doneFolders.add(settings.dir);
    const { merged } = this.#cli.loadSettings(settings.dir);
    await Promise.all([this.#cli.cleanupExpiredSessions(config, merged), this.#cli.cleanupToolOutputFiles(merged, false, config.storage.getProjectTempDir())]);
  }
}

/** Gemini deletes a conversation that has none, also an open one. The first entry is its own preamble. @param {any} config */
function hasPrompt(config) {
  return config.getGeminiClient().getHistory().length > 1;
}
