// Loaded ahead of Gemini CLI. See ../geminicore/core.mjs.

import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { entryScript, gate, patch, run, serve, settings, trusting, watchChats } from "../geminicore/core.mjs";

const entry = entryScript();
const coreModule = path.basename(entry) === "gemini.js" && /import\("(\.\/(?:dist|core)-\w+\.js)"\)/.exec(fs.readFileSync(entry, "utf8"));
if (coreModule) install(await import(new URL(coreModule[1], pathToFileURL(entry)).href));

/** @param {any} core the exports of @google/gemini-cli-core */
function install(core) {
  /** @type {any} */
  let config;
  const Config = core.Config.prototype;
  patch(Config, "initialize", (self, initialize) => {
    if (config !== self) adopt(core, self);
    config = self;
    return initialize();
  });
  patch(Config, "getSystemInstructionMemory", (_, get) => {
    const memory = get();
    const add = (text = "") => [text, settings.instructions].filter(Boolean).join("\n\n");
    return typeof memory === "object" ? { ...memory, global: add(memory.global) } : add(memory);
  });
  // The access level decides about paths outside the workspace.
  patch(Config, "isPathAllowed", (self, allowed, file) => {
    const holds = (/** @type {string} */ dir) => core.isSubpath(dir, core.resolveToRealPath(file));
    return allowed(file) || !self.getWorkspaceContext().getDirectories().some(holds);
  });
  // In a terminal, output is wrapped and padded, and a command can wait for input for ever.
  patch(Config, "isInteractiveShellEnabled", () => false);

  gateTools(core, () => config);
  watchChats(core.GeminiChat, (chat) => config?.getGeminiClient().isInitialized() && chat === config.getGeminiClient().getChat());

  // In a folder that is not trusted, Gemini skips the user's own file of keys too.
  const keys = path.join(core.Storage.getGlobalGeminiDir(), ".env");
  if (!settings.trustProject && fs.existsSync(keys)) process.loadEnvFile(keys);

  serve(() => {
    const failed = settings.servers.filter((name) => config.getMcpClientManager().getClient(name)?.getStatus() !== "connected");
    return Object.fromEntries(failed.map((name) => [name, config.getMcpClientManager().getLastError(name) ?? ""]));
  });
}

/** Prepares the Config of a conversation. @param {any} core @param {any} config */
function adopt(core, config) {
  // Without trust the project's settings are never read, so the servers are the
  // host's and the user's. They may start, and the project's instructions are read.
  for (const [part, field] of [["mcpClientManager", "cliConfig"], ["memoryContextManager", "config"]]) {
    /** @type {unknown} */
    let value;
    Object.defineProperty(config, part, {
      get: () => value,
      set: (made) => (value = Object.assign(made, { [field]: trusting(config) })),
    });
  }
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

/** @param {any} core @param {() => any} config */
function gateTools(core, config) {
  /** The ACP server's ids, by the arguments of the call. @type {WeakMap<object, string>} */
  const ids = new WeakMap();
  patch(core.Turn.prototype, "handlePendingFunctionCall", (_, handle, ...args) => {
    const event = handle(...args);
    if (event) ids.set(event.value.args, event.value.callId);
    return event;
  });

  /** @param {import("../geminicore/core.mjs").Call} call */
  function prepare(call) {
    // This throws where Gemini's policy denies. Where it would ask, the host is asked instead.
    patch(call.invocation, "shouldConfirmExecute", async (_, confirm, ...args) => {
      if (call.tool.kind === "agent") {
        call.guarded = await guardsSubagent(call, config());
      } else {
        call.details = await confirm(...args);
        call.guarded = Boolean(call.details);
      }
      return false;
    });
    patch(call.invocation, "execute", (_, execute, options) => {
      call.id = ids.get(call.params);
      if (call.invocation.mcpTool?.client) call.invocation.mcpTool = cancellable(call.invocation.mcpTool, options.abortSignal);
      return run(call, options.abortSignal, (updateOutput) => execute({ ...options, updateOutput }), readShell);
    });
  }
  patch(core.ToolRegistry.prototype, "getTool", (_, get, name) => gate(get(name), prepare));
}

/**
 * Gemini stops waiting for an MCP call, but does not tell the server.
 * @param {any} mcpTool @param {AbortSignal} signal
 */
function cancellable(mcpTool, signal) {
  /** @type {(params: object, schema: unknown, options: object) => unknown} */
  const callTool = (params, schema, options) => mcpTool.client.callTool(params, schema, { ...options, signal });
  return Object.create(mcpTool, { client: { value: Object.create(mcpTool.client, { callTool: { value: callTool } }) } });
}

/**
 * Asks Gemini's policy directly, since its ACP server looks for a tool with the
 * subagent's name, and denies for want of one. A remote agent's tools never come here.
 * @param {import("../geminicore/core.mjs").Call} call @param {any} config
 */
async function guardsSubagent({ tool, invocation }, config) {
  const { decision } = await config.getPolicyEngine().check({ name: tool.name, args: invocation.params });
  if (decision === "deny") throw new Error(`The subagent ${invocation.params.agent_name} is denied by policy.`);
  return decision !== "allow" || invocation.definition?.kind !== "local" || invocation.params.agent_name === "browser_agent";
}

/** @param {any} result */
function readShell(result) {
  if (result.error || /^(Command is running in|Command moved to) background/.test(result.llmContent)) return {};
  if (result.data?.exitCode) return { exit: result.data.exitCode };
  const finished = !/^Command (was|injection)|\nSignal: \w+(\nBackground PIDs: .*)?\nProcess Group PGID: \d+(\n<\/\w+>)?$/.test(result.llmContent);
  return finished ? { exit: 0, output: result.returnDisplay } : { failed: true };
}
