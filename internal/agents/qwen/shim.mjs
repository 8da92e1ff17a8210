// Loaded ahead of Qwen Code. See ../geminicore/core.mjs.

import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { gate } from "../geminicore/calls.mjs";
import { watchChats, watchRefusals } from "../geminicore/chats.mjs";
import { current, perConversation, startup } from "../geminicore/conversation.mjs";
import { entryScript, importsOf, onceEach, patch, unmarked } from "../geminicore/core.mjs";
import { confinement, skillFolders, tightened, trusting } from "../geminicore/project.mjs";
import { prepareProcess, processDir, serve } from "../geminicore/server.mjs";
import { adoptTitle, keepRecord, rewinding } from "./record.mjs";
import { watchRetries } from "./retries.mjs";
import { Sessions } from "./sessions.mjs";
import { anchored, useHostAddresses } from "./settings.mjs";
import { prepareCall, watchHooks } from "./tools.mjs";

const config = () => current().config;
const record = perConversation(() => ({ damaged: false }));

const entry = entryScript();
const chunks = path.join(path.dirname(entry), "chunks");
const server = path.basename(entry) === "cli.js" && fs.existsSync(chunks) && fs.readdirSync(chunks).find((name) => name.startsWith("acpAgent-"));
if (server) install(await importsOf(path.join(chunks, server)));
else if (path.basename(entry) === "cli-entry.js" && process.execve && process.platform !== "win32") replaceLauncher();

/** Has the launcher become the CLI, which would otherwise outlive it for a moment when it is killed. */
function replaceLauncher() {
  patch(childProcess, "spawnSync", (_, spawn, file, args, options) =>
    file === process.execPath && options?.stdio === "inherit" ? process.execve?.(file, [file, ...args], options.env) : spawn(file, args, options),
  );
  syncBuiltinESMExports();
}

/** Most of Qwen's classes are not exported, and are patched when the first of each has been made. @param {any} core */
function install(core) {
  const settings = prepareProcess();
  const Config = core.Config.prototype;
  const guardGitStatus = onceEach((client) => patch(client, "getCachedGitStatus", (_, get) => (current().settings.skipGitStatus ? null : get())));
  patch(Config, "initialize", async (self, initialize, ...args) => {
    if (!current().isOpen) current().config = self;
    if (current().settings.skipGitStatus) guardGitStatus(self.getLlmClient().constructor.prototype);
    await initialize(...args);
    record().damaged = (self.getSessionRestoreRuntime() ?? self.getResumedSessionData())?.historyGaps?.length > 0;
  });
  patch(Config, "getAppendSystemPrompt", (_, get) => [get(), current().settings.instructions].filter(Boolean).join("\n\n") || undefined);
  if (!settings.trustProject) distrust(core);
  if (settings.shared && startup.settings.dir !== processDir) startInEmptyFolder(core);
  tightenSettings(core, settings.hostVariables);
  gateTools(core);
  watchRefusals(core.Config, (self) => self.getModelFallbacks().length === 0);
  watchRetries(core);
  const sessions = new Sessions(core, settings.shared);
  const watchConversation = conversationWatcher(core);

  async function opened() {
    current().isOpen = true;
    const { config, settings } = current();
    watchConversation();
    await config.waitForMcpReady();
    const failed = settings.servers.filter((name) => core.getMCPServerStatus(name) !== "connected");
    const skills = (await config.getSkillManager()?.listSkills()) ?? [];
    const { storage } = config;
    return {
      failed: Object.fromEntries(failed.map((name) => [name, ""])),
      readable: [
        ...[storage.getProjectTempDir(), path.join(storage.getProjectDir(), "subagents"), config.getPlansDir()],
        ...skillFolders(settings.root, skills.map((/** @type {{filePath: string}} */ skill) => skill.filePath)),
      ],
      skipped: confinement().skipped,
      damaged: record().damaged,
    };
  }

  serve(settings, {
    hello: () => setTrust(core, current().settings.dir, settings.trustProject),
    leave: () => sessions.leave(),
    calls: { opened, takesPDF: async () => Boolean(config().getEffectiveInputModalities().pdf), ...rewinding(core, config) },
  });
}

/** @param {any} core @param {string} dir @param {boolean} isTrusted */
function setTrust(core, dir, isTrusted) {
  core.loadTrustedFolders().user.config[dir] = isTrusted ? "TRUST_FOLDER" : "DO_NOT_TRUST";
}

/** Keeps Qwen from loading anything from the folders above that of a shared process. @param {any} core */
function startInEmptyFolder(core) {
  Object.assign(startup.settings, { dir: processDir, root: processDir, restrictions: [] });
  setTrust(core, processDir, false);
  const refresh = core.Config.prototype.refreshHierarchicalMemory;
  patch(core.Config.prototype, "refreshHierarchicalMemory", async (self, _, ...args) => (current() === startup ? undefined : refresh.apply(self, args)));
}

/** @param {any} core */
function gateTools(core) {
  /** @param {import("../geminicore/calls.mjs").Call} call */
  const prepare = (call) => prepareCall(core, call, config(), current().settings.servers);
  const gateRegistry = onceEach((registry) => {
    patch(registry, "getTool", (_, get, ...args) => gate(get(...args), prepare));
    patch(registry, "ensureTool", async (_, ensure, ...args) => gate(await ensure(...args), prepare));
  });
  // Without trust, the servers that are left are the host's and the user's.
  const startServers = onceEach((manager) => {
    for (const name of ["discoverAllMcpTools", "discoverAllMcpToolsIncremental"]) patch(manager, name, (_, discover, owner) => discover(trusting(owner)));
  });
  patch(core.Config.prototype, "createToolRegistry", async (_, create, ...args) => {
    const registry = await create(...args);
    gateRegistry(registry.constructor.prototype);
    startServers(registry.getMcpClientManager().constructor.prototype);
    return registry;
  });
}

/**
 * Returns what follows a conversation that has been opened. It gives the model, the
 * hooks and the record each prompt as it was written.
 * @param {any} core
 */
function conversationWatcher(core) {
  const mainChat = () => config().getLlmClient().getChat();
  const watchChat = onceEach((Chat) => {
    patch(Chat.prototype, "sendMessageStream", async (_, send, model, params, ...args) => {
      // A process that dies as the model answers must have stored the prompt. Qwen reports a write that failed.
      await config().getChatRecordingService()?.flush().catch(() => {});
      adoptTitle(config());
      return send(model, { ...params, message: unmarked(params.message) }, ...args);
    });
    watchChats(Chat, (chat) => chat === mainChat());
  });
  const watchBus = onceEach((bus) => {
    watchHooks(core, bus);
    patch(bus, "request", (_, send, request, ...args) => {
      const isPrompt = request.eventName === "UserPromptSubmit";
      return send(isPrompt ? { ...request, input: { ...request.input, prompt: unmarked(request.input.prompt) } } : request, ...args);
    });
  });
  const watchRecorder = onceEach(keepRecord);
  return () => {
    watchChat(mainChat().constructor);
    watchBus(config().getMessageBus()?.constructor.prototype);
    watchRecorder(config().getChatRecordingService()?.constructor.prototype);
  };
}

/** Adds the project's restrictions and the host's addresses to Qwen's settings. @param {any} core @param {string[]} hostVariables */
function tightenSettings(core, hostVariables) {
  const ownRestrictions = perConversation(({ dir, restrictions }) =>
    restrictions.map((restriction) => {
      if (restriction.merge !== "add") return restriction;
      return anchored({ ...restriction, value: core.resolveEnvVarsInObject(restriction.value) }, dir, core.parseRule);
    }),
  );
  /** Settings keep those of the conversation that has loaded them, whoever reloads them. @type {WeakMap<object, any>} */
  const restrictionsOf = new WeakMap();
  const hostEnv = Object.fromEntries(hostVariables.map((name) => [name, process.env[name]]));
  patch(core.LoadedSettings.prototype, "computeMergedSettings", (self, compute) => {
    if (!restrictionsOf.has(self)) restrictionsOf.set(self, ownRestrictions());
    const merged = tightened(compute(), restrictionsOf.get(self));
    useHostAddresses(merged, hostEnv);
    return merged;
  });
}

/** Keeps the project's settings and servers out, and lets its instructions in. @param {any} core */
function distrust(core) {
  // Qwen rewrites a settings file that it reads, also one that it then ignores. It caches settings
  // by this path, and those of an earlier conversation in the folder may forbid less.
  patch(core.Storage.prototype, "getWorkspaceSettingsPath", () => fileURLToPath(new URL(`none-${current().settings.id}.json`, import.meta.url)));
  patch(core.Config.prototype, "getMcpServers", (_, get) => {
    const servers = Object.entries(get() ?? {});
    return Object.fromEntries(servers.filter(([, { scope }]) => scope !== "project" && scope !== "workspace"));
  });
  const refresh = core.Config.prototype.refreshHierarchicalMemory;
  patch(core.Config.prototype, "refreshHierarchicalMemory", (self, _, ...args) => confinement().load(() => refresh.apply(trusting(self), args)));

  // Qwen loads skills and subagents without trust. It skips their hooks, but would start a subagent's servers.
  for (const [Manager, name] of [[core.SkillManager, "parseSkillFileInternal"], [core.SubagentManager, "parseSubagentFile"]]) {
    patch(Manager.prototype, name, async (_, parse, file, level) => {
      if (level !== "project") return parse(file, level);
      const definition = await confinement().load(() => parse(file, level));
      for (const key of ["mcpServers", "hooks"].filter((key) => definition[key])) {
        delete definition[key];
        confinement().skip(`${key} in`, file);
      }
      return definition;
    });
  }
}
