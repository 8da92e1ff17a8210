// What Kilo needs beside the plugin that it shares with OpenCode.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { notify } from "../../shim/channel.mjs";
import { connect } from "../opencode/server.mjs";

/** @typedef {{info: {id: string, sessionID: string}, parts: import("../opencode/stored.mjs").Part[]}} Message */

const MAX_RECONNECTS = 5;
const RECONNECT_WAIT_MS = 2000;
const CONFIG_FILE = /^(?:config|config\.json|(?:kilo|opencode)\.jsonc?)$/;

// When the user's config changes, Kilo reads all its settings anew and shows them to
// no plugin. Only another process then has the project's instructions again.
try {
  const folder = path.join(process.env.XDG_CONFIG_HOME || path.join(os.homedir(), ".config"), "kilo");
  fs.watch(folder, { persistent: false }, (_event, name) => CONFIG_FILE.test(name ?? "") && notify("stale", {})).on("error", () => {});
} catch {
  // The system has no watcher to spare. The host holds the rules in any case.
}

/** @param {import("../opencode/server.mjs").Instance} instance */
export default async function agentrunnerKilo(instance) {
  const api = connect(instance, "KILO_");
  /** How often in a row each session has not reached its model. @type {Map<string, number>} */
  const failures = new Map();
  /** The steers of the running turn. @type {Message[]} */
  let steers = [];

  /**
   * Kilo would wait for a person, or for an answer from the public Internet, without end.
   * @param {string} sessionID @param {{requestID: string, message: string}} status
   */
  async function reconnect(sessionID, { requestID, message }) {
    const attempt = (failures.get(sessionID) ?? 0) + 1;
    failures.set(sessionID, attempt);
    if (attempt > MAX_RECONNECTS) return api("POST", `/network/${requestID}/reject`);
    notify("retry", { attempt, text: message });
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_WAIT_MS));
    return api("POST", `/network/${requestID}/reply`);
  }

  return {
    /** @param {{event: {type: string, properties: any}}} input */
    event({ event: { type, properties } }) {
      const { sessionID, status, part } = properties ?? {};
      if (part?.type === "step-finish") failures.delete(part.sessionID);
      if (type !== "session.status") return;
      if (status.type === "idle") {
        failures.delete(sessionID);
        steers = steers.filter(({ info }) => info.sessionID !== sessionID);
      }
      if (status.type === "offline") reconnect(sessionID, status).catch(() => {}); // the turn may have ended
    },

    /** @param {unknown} _input @param {{message: Message["info"], parts: Message["parts"]}} output */
    async "chat.message"(_input, { message, parts }) {
      if (parts[0]?.metadata?.steer) steers.push({ info: message, parts: [...parts] });
    },

    /**
     * Kilo stores a message that comes during a turn, and hides it until the next.
     * @param {unknown} _input @param {{messages: Message[]}} output
     */
    async "experimental.chat.messages.transform"(_input, { messages }) {
      for (const steer of steers) {
        const isHidden = messages[0]?.info.sessionID === steer.info.sessionID && !messages.some(({ info }) => info.id === steer.info.id);
        if (isHidden) messages.splice(messages.findLastIndex(({ info }) => info.id < steer.info.id) + 1, 0, steer);
      }
    },
  };
}
