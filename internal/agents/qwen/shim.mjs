// Loaded ahead of Qwen Code. See ../geminicore/core.mjs.

import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { notify } from "../../shim/channel.mjs";
import { entryScript, gate, patch, run, serve, settings, trusting, watchChats } from "../geminicore/core.mjs";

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

/** Returns the exports of all the chunks that one imports. @param {string} file */
async function importsOf(file) {
  const all = {};
  for (const [, name] of fs.readFileSync(file, "utf8").matchAll(/^(?:\} from|import) "(\.\/chunk-\w+\.js)";$/gm)) {
    Object.assign(all, await import(new URL(name, pathToFileURL(file)).href));
  }
  return all;
}

/** @param {any} core */
function install(core) {
  /** @type {any} */
  let config;
  const Config = core.Config.prototype;
  patch(Config, "initialize", (self, initialize, ...args) => {
    config = self;
    return initialize(...args);
  });
  patch(Config, "getAppendSystemPrompt", (_, get) => [get(), settings.instructions].filter(Boolean).join("\n\n") || undefined);
  if (!settings.trustProject) distrust(core);

  // The other classes are not exported, and are patched when the first of each has been made.
  const gateRegistries = once((registry) => {
    /** @param {import("../geminicore/core.mjs").Call} call */
    const prepare = (call) => prepareCall(call, config);
    patch(registry.constructor.prototype, "getTool", (_, get, ...args) => gate(get(...args), prepare));
    patch(registry.constructor.prototype, "ensureTool", async (_, ensure, ...args) => gate(await ensure(...args), prepare));
    // Without trust, the servers that are left are the host's and the user's.
    for (const name of ["discoverAllMcpTools", "discoverAllMcpToolsIncremental"]) {
      patch(registry.getMcpClientManager().constructor.prototype, name, (_, discover, owner) => discover(trusting(owner)));
    }
  });
  patch(Config, "createToolRegistry", async (_, create, ...args) => {
    const registry = await create(...args);
    gateRegistries(registry);
    return registry;
  });
  const mainChat = () => config.getLlmClient().getChat();
  const watch = once(() => watchChats(mainChat().constructor, (chat) => chat === mainChat()));

  serve(async () => {
    watch();
    await config.waitForMcpReady();
    const failed = settings.servers.filter((name) => core.getMCPServerStatus(name) !== "connected");
    return Object.fromEntries(failed.map((name) => [name, ""]));
  });
}

/** @param {(value: any) => void} action @returns {(value?: any) => void} */
function once(action) {
  let done = false;
  return (value) => {
    if (!done) action(value);
    done = true;
  };
}

/** Keeps the project's settings and servers out, and lets its instructions in. @param {any} core */
function distrust(core) {
  // Qwen rewrites a settings file that it reads, also one that it then ignores.
  patch(core.Storage.prototype, "getWorkspaceSettingsPath", () => fileURLToPath(new URL("none.json", import.meta.url)));
  patch(core.Config.prototype, "getMcpServers", (_, get) => {
    const servers = Object.entries(get() ?? {});
    return Object.fromEntries(servers.filter(([, { scope }]) => scope !== "project" && scope !== "workspace"));
  });
  const refresh = core.Config.prototype.refreshHierarchicalMemory;
  patch(core.Config.prototype, "refreshHierarchicalMemory", (self, _, ...args) => refresh.apply(trusting(self), args));
}

/** @param {import("../geminicore/core.mjs").Call} call @param {any} config */
function prepareCall(call, config) {
  const { tool, invocation } = call;
  let running = false;
  invocation.setCallId ??= () => {};
  patch(invocation, "setCallId", (_, set, id) => set((call.id = id)));
  patch(invocation, "getDefaultPermission", async (_, get, ...args) => ((await get(...args)) === "deny" ? "deny" : "allow"));
  // Qwen now asks only where the user's rules say so. The host lets that request
  // pass, and is asked when the call is about to run.
  patch(invocation, "getConfirmationDetails", (_, get, ...args) => {
    if (!running) {
      call.guarded = true;
      notify("covered", { id: call.id });
    }
    return get(...args);
  });
  patch(invocation, "execute", async (_, execute, signal, updateOutput, ...rest) => {
    running = true;
    if (tool.name === "agent") call.guarded ||= await leavesProcess(invocation.params, config);
    /** @param {import("../geminicore/core.mjs").Progress} progress */
    const both = (progress) => (/** @type {any} */ output) => (progress(screenText(output)), updateOutput?.(output));
    return run(call, signal, (progress) => execute(signal, both(progress), ...rest), readShell);
  });
  // The turn must wait for its subagents.
  if (tool.name === "agent") invocation.params = { ...invocation.params, run_in_background: false };
}

/**
 * Reports whether a subagent does more than its tool calls show: it gets a new
 * worktree, or is another program.
 * @param {{isolation?: string, subagent_type?: string}} params @param {any} config
 */
async function leavesProcess(params, config) {
  const definition = await config.getSubagentManager().loadSubagent(params.subagent_type ?? "general-purpose");
  return Boolean(params.isolation || definition?.executor || definition?.executionBackend);
}

/** @param {{ansiOutput?: {text: string}[][]}} output a terminal's screen, or anything else */
function screenText(output) {
  return output?.ansiOutput?.map((line) => line.map((run) => run.text).join("").trimEnd()).join("\n").trimEnd() ?? output;
}

/** @param {any} result */
function readShell({ returnDisplay: shell }) {
  return shell?.type === "shell_result" ? { output: shell.output || shell.text, exit: shell.exitCode } : {};
}
