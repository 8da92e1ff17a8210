// Loaded ahead of Gemini CLI. See ../geminicore/core.mjs.

import { AsyncLocalStorage } from "node:async_hooks";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { readSettings } from "../../shim/channel.mjs";
import { watchChats, watchRefusals } from "../geminicore/chats.mjs";
import { entryScript, host, importsOf, patch, serve, unmarked } from "../geminicore/core.mjs";
import { Confinement, holds, skillFolders, tightened, trusting } from "../geminicore/project.mjs";
import { archive } from "./archive.mjs";
import { Commands } from "./commands.mjs";
import { keepHistory, rewinding } from "./history.mjs";
import { accountOf, watchStatus } from "./status.mjs";
import { gateTools } from "./tools.mjs";

/** @type {import("../geminicore/core.mjs").Settings} */
const settings = readSettings();

/** Gemini's plan mode would have the model wait for the user's agreement before it drafts a plan. */
const PLAN_NOW =
  "This turn is only for planning: change nothing. The user cannot reply before it ends, so do not wait for agreement. " +
  "Hand in the whole plan with exit_plan_mode if you have that tool, or else give it as your answer.";

const entry = entryScript();
const source = path.basename(entry) === "gemini.js" ? fs.readFileSync(entry, "utf8") : "";
const [coreFile, mainFile] = [/import\("\.\/((?:dist|core)-\w+\.js)"\)/, /import\("\.\/(gemini-\w+\.js)"\)/].map((pattern) => pattern.exec(source)?.[1]);
if (coreFile && mainFile) {
  const core = await import(new URL(coreFile, pathToFileURL(entry)).href);
  install(core, await importsOf(path.join(path.dirname(entry), mainFile)));
}

/** @param {any} core the exports of @google/gemini-cli-core @param {any} cli those of the CLI's own chunks */
function install(core, cli) {
  /** @type {any} */
  let config;
  let isOpen = false;
  let planning = false;
  const Config = core.Config.prototype;
  patch(Config, "initialize", (self, initialize) => {
    if (config !== self) adopt(core, self);
    if (!isOpen) config = self;
    return initialize();
  });
  patch(Config, "getSystemInstructionMemory", (_, get) => {
    const memory = get();
    const add = (text = "") => [text, settings.instructions, planning && PLAN_NOW].filter(Boolean).join("\n\n");
    return typeof memory === "object" ? { ...memory, global: add(memory.global) } : add(memory);
  });
  // The access level decides about paths outside the workspace.
  patch(Config, "isPathAllowed", (self, allowed, file) => {
    const hasFile = (/** @type {string} */ dir) => core.isSubpath(dir, core.resolveToRealPath(file));
    return allowed(file) || !self.getWorkspaceContext().getDirectories().some(hasFile);
  });
  // The user's own folder of plans is in the project.
  patch(core.Storage.prototype, "getPlansDir", (self, get) => (planning ? self.getProjectTempPlansDir() : get()));
  // In a terminal, output is wrapped and padded, and a command can wait for input for ever.
  patch(Config, "isInteractiveShellEnabled", () => false);

  const confinement = settings.trustProject ? undefined : distrust(core, cli);
  tightenSettings(cli);
  refuseSignIn(Config);
  gateTools(core, settings, () => config);
  keepHistory(core);
  const commands = new Commands(core, cli, () => config);
  patch(core.GeminiClient.prototype, "sendMessageStream", async function* (_, send, request, signal, promptID, ...more) {
    const isFromHost = more.length === 0; // and not Gemini's own continuation
    const command = isFromHost ? await commands.run(request, signal) : undefined;
    if (typeof command?.result === "string") return yield* [{ type: "content", value: command.result }];
    return yield* reportEvents(command ? send(command.result, signal, promptID, undefined, command.raw) : send(unmarked(request), signal, promptID, ...more));
  });
  watchStatus(core, () => isOpen && config);
  watchChats(core.GeminiChat, (chat) => config?.getGeminiClient().isInitialized() && chat === config.getGeminiClient().getChat());
  watchRefusals(core.Config, () => false); // it may turn to another model, and says so when it retries

  async function opened() {
    isOpen = true;
    const servers = config.getMcpClientManager();
    const failed = settings.servers.filter((name) => servers.getClient(name)?.getStatus() !== "connected");
    const skills = config.getSkillManager().getSkills().map((/** @type {{location: string}} */ skill) => skill.location);
    return {
      failed: Object.fromEntries(failed.map((name) => [name, servers.getLastError(name) ?? ""])),
      readable: [config.storage.getProjectTempDir(), path.join(core.Storage.getGlobalGeminiDir(), "GEMINI.md"), ...skillFolders(settings.root, skills)],
      skipped: confinement?.skipped ?? [],
    };
  }

  /** @param {{on: boolean}} params */
  async function plan({ on }) {
    planning = on;
    if (on) fs.mkdirSync(config.storage.getProjectTempPlansDir(), { recursive: true });
    config.setApprovalMode(on && config.isPlanEnabled() ? "plan" : "default");
    config.updateSystemInstructionIfInitialized();
    await config.getGeminiClient().setTools();
    return {};
  }

  serve(settings, {
    opened,
    plan,
    commands: () => commands.list(),
    account: () => config.refreshUserQuota().then(() => accountOf(config)),
    ...rewinding(() => config),
    ...archive(core, cli, () => config),
  });
}

/**
 * Gemini's distrust also drops the project's text and much that is the user's,
 * and takes keys from the project. This puts all three right.
 * @param {any} core @param {any} cli
 */
function distrust(core, cli) {
  const confinement = new Confinement(settings.root);
  for (const name of ["refresh", "discoverContext"]) {
    patch(core.MemoryContextManager.prototype, name, (self, load, ...args) => {
      self.config = trusted(self.config);
      return confinement.load(() => load(...args));
    });
  }
  patch(core.SkillManager.prototype, "discoverSkills", (_, discover, storage, extensions) => discover(storage, extensions, true));
  patch(core.SkillManager.prototype, "addSkillsWithPrecedence", (_, add, skills) =>
    add(skills.filter((/** @type {{location: string}} */ skill) => confinement.admits(skill.location))),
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
  return confinement;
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

/** Adds the project's restrictions to Gemini's settings, and has a key from the host win over a login. @param {any} cli */
function tightenSettings(cli) {
  const loaded = cli.loadSettings(); // Its class is not exported. Gemini keeps this one for its own start.
  patch(loaded.constructor.prototype, "computeMergedSettings", (_, compute, ...args) => {
    const merged = tightened(compute(...args), settings.restrictions);
    const { auth } = merged.security;
    if (settings.hostVariables.includes("GEMINI_API_KEY") && auth.selectedType === "oauth-personal" && !auth.enforcedType) {
      auth.selectedType = "gemini-api-key";
    }
    return merged;
  });
  loaded._merged = loaded.computeMergedSettings();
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

/** Prepares the Config of a conversation. @param {any} core @param {any} config */
function adopt(core, config) {
  const present = (/** @type {string} */ name) => fs.existsSync(path.join(config.getTargetDir(), name));
  if (present("AGENTS.md") && !core.getAllGeminiMdFilenames().some(present)) {
    core.setGeminiMdFilename([...core.getAllGeminiMdFilenames(), "AGENTS.md"]);
  }
  // Gemini expands $NAME in these.
  for (const name of settings.servers) {
    const server = config.getMcpServers()?.[name];
    for (const values of [server?.env, server?.headers]) {
      for (const key in values) values[key] = values[key].replaceAll("$", "\\$");
    }
  }
}
