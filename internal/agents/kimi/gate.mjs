// Makes every tool call wait for the host, in place of Kimi's own request.

import { describe, host, kimi, service, wrap } from "./services.mjs";

/** What Kimi asks about unless it is in its most permissive mode, by the name of the policy. */
const GUARDS = new Map([
  ["dangerous-command-ask", "Kimi's guard of dangerous commands"],
  ["sensitive-file-access-ask", "Kimi's guard of sensitive files"],
  ["git-control-path-access-ask", "Kimi's guard of Git's own files"],
]);

export function installGate() {
  wrap(kimi.AgentPermissionGate, "adjudicate", async (gate, adjudicate, call) => {
    const agent = gate.toolApproval.scopeContext.agentId;
    const { policyName, result } = await gate.policyService.evaluate(call);
    if (result.kind !== "ask" && result.kind !== "approve") return adjudicate(call);
    const request = {
      ...describe(agent, call.toolCall.id, call.toolCall.name, call.args, call.execution),
      forbiddenBy: ruleFor(call, "deny", agent),
      rule: ruleFor(call, "ask", agent),
      guard: GUARDS.get(policyName),
    };
    // Kimi runs this after the user's hooks, and only if none of them has denied the call.
    call.waitUntil(() => permit(call, request, agent));
  });
}

/**
 * Names the user's first rule with a decision that fits a call. Kimi reads these
 * rules from its config, but does not apply them.
 *
 * @param {any} call @param {string} decision @param {string} agent
 */
function ruleFor(call, decision, agent) {
  /** @type {{decision: string, pattern: string}[]} */
  const rules = service(kimi.IConfigService, agent).get("permission")?.rules ?? [];
  const fits = (/** @type {unknown} */ rule) => kimi.matchPermissionRule({ rule, toolName: call.toolCall.name, execution: call.execution });
  const rule = rules.find((rule) => rule.decision === decision && fits(rule));
  return rule && `the ${decision} rule ${rule.pattern} in Kimi's config.toml`;
}

/** @param {any} call @param {object} request @param {string} agent */
async function permit(call, request, agent) {
  /** @type {{allow?: boolean, reason?: string, stopped?: boolean}} */
  const decision = await unlessAborted(call.signal, () => host.ask("permit", request));
  if (decision.allow) return undefined;
  // The host's cancel might come only after the next call of the model.
  if (decision.stopped) service(kimi.IAgentLoopService, agent).cancel({ turnId: call.turnId });
  return { veto: { isError: true, output: `The call was not run: ${decision.reason ?? "the turn was stopped"}` } };
}

/** @param {AbortSignal} signal @param {() => Promise<any>} work @returns {Promise<any>} its result, or else an empty one */
async function unlessAborted(signal, work) {
  if (signal.aborted) return {};
  const { promise, resolve } = Promise.withResolvers();
  const abort = () => resolve({});
  signal.addEventListener("abort", abort);
  return Promise.race([work(), promise]).finally(() => signal.removeEventListener("abort", abort));
}
