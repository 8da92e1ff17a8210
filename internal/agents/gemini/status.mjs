// Tells the host of Gemini CLI's quota, and of its commands in the background.

import { current, perConversation } from "../geminicore/conversation.mjs";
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

/** The ids of a conversation's commands in the background. @type {() => Set<number>} */
const inBackground = perConversation(() => new Set());

/** @param {any} core */
export function watchStatus(core) {
  patch(core.Config.prototype, "refreshUserQuota", async (config, refresh) => {
    const quota = await refresh();
    if (quota && current().isOpen && config === current().config) host.notify("limits", { account: accountOf(config) });
    return quota;
  });

  const executions = core.ExecutionLifecycleService;
  executions.onBackground((/** @type {{executionId: number}} */ { executionId }) => {
    const conversation = current();
    const running = inBackground().add(executionId);
    host.notify("working", { working: true });
    executions.onExit(executionId, () => {
      running.delete(executionId);
      conversation.run(() => host.notify("working", { working: running.size > 0 }));
    });
  });
}

/** Ends the current conversation's commands in the background. @param {any} core */
export function endBackground(core) {
  return Promise.all([...inBackground()].map((id) => core.ShellExecutionService.kill(id)));
}
