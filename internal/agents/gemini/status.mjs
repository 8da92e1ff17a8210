// Tells the host of Gemini CLI's quota, and of its commands in the background.

import { host, patch } from "../geminicore/core.mjs";

/** @typedef {{modelId?: string, tokenType?: string, remainingFraction?: number, resetTime?: string}} Bucket */

/** Returns the host's Account. @param {any} config */
export function accountOf(config) {
  /** @type {Bucket[]} */
  const buckets = config.getLastRetrievedQuota()?.buckets ?? [];
  const limits = buckets.flatMap(({ modelId, tokenType, remainingFraction, resetTime }) => {
    if (!modelId || typeof remainingFraction !== "number") return [];
    const isShared = buckets.filter((bucket) => bucket.modelId === modelId).length > 1;
    return { name: isShared ? `${modelId}/${tokenType}` : modelId, used: 1 - remainingFraction, resetsAt: new Date(resetTime ?? NaN).toJSON() };
  });
  return { plan: config.getUserTierName(), limits };
}

/** @param {any} core @param {() => any} openConfig returns the conversation's, once that is open */
export function watchStatus(core, openConfig) {
  patch(core.Config.prototype, "refreshUserQuota", async (config, refresh) => {
    const quota = await refresh();
    if (quota && config === openConfig()) host.notify("limits", { account: accountOf(config) });
    return quota;
  });

  const executions = core.ExecutionLifecycleService;
  const running = new Set();
  executions.onBackground((/** @type {{executionId: number}} */ { executionId }) => {
    running.add(executionId);
    host.notify("working", { working: true });
    executions.onExit(executionId, () => {
      running.delete(executionId);
      host.notify("working", { working: running.size > 0 });
    });
  });
}
