// Mends how Gemini CLI reads and writes a stored conversation.

import { host, marked, patch, textOf, unmarked } from "../geminicore/core.mjs";

/**
 * @typedef {object} Message one of a stored conversation
 * @property {string} type
 * @property {string} [id]
 * @property {string} [timestamp]
 * @property {any} content a string or a list of parts
 * @property {any} [displayContent] the command that content is the expansion of
 * @property {{id?: string, name: string, status?: string}[]} [toolCalls]
 */

/** @param {any} core */
export function keepHistory(core) {
  patch(core.GeminiClient.prototype, "resumeChat", async (_, resume, history, resumed) => {
    /** @type {Message[] | undefined} */
    const messages = resumed?.conversation.messages;
    if (!messages) return resume(history, resumed);
    await resume(modelHistory(messages, core.convertSessionToClientHistory), {
      ...resumed,
      conversation: { ...resumed.conversation, messages: [...messages] },
    });
    // The ACP server is about to replay this very list.
    const replay = messages.map(shown);
    Object.defineProperty(messages, Symbol.iterator, { value: () => withTimes(replay) });
  });

  // After a compaction, the ACP server would store calls through the chat that was
  // replaced, and so bring back a message that is gone.
  /** @type {WeakMap<object, any>} */
  const clients = new WeakMap();
  patch(core.GeminiClient.prototype, "startChat", async (client, start, ...args) => {
    const chat = await start(...args);
    clients.set(chat, client);
    return chat;
  });
  const record = core.GeminiChat.prototype.recordCompletedToolCalls;
  patch(core.GeminiChat.prototype, "recordCompletedToolCalls", (chat, _, ...args) => record.apply(clients.get(chat)?.getChat() ?? chat, args));
}

/** Tells the host when each message was stored, as it is taken. @param {Message[]} messages */
function* withTimes(messages) {
  for (const message of messages) {
    host.notify("stored", { time: new Date(message.timestamp ?? NaN).toJSON() });
    yield message;
  }
}

/** What Gemini has its model answer to the summary of a compaction. */
const SUMMARY_REPLY = "Got it. Thanks for the additional context!";

/** Returns the prompts among a conversation's messages. @param {Message[]} messages */
export function promptsIn(messages) {
  const isPrompt = (/** @type {Message} */ message, /** @type {number} */ i) =>
    message.type === "user" &&
    !partsOf(message).some((part) => part.functionResponse) &&
    !textOf(message.content).startsWith("<session_context>") &&
    textOf(messages[i + 1]?.content) !== SUMMARY_REPLY;
  return messages.filter(isPrompt).map((message) => ({ id: message.id, text: shown(message).content }));
}

/** Returns the methods with which the host rewinds the open conversation. @param {() => any} config */
export function rewinding(config) {
  const chat = () => config().getGeminiClient().getChat();
  /** @returns {Promise<Message[]>} */
  async function stored() {
    const conversation = await chat().getChatRecordingService().getConversationAsync();
    if (!conversation) throw new Error("Gemini CLI is not storing this conversation");
    return conversation.messages;
  }
  return {
    prompts: async () => promptsIn(await stored()),
    /** @param {{id: string}} prompt */
    async forget({ id }) {
      const ids = (await stored()).map((message) => message.id);
      if (!ids.includes(id)) throw new Error("the prompt is no longer stored");
      const gone = new Set(ids.slice(ids.indexOf(id)));
      /** @type {{id: string}[]} */
      const turns = chat().agentHistory.get();
      const first = turns.findIndex((turn) => gone.has(turn.id));
      // The instructions of a subfolder are given once, and may be in what goes.
      await config().getMemoryContextManager()?.refresh();
      chat().getChatRecordingService().rewindTo(id);
      if (first >= 0) config().getGeminiClient().setHistory(turns.slice(0, first));
      return {};
    },
  };
}

/**
 * Returns what the model is given. Gemini would drop each prompt that starts with "/" or "?".
 * @param {Message[]} messages @param {(messages: Message[]) => any[]} convert
 */
export function modelHistory(messages, convert) {
  /** @param {Message} message */
  const kept = (message) => {
    if (message.type !== "user" || !/^\s*[/?]/.test(textOf(message.content))) return message;
    const [first, ...rest] = partsOf(message);
    return first.text === undefined ? message : { ...message, content: [{ ...first, text: marked(first.text) }, ...rest] };
  };
  return convert(messages.map(kept)).map((turn) => ({ ...turn, content: { ...turn.content, parts: unmarked(turn.content.parts) } }));
}

/**
 * Returns a message with only its words as content. The ACP server would add the
 * other parts to them, as "[Function Call: name]".
 * @param {Message} message @returns {Message}
 */
export function shown(message) {
  const parts = partsOf(message);
  const words = parts.filter((part) => !part.thought && !part.text?.startsWith("<hook_context>"));
  const calls = parts.filter((part) => part.functionCall).map((part) => part.functionCall);
  return { ...message, content: textOf(message.displayContent ?? words), toolCalls: message.toolCalls?.length ? message.toolCalls : calls };
}

/** @param {Message} message @returns {any[]} */
function partsOf({ content }) {
  return [content ?? []].flat().map((part) => (typeof part === "string" ? { text: part } : part));
}
