// Mends and rewinds Qwen Code's stored conversation.

import fs from "node:fs";
import { patch, textOf, unmarked } from "../geminicore/core.mjs";

/** @param {any} recorder the prototype of ChatRecordingService */
export function keepRecord(recorder) {
  patch(recorder, "recordUserMessage", (_, record, text, ...args) => record(unmarked(text), ...args));
  patch(recorder, "ensureConversationFile", (self, ensure) => (self.cachedConversationFile ? ensure() : endLastLine(ensure())));
  // Qwen looks for the title near the file's end, and these two write it there again.
  for (const name of ["reanchorTitle", "finalize"]) {
    patch(recorder, name, (self, write) => {
      adoptTitle(self.config);
      return write();
    });
  }
}

/** Takes over a title that another process has stored. @param {any} config */
export function adoptTitle(config) {
  const recorder = config.getChatRecordingService();
  if (!recorder || recorder.pendingTitleWrites > 0) return;
  const { title, source } = config.getSessionService().getSessionTitleInfo(config.getSessionId());
  if (title && source === "manual") Object.assign(recorder, { currentCustomTitle: title, currentTitleSource: source });
}

/**
 * Ends the half line that a crash can leave. Qwen would join its next record to it,
 * and at the next resume lose all that came before.
 * @param {string} file
 */
function endLastLine(file) {
  const descriptor = fs.openSync(file, "a+");
  try {
    const { size } = fs.fstatSync(descriptor);
    const last = Buffer.from("\n");
    if (size > 0) fs.readSync(descriptor, last, 0, 1, size - 1);
    if (last.toString() !== "\n") fs.writeSync(descriptor, "\n");
  } finally {
    fs.closeSync(descriptor);
  }
  return file;
}

/**
 * Returns the methods with which the host rewinds the open conversation. Qwen's own
 * method takes one number for the record and the model's history, which count turns
 * differently after a command, a compaction or a turn of Qwen's own.
 * @param {any} core @param {() => any} config
 */
export function rewinding(core, config) {
  async function stored() {
    const recorder = config().getChatRecordingService();
    if (!recorder) throw new Error("Qwen Code is not storing this conversation");
    await recorder.flush();
    /** @type {any[]} */
    const records = (await config().getSessionService().loadSession(config().getSessionId()))?.conversation.messages ?? [];
    /** @param {any} record */
    const turnOf = (record) => (record?.type === "user" ? recorder.turnParentUuids.lastIndexOf(record.parentUuid ?? null) : -1);
    return { recorder, records, turnOf };
  }
  return {
    async prompts() {
      const { records, turnOf } = await stored();
      return records.filter((record) => turnOf(record) >= 0).map((record) => ({ id: record.uuid, text: textOf(record.message?.parts) }));
    },
    /** @param {{id: string}} prompt */
    async forget({ id }) {
      const { recorder, records, turnOf } = await stored();
      const first = records.findIndex((record) => record.uuid === id);
      const turn = turnOf(records[first]);
      if (turn < 0) throw new Error("the prompt is no longer stored");
      const { apiHistory, completedToolCallIds } = core.buildSessionHistoryFromConversation({ messages: records.slice(0, first) });
      // The project's rules for some paths are given once, and may be in what goes.
      await config().refreshHierarchicalMemory();

      const files = config().getFileHistoryService();
      const snapshots = files.getSnapshots().slice(0, turn);
      files.restoreFromSnapshots(snapshots);
      recorder.rewindRecording(turn, { truncatedCount: records.length - first }, snapshots);
      await recorder.flush();

      const client = config().getLlmClient();
      client.setHistory([]); // it also forgets which files the model has read
      await client.startChat(apiHistory);
      await client.restoreLoadedSkillsFromHistory(apiHistory);
      client.getChat().setCompletedToolCallIds(completedToolCallIds);
      return {};
    },
  };
}
