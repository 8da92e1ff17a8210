// Lists, renames and deletes Gemini CLI's stored conversations, which its ACP server cannot.

import fs from "node:fs";
import path from "node:path";
import { promptsIn } from "./history.mjs";

/** Returns the host's methods. @param {any} core @param {any} cli @param {() => any} config */
export function archive(core, cli, config) {
  const selector = () => new cli.SessionSelector(config().storage);
  /** Gemini's own list passes over one that starts with "/" or "?". @param {string} fileName */
  async function firstPrompt(fileName) {
    const conversation = await core.loadConversationRecord(path.join(config().storage.getProjectTempDir(), "chats", fileName));
    return cli.cleanMessage(promptsIn(conversation?.messages ?? [])[0]?.text ?? "");
  }
  return {
    async sessions() {
      const sessions = [];
      for (const { id, fileName, summary, lastUpdated } of await selector().listSessions()) {
        sessions.push({ id, title: summary || (await firstPrompt(fileName)), updated: new Date(lastUpdated).toJSON() });
      }
      return sessions;
    },
    /** @param {{id: string, title: string}} params */
    async rename({ id, title }) {
      const { sessionData, sessionPath } = await selector().resolveSessionById(id);
      const recorder = new core.ChatRecordingService(config());
      await recorder.initialize({ conversation: sessionData, filePath: sessionPath });
      recorder.updateMetadata({ summary: title });
      return {};
    },
    // Gemini's own way would delete every conversation whose id starts alike.
    /** @param {{id: string}} params */
    async delete({ id }) {
      do {
        const { sessionPath } = await selector().resolveSessionById(id);
        await core.deleteSessionFileAndArtifacts(path.dirname(sessionPath), path.basename(sessionPath), config().storage.getProjectTempDir());
        fs.rmSync(sessionPath, { force: true }); // Gemini keeps a failure to itself
      } while (await selector().sessionExists(id)); // one in the first format has two files
      return {};
    },
  };
}
