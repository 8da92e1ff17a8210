// Reports the retries that Qwen Code makes in silence.

import { once } from "node:events";
import { reportRefusal, reportRetry } from "../geminicore/chats.mjs";
import { patch } from "../geminicore/core.mjs";

/** @param {any} core */
export function watchRetries(core) {
  patch(core.apiActivityTracker, "recordRetry", (_, record) => {
    reportRetry();
    return record();
  });

  // OpenAI's client makes some more within each of Qwen's.
  const client = core.OpenAI.prototype;
  patch(client, "fetchWithTimeout", async (_, fetch, ...args) => {
    try {
      const response = await fetch(...args);
      if (!response.ok) reportRefusal(response.status, await response.clone().text());
      return response;
    } catch (error) {
      reportRefusal(0, String(error));
      throw error;
    }
  });
  patch(client, "retryRequest", (self, retry, options, ...args) => {
    reportRetry();
    const retried = retry(options, ...args);
    if (!options.signal) return retried;
    // It would sleep on after an interrupt, for up to a minute. With no retry left, it throws its error for one.
    return Promise.race([retried, once(options.signal, "abort").then(() => self.makeRequest(options, 0))]);
  });
  // It also drops the body of a refusal that has no member "error", as vLLM's are.
  patch(core.APIError, "generate", (_, generate, status, body, ...args) => generate(status, body && !body.error ? { error: body } : body, ...args));
}
