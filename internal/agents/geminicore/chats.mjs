// Reports what the model says and refuses.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { parentCall } from "./calls.mjs";
import { current, perConversation } from "./conversation.mjs";
import { host, onceEach, patch } from "./core.mjs";

/** The ids of the prompts that the main agent and subagents are sending. @type {() => Set<string>} */
const sending = perConversation(() => new Set());

/** Takes the failures of the request that is being sent, unless that is one of the CLI's errands. @type {AsyncLocalStorage<((status: number, body: string) => void) | undefined>} */
const refusals = new AsyncLocalStorage();
/** Whether a refusal has been reported, and no retry or answer since. */
const refusal = perConversation(() => ({ isPending: false }));

/** Reports a failed attempt of an API's client that retries by itself. @param {number} status @param {string} body */
export function reportRefusal(status, body) {
  refusals.getStore()?.(status, body);
}

/** Reports that the CLI is about to send a refused request again. */
export function reportRetry() {
  if (refusal().isPending) host.notify("retry", { parent: parentCall()?.id });
  refusal().isPending = false;
}

/**
 * Reports what the model says to the main agent and to subagents, but not to the CLI's own errands.
 * @param {any} Chat the class
 * @param {(chat: unknown) => boolean} isMain
 */
export function watchChats(Chat, isMain) {
  patch(Chat?.prototype, "sendMessageStream", async (chat, send, model, message, promptID, ...args) => {
    const stream = await send(model, message, promptID, ...args);
    if (isMain(chat)) return relay(stream, promptID, undefined);
    return parentCall() ? relay(stream, promptID, parentCall()?.id) : stream;
  });
}

/**
 * Reports the status and the body of each request that the API refuses, which
 * the CLIs keep to themselves while they retry.
 * @param {any} Config the class
 * @param {(config: any) => boolean} staysOnModel whether the CLI is known to turn to no other model
 */
export function watchRefusals(Config, staysOnModel) {
  const watch = onceEach((generator) =>
    patch(generator, "generateContentStream", async (_, generate, request, promptID, ...args) => {
      if (!sending().has(promptID)) return refusals.run(undefined, generate, request, promptID, ...args);
      /** @param {number} status @param {string} reason */
      const report = (status, reason) => {
        refusal().isPending = true;
        host.notify("refused", { parent: parentCall()?.id, status, reason, final: staysOnModel(current().config) });
      };
      try {
        return await refusals.run(report, generate, request, promptID, ...args);
      } catch (/** @type {any} */ error) {
        report(Number.isInteger(error?.status) ? error.status : 0, error?.error ? JSON.stringify(error.error) : String(error?.message));
        throw error;
      }
    }),
  );
  patch(Config.prototype, "getContentGenerator", (_, get) => {
    const generator = get();
    watch(generator);
    return generator;
  });
}

/** @param {AsyncIterable<any>} stream one call of the model @param {string} promptID @param {string | undefined} parent */
async function* relay(stream, promptID, parent) {
  let id = randomUUID();
  let said = false;
  let reason, usage, model, invalid;
  sending().add(promptID);
  try {
    for await (const event of stream) {
      if (event.type === "chunk") {
        const candidate = event.value?.candidates?.[0];
        for (const { text, thought } of candidate?.content?.parts ?? []) {
          if (text) host.notify(thought ? "thought" : "text", { id: thought ? `${id}-thought` : id, parent, text });
          said ||= Boolean(text && !thought);
        }
        if (!candidate?.content?.parts?.some((/** @type {any} */ part) => part.text)) host.notify("writing", {});
        reason = candidate?.finishReason ?? reason;
        usage = event.value?.usageMetadata ?? usage;
        model = event.value?.modelVersion || model;
      } else if (event.type === "retry" || event.type === "model_fallback") {
        const anew = !event.isContinuation;
        if (usage) host.notify("called", { parent, model, usage });
        usage = undefined;
        host.notify("retry", { id: said && anew ? id : undefined, parent });
        if (anew) [id, said, reason] = [randomUUID(), false, undefined];
      }
      yield event;
    }
  } catch (/** @type {any} */ error) {
    if (error?.name === "InvalidStreamError") invalid = error.type;
    throw error;
  } finally {
    sending().delete(promptID);
    refusal().isPending = false;
    host.notify("called", { parent, reason: invalid ?? reason, model, usage });
  }
}
