// Loaded ahead of Gemini CLI. See ../geminicore/core.mjs.

import { AsyncLocalStorage } from "node:async_hooks";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { watchChats, watchRefusals } from "../geminicore/chats.mjs";
import { current, perConversation, startup } from "../geminicore/conversation.mjs";
import { entryScript, host, importsOf, patch, unmarked } from "../geminicore/core.mjs";
import { confinement, holds, skillFolders, tightened, trusting } from "../geminicore/project.mjs";
import { leavingStep, prepareProcess, serve } from "../geminicore/server.mjs";
import { archive } from "./archive.mjs";
import { Commands } from "./commands.mjs";
import { keepHistory, rewinding } from "./history.mjs";
import { Retention } from "./retention.mjs";
import { Sessions } from "./sessions.mjs";
import { accountOf, endBackground, watchStatus } from "./status.mjs";
import { gateTools } from "./tools.mjs";

/** Gemini's plan mode would have the model wait for the user's agreement before it drafts a plan. */
const PLAN_NOW =
  "This turn is only for planning: change nothing. The user cannot reply before it ends, so do not wait for agreement. " +
  "Hand in the whole plan with exit_plan_mode if you have that tool, or else give it as your answer.";

const config = () => current().config;
const planning = perConversation(() => ({ isOn: false }));

const entry = entryScript();
const source = path.basename(entry) === "gemini.js" ? fs.readFileSync(entry, "utf8") : "";
const [coreFile, mainFile] = [/import\("\.\/((?:dist|core)-\w+\.js)"\)/, /import\("\.\/(gemini-\w+\.js)"\)/].map((pattern) => pattern.exec(source)?.[1]);
if (coreFile && mainFile) {
  const core = await import(new URL(coreFile, pathToFileURL(entry)).href);
  install(core, await importsOf(path.join(path.dirname(entry), mainFile)));
}

/** @param {any} core the exports of @google/gemini-cli-core @param {any} cli those of the CLI's own chunks */
function install(core, cli) {
  const settings = prepareProcess();
  const Config = core.Config.prototype;
  patch(Config, "initialize", async (self, initialize) => {
    const conversation = current();
    if (!conversation.isOpen && conversation.config !== self) {
      conversation.config = self;
      escapeServerValues(self);
    }
    // The Config of the start serves no conversation, but would start the user's MCP servers.
    if (conversation !== startup) await initialize();
  });
  patch(Config, "getSystemInstructionMemory", (_, get) => {
    const memory = get();
    const add = (text = "") => [text, current().settings.instructions, planning().isOn && PLAN_NOW].filter(Boolean).join("\n\n");
    return typeof memory === "object" ? { ...memory, global: add(memory.global) } : add(memory);
  });
  // The access level decides about paths outside the workspace.
  patch(Config, "isPathAllowed", (self, allowed, file) => {
    const hasFile = (/** @type {string} */ dir) => core.isSubpath(dir, core.resolveToRealPath(file));
    return allowed(file) || !self.getWorkspaceContext().getDirectories().some(hasFile);
  });
  // The user's own folder of plans is in the project.
  patch(core.Storage.prototype, "getPlansDir", (self, get) => (planning().isOn ? self.getProjectTempPlansDir() : get()));
  // In a terminal, output is wrapped and padded, and a command can wait for input for ever.
  patch(Config, "isInteractiveShellEnabled", () => false);

  if (!settings.trustProject) distrust(core, cli);
  tightenSettings(cli, settings.hostVariables);
  refuseSignIn(Config);
  gateTools(core, config);
  keepHistory(core);
  const retention = new Retention(cli, settings.firstIsStored);
  const sessions = new Sessions(core, cli, retention);
  const commands = new Commands(core, cli, config);
  patch(core.GeminiClient.prototype, "sendMessageStream", async function* (_, send, request, signal, promptID, ...more) {
    const isFromHost = more.length === 0; // and not Gemini's own continuation
    const command = isFromHost ? await commands.run(request, signal) : undefined;
    if (typeof command?.result === "string") return yield* [{ type: "content", value: command.result }];
    return yield* reportEvents(command ? send(command.result, signal, promptID, undefined, command.raw) : send(unmarked(request), signal, promptID, ...more));
  });
  watchStatus(core);
  watchChats(core.GeminiChat, (chat) => config()?.getGeminiClient().isInitialized() && chat === config().getGeminiClient().getChat());
  watchRefusals(core.Config, () => false); // it may turn to another model, and says so when it retries

  async function opened() {
    current().isOpen = true;
    retention.deleteExpiredSoon();
    const { config, settings } = current();
    const servers = config.getMcpClientManager();
    const failed = settings.servers.filter((name) => servers.getClient(name)?.getStatus() !== "connected");
    const skills = config.getSkillManager().getSkills().map((/** @type {{location: string}} */ skill) => skill.location);
    return {
      failed: Object.fromEntries(failed.map((name) => [name, servers.getLastError(name) ?? ""])),
      readable: [config.storage.getProjectTempDir(), path.join(core.Storage.getGlobalGeminiDir(), "GEMINI.md"), ...skillFolders(settings.root, skills)],
      skipped: confinement().skipped,
    };
  }

  /** @param {{on: boolean}} params */
  async function plan({ on }) {
    const { config } = current();
    planning().isOn = on;
    if (on) fs.mkdirSync(config.storage.getProjectTempPlansDir(), { recursive: true });
    config.setApprovalMode(on && config.isPlanEnabled() ? "plan" : "default");
    config.updateSystemInstructionIfInitialized();
    await config.getGeminiClient().setTools();
    return {};
  }

  serve(settings, {
    async leave() {
      await Promise.all([sessions.leave(), leavingStep(endBackground(core))]);
    },
    calls: {
      opened,
      plan,
      commands: () => commands.list(),
      account: () => config().refreshUserQuota().then(() => accountOf(config())),
      ...rewinding(config),
      ...archive(core, cli, () => startup.config),
    },
  });
}

/**
 * Gemini's distrust also drops the project's text and much that is the user's,
 * and takes keys from the project. This puts all three right.
 * @param {any} core @param {any} cli
 */
function distrust(core, cli) {
  for (const name of ["refresh", "discoverContext"]) {
    patch(core.MemoryContextManager.prototype, name, (self, load, ...args) => {
      self.config = trusted(self.config);
      return confinement().load(() => load(...args));
    });
  }
  patch(core.SkillManager.prototype, "discoverSkills", (_, discover, storage, extensions) => discover(storage, extensions, true));
  patch(core.SkillManager.prototype, "addSkillsWithPrecedence", (_, add, skills) =>
    add(skills.filter((/** @type {{location: string}} */ skill) => confinement().admits(skill.location))),
  );
  // The project's settings are never merged, so the hooks are the user's and the servers also the host's.
  patch(core.HookSystem.prototype, "initialize", (self, initialize) => {
    for (const part of [self.hookRegistry, self.hookRunner]) part.config = trusted(part.config);
    return initialize();
  });
  patch(core.Config.prototype, "initialize", (self, initialize) => {
    let manager = self.mcpClientManager; // its class is not exported, and it starts the servers as soon as it is made
    Object.defineProperty(self, "mcpClientManager", {
      get: () => manager,
      set: (made) => (manager = Object.assign(made, { cliConfig: trusting(self) })),
    });
    return initialize();
  });
  // Where the user has turned folder trust off, the project's subagents would load.
  patch(core.Config.prototype, "getFolderTrust", () => true);

  loadOwnKeys(cli, core.homedir());
}

/** @param {any} config */
function trusted(config) {
  return config.isTrustedFolder() ? config : trusting(config);
}

/** Has Gemini load the user's .env file, and none of the project's. @param {any} cli @param {string} home */
function loadOwnKeys(cli, home) {
  cli.loadEnvironment({ advanced: { ignoreLocalEnv: true } }, home, () => ({ isTrusted: true }));
  cli.getSettingsSchema().advanced.properties.ignoreLocalEnv.default = true;

  // The user's settings can undo that default. Gemini's tools do not read files in this way.
  /** @param {string} dir */
  const isLocal = (dir) => dir !== home && holds(dir, process.cwd());
  patch(fs, "readFileSync", (_, read, file, ...args) => {
    const isLocalEnv = typeof file === "string" && path.basename(file) === ".env" && isLocal(path.dirname(file));
    return isLocalEnv ? "" : read(file, ...args);
  });
  syncBuiltinESMExports();
}

/**
 * Adds the project's restrictions to Gemini's settings, and has a key from the host win over a login.
 * Conversations can have one object of settings in common, so each sees its own copy of the values.
 * @param {any} cli @param {string[]} hostVariables
 */
function tightenSettings(cli, hostVariables) {
  /** @type {() => WeakMap<object, object>} */
  const copies = perConversation(() => new WeakMap());
  /** @param {object} merged */
  function copy(merged) {
    const own = tightened(merged, current().settings.restrictions);
    const { auth } = own.security;
    if (hostVariables.includes("GEMINI_API_KEY") && auth.selectedType === "oauth-personal" && !auth.enforcedType) {
      auth.selectedType = "gemini-api-key";
    }
    return own;
  }
  const LoadedSettings = cli.loadSettings().constructor.prototype; // the class is not exported
  const { get } = Object.getOwnPropertyDescriptor(LoadedSettings, "merged") ?? {};
  if (!get) throw new Error("agentrunner cannot drive this version: it has no getter merged");
  Object.defineProperty(LoadedSettings, "merged", {
    get() {
      const merged = get.call(this);
      if (!copies().has(merged)) copies().set(merged, copy(merged));
      return copies().get(merged);
    },
  });
}

/** Gemini asks whether it may open a browser only when it has found no login that works. @param {any} Config */
function refuseSignIn(Config) {
  /** @type {AsyncLocalStorage<boolean>} */
  const signingIn = new AsyncLocalStorage();
  patch(Config, "refreshAuth", (_, refresh, ...args) => signingIn.run(true, refresh, ...args));
  patch(Config, "isBrowserLaunchSuppressed", () => {
    if (signingIn.getStore()) throw new Error("Gemini CLI is set to use a Google account, and is not signed in");
    return false;
  });
}

/** Passes a turn's events on. The ACP server ignores a compaction, and a hook that ends the turn. @param {AsyncGenerator<any>} events */
async function* reportEvents(events) {
  let next;
  try {
    while (!(next = await events.next()).done) {
      const { type, value } = next.value;
      if (type === "agent_execution_stopped" || type === "agent_execution_blocked") host.notify("blocked", { reason: value.reason });
      if (type === "chat_compressed") host.notify("compacted", {});
      yield next.value;
    }
    return next.value;
  } finally {
    await events.return(undefined);
  }
}

/** Gemini expands $NAME in the variables and headers of an MCP server. @param {any} config */
function escapeServerValues(config) {
  for (const name of current().settings.servers) {
    const server = config.getMcpServers()?.[name];
    for (const values of [server?.env, server?.headers]) {
      for (const key in values) values[key] = values[key].replaceAll("$", "\\$");
    }
  }
}
