// Mends how Gemini CLI reads a stored conversation.

import { marked, patch, textOf, unmarked } from "../geminicore/core.mjs";

/**
 * @typedef {object} Message one of a stored conversation
 * @property {string} type
 * @property {any} content a string or a list of parts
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
    messages.forEach((message, i) => (messages[i] = shown(message)));
  });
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
  return { ...message, content: textOf(words), toolCalls: message.toolCalls?.length ? message.toolCalls : calls };
}

/** @param {Message} message @returns {any[]} */
function partsOf({ content }) {
  return [content ?? []].flat().map((part) => (typeof part === "string" ? { text: part } : part));
}
