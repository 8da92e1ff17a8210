// Node loads this ahead of Kimi Code, whose ACP server could not hold an access
// level: it reads anywhere, fetches and edits a repository unasked, and reports a
// model's error as success. Kimi's hooks are no way out, since they can be set
// only in the user's own config, and one that fails allows the call.
//
// Kimi is one module of services. The shim has it export a few of them, and
// joins in when the host says hello. It publishes no types, so those are `any`.

import { registerHooks } from "node:module";
import { filterStdin, methods, readSettings, restoreEnv } from "../../shim/channel.mjs";
import { keepRefusals, report } from "./events.mjs";
import { installGate } from "./gate.mjs";
import { agents, kimi, wrap } from "./services.mjs";
import { mendServer } from "./server.mjs";

/** @type {{instructions: string, trustProject: boolean, hostEnv: Record<string, string | null>}} */
const settings = readSettings();

const PARTS = `AcpInteractionBridge, AcpSession, AgentPermissionGate, AgentProfileService, IAgentContextMemoryService,
  IAgentFullCompactionService, IAgentLoopService, IAgentMcpService, IAgentProfileService, IAgentScopeContext,
  IAgentTaskService, IConfigService, IInstantiationService, ISessionContext, ISessionEventBus, ISessionSkillCatalog,
  ISessionUsageService, SessionAgentProfileCatalogService, WorkspaceTrustService, createDecorator,
  matchPermissionRule, projectHistoryToSessionUpdates, registerScopedService`;

registerHooks({
  load(url, context, nextLoad) {
    const loaded = nextLoad(url, context);
    if (!url.endsWith("/kimi-code/dist/main.mjs")) return loaded;
    // Only now, since a launcher that runs on Node must pass the variables on.
    for (const [name, value] of Object.entries(settings.hostEnv)) restoreEnv(name, value);
    filterStdin();
    methods.hello = async () => join((await import(url)).agentrunnerParts());
    const source = /** @type {Buffer} */ (loaded.source);
    return { ...loaded, source: Buffer.concat([Buffer.from(source), Buffer.from(`\nexport const agentrunnerParts = () => ({${PARTS}});`)]) };
  },
});

/** @param {any} parts */
function join(parts) {
  Object.assign(kimi, parts);
  trackAgents();
  installGate();
  mendServer();
  holdTrust();
  keepRefusals();
  // Kimi stores its own system prompt. The host's is added to each request, and so is never stale.
  wrap(kimi.AgentProfileService, "getSystemPrompt", (profile, own) =>
    profile.scopeContext.agentId === "main" && settings.instructions ? own() + "\n\n" + settings.instructions : own(),
  );
  return {};
}

/** Registers a service, of which Kimi makes one for the main agent and for each subagent. */
function trackAgents() {
  class Tracker {
    /** @param {any} scope @param {any} container @param {any} bus @param {any} usage */
    constructor(scope, container, bus, usage) {
      /** @param {unknown} id */
      const service = (id) => container.invokeFunction((/** @type {any} */ services) => services.get(id));
      agents.set(scope.agentId, service);
      this.dispose = () => agents.get(scope.agentId) === service && agents.delete(scope.agentId);
      if (scope.agentId === "main") report(bus, usage);
    }
  }
  const needs = [kimi.IAgentScopeContext, kimi.IInstantiationService, kimi.ISessionEventBus, kimi.ISessionUsageService];
  needs.forEach((inject, index) => inject(Tracker, undefined, index));
  kimi.registerScopedService("agent", kimi.createDecorator("agentrunner"), Tracker);
}

/** Has the host's word count, and not what the user has once told Kimi of the folder. */
function holdTrust() {
  wrap(kimi.WorkspaceTrustService, "initialize", async (trust) => {
    trust.trusted = settings.trustProject;
  });
  if (settings.trustProject) return;
  // A project's agent would replace the user's of the same name, and so lift its limits on tools.
  wrap(kimi.SessionAgentProfileCatalogService, "relevantEntries", (_, entries) => {
    /** @type {{sourceId: string, contribution: {profiles: {name: string}[]}}[]} */
    const all = entries();
    const ofUser = all.filter((entry) => entry.sourceId !== "workspace" && entry.sourceId !== "builtin");
    const taken = new Set(ofUser.flatMap((entry) => entry.contribution.profiles.map((profile) => profile.name)));
    return all.map((entry) => {
      const profiles = entry.contribution.profiles.filter((profile) => !taken.has(profile.name));
      return entry.sourceId === "workspace" ? { ...entry, contribution: { ...entry.contribution, profiles } } : entry;
    });
  });
}
