// Lists, renames and deletes Gemini CLI's stored conversations, which its ACP server cannot.

import fs from "node:fs";
import path from "node:path";
import { promptsIn } from "./history.mjs";

/** Returns the host's methods. @param {any} core @param {any} cli @param {() => any} config any of the process's */
export function archive(core, cli, config) {
  /** Returns what finds the conversations of a folder. @param {string} dir */
  async function selectorOf(dir) {
    const storage = new core.Storage(dir);
    await storage.initialize();
    return new cli.SessionSelector(storage);
  }
  /** Gemini's own list passes over one that starts with "/" or "?". @param {any} storage @param {string} fileName */
  async function firstPrompt(storage, fileName) {
    const conversation = await core.loadConversationRecord(path.join(storage.getProjectTempDir(), "chats", fileName));
    return cli.cleanMessage(promptsIn(conversation?.messages ?? [])[0]?.text ?? "");
  }
  return {
    /** @param {{dir: string}} params */
    async sessions({ dir }) {
      const selector = await selectorOf(dir);
      const sessions = [];
      for (const { id, fileName, summary, lastUpdated } of await selector.listSessions()) {
        sessions.push({ id, title: summary || (await firstPrompt(selector.storage, fileName)), updated: new Date(lastUpdated).toJSON() });
      }
      return sessions;
    },
    /** @param {{dir: string, id: string, title: string}} params */
    async rename({ dir, id, title }) {
      const { sessionData, sessionPath } = await (await selectorOf(dir)).resolveSessionById(id);
      const recorder = new core.ChatRecordingService(config());
      await recorder.initialize({ conversation: sessionData, filePath: sessionPath });
      recorder.updateMetadata({ summary: title });
      return {};
    },
    // Gemini's own way would delete every conversation whose id starts alike.
    /** @param {{dir: string, id: string}} params */
    async delete({ dir, id }) {
      const selector = await selectorOf(dir);
      do {
        const { sessionPath } = await selector.resolveSessionById(id);
        await core.deleteSessionFileAndArtifacts(path.dirname(sessionPath), path.basename(sessionPath), selector.storage.getProjectTempDir());
        fs.rmSync(sessionPath, { force: true }); // Gemini keeps a failure to itself
      } while (await selector.sessionExists(id)); // one in the first format has two files
      return {};
    },
  };
}
