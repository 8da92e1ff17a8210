// What OpenCode's ACP server leaves out: subagents, retries, summaries and usage.

/** Turns OpenCode's events into notifications. */
export class Reporter {
  #notify;
  #takeRefusal;
  /** The call that started each subagent, by its session. @type {Map<string, string>} */
  parents = new Map();
  /** The model that each session last called. @type {Map<string, string>} */
  models = new Map();
  /** The type of each subagent's text and reasoning parts. @type {Map<string, string>} */
  #partTypes = new Map();
  /** The messages that summarize a conversation. @type {Set<string>} */
  #summaries = new Set();
  /** The message that each session is writing. @type {Map<string, {id: string, failed?: boolean}>} */
  #writing = new Map();

  /**
   * @param {(method: string, params: object) => void} notify
   * @param {(message: string) => import("./usage.mjs").Refusal | undefined} takeRefusal
   */
  constructor(notify, takeRefusal) {
    this.#notify = notify;
    this.#takeRefusal = takeRefusal;
  }

  /** @param {{id: string, sessionID: string, role: string, providerID?: string, modelID?: string, summary?: unknown}} info */
  message(info) {
    if (info.role === "assistant") this.models.set(info.sessionID, `${info.providerID}/${info.modelID}`);
    if (info.role !== "assistant" || info.summary !== true || this.#summaries.has(info.id)) return;
    this.#summaries.add(info.id);
    this.#notify("aside", { id: info.id });
  }

  /** @param {any} part */
  part(part) {
    const parent = this.parents.get(part.sessionID);
    if (part.type === "step-finish") {
      this.#writing.delete(part.sessionID);
      const { reason, tokens, cost } = part;
      this.#notify("step", { parent, model: this.models.get(part.sessionID), summary: this.#summaries.has(part.messageID), reason, tokens, cost });
    } else if (part.type === "tool") {
      const { status, input, output, error, metadata } = part.state;
      if (part.tool === "task" && metadata?.sessionId) this.parents.set(metadata.sessionId, part.callID);
      if (parent && status !== "pending") {
        this.#notify("tool", { parent, id: part.callID, name: part.tool, status, input, output: output ?? error ?? metadata?.output, exit: metadata?.exit });
      }
    } else if (this.#summaries.has(part.messageID)) {
      this.#notify("aside", { id: part.id });
    } else if (parent) {
      this.#partTypes.set(part.id, part.type);
    } else if (part.type === "text" && part.time) {
      this.#writing.set(part.sessionID, { id: part.messageID });
    }
  }

  /** @param {{sessionID: string, partID: string, delta: string}} event */
  delta({ sessionID, partID, delta }) {
    const type = this.#partTypes.get(partID);
    if (type) this.#notify(type, { parent: this.parents.get(sessionID), id: partID, text: delta });
  }

  /** @param {string} sessionID @param {{type: string, attempt?: number, message?: string}} status */
  status(sessionID, { type, attempt, message = "" }) {
    const writing = this.#writing.get(sessionID);
    if (type === "retry") {
      const refusal = this.#takeRefusal(message);
      const failure = refusal && { name: "APIError", data: { ...refusal, message } };
      if (attempt) this.#notify("retry", { attempt, text: message, failure }); // with none, Kilo has reconnected
      if (writing) writing.failed = true;
      return;
    }
    // By the next attempt, the ACP server has passed on all of the failed one.
    if (type === "busy" && writing?.failed) this.#notify("retract", { id: writing.id });
    if (type === "idle" || writing?.failed) this.#writing.delete(sessionID);
    if (type === "idle" && !this.parents.has(sessionID)) {
      this.#partTypes.clear();
      this.#summaries.clear();
    }
  }
}
