// The extension that agentrunner loads into pi. It asks the host before a tool
// changes anything, and passes on what pi has no flag for.
//
// It imports only Node's own modules: any other import makes pi transpile it
// on every start.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

/**
 * @typedef {object} Config
 * @property {string} instructions added to the system prompt
 * @property {boolean} searchTools whether to offer the tools that search without a shell
 * @property {Record<string, object>} servers the host's MCP servers
 *
 * @typedef {object} Context the part of pi's ExtensionContext that is used here
 * @property {string} cwd
 * @property {AbortSignal} [signal]
 * @property {{contextWindow: number}} [model]
 * @property {{getSessionId(): string, getSessionDir(): string, getHeader(): {parentSession?: string} | null}} sessionManager
 * @property {{setStatus(key: string, text: string): void, input(title: string, text: string, options: {signal?: AbortSignal}): Promise<string | undefined>}} ui
 *
 * @typedef {object} Events
 * @property {{reason: string}} session_start
 * @property {{model: {contextWindow: number}}} model_select
 * @property {{systemPromptOptions: {appendSystemPrompt: string}}} before_agent_start
 * @property {object} agent_start
 * @property {{message: {role: string, content: string | {text?: string}[]}}} message_end
 * @property {{toolCallId: string, parentToolCallId?: string, toolName: string, input: {path?: unknown}}} tool_call
 *
 * @typedef {{name: string, namespace?: {description?: string, aliases?: string[]}}} Tool
 * @typedef {{id: string, cwd: string, name?: string, firstMessage: string, modified: Date}} StoredSession
 *
 * @typedef {object} API the part of pi's ExtensionAPI that is used here
 * @property {<K extends keyof Events>(name: K, handler: (event: Events[K], ctx: Context) => unknown) => void} on
 * @property {(name: string, command: {description: string, handler(args: string, ctx: Context): Promise<void>}) => void} registerCommand
 * @property {(name: string, config: object) => void} registerMcpServer
 * @property {() => Tool[]} getAllTools
 * @property {() => string[]} getActiveTools
 * @property {(names: string[]) => void} setActiveTools
 */

const searchTools = ["grep", "find", "ls"];
const markedText = /^\u200b[\s\u0085\u200b]*\//;
const maxDiffedFile = 8 << 20;
// Tells the host's servers from the user's, which win when the names are equal.
const hostServer = "Provided by the host application.";

/** @param {API} pi */
export default function (pi) {
  /** @type {Config} */
  const config = JSON.parse(fs.readFileSync(new URL("config.json", import.meta.url), "utf8"));
  let unchecked = Object.keys(config.servers);
  for (const [name, server] of Object.entries(config.servers)) {
    pi.registerMcpServer(name, { ...server, exposure: "direct", description: hostServer });
  }

  pi.on("session_start", (event, ctx) => {
    // pi would go on in the session's own folder, where the host did not ask it to work.
    if (event.reason === "startup" && !isWorkingFolder(ctx.cwd)) {
      fs.writeSync(2, `Session found in different project: ${ctx.cwd}\n`);
      process.exit(1);
    }
    if (config.searchTools) pi.setActiveTools([...new Set([...pi.getActiveTools(), ...searchTools])]);
    report(ctx, {
      type: "ready",
      version: version(),
      sessionId: ctx.sessionManager.getSessionId(),
      parent: ctx.sessionManager.getHeader()?.parentSession,
      contextWindow: ctx.model?.contextWindow,
    });
  });

  pi.on("model_select", (event, ctx) => report(ctx, { type: "model", contextWindow: event.model.contextWindow }));

  // The flag for this would displace the user's APPEND_SYSTEM.md.
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.appendSystemPrompt = [options.appendSystemPrompt, config.instructions].filter(Boolean).join("\n\n");
  });

  // By the first run, pi has waited for the servers as long as it will.
  pi.on("agent_start", (_event, ctx) => {
    if (unchecked.length === 0) return;
    const working = pi.getAllTools().map(serverOf);
    report(ctx, { type: "missing", servers: unchecked.filter((name) => !working.includes(name)) });
    unchecked = [];
  });

  // A zero-width space has kept a "/" from starting a command, and has no more use.
  pi.on("message_end", ({ message }) => {
    if (message.role !== "user" || typeof message.content === "string") return;
    const [first, ...rest] = message.content;
    if (!first?.text || !markedText.test(first.text)) return;
    return { message: { ...message, content: [{ ...first, text: first.text.slice(1) }, ...rest] } };
  });

  // pi blocks the call if this throws.
  pi.on("tool_call", async ({ toolCallId: id, parentToolCallId: parentId, toolName: name, input }, ctx) => {
    if (name === "read" || searchTools.includes(name)) return;
    const server = serverOf(pi.getAllTools().find((tool) => tool.name === name));
    const file = (name === "write" || name === "edit") && typeof input.path === "string" ? inspect(resolve(input.path, ctx.cwd)) : undefined;
    const request = JSON.stringify({ id, parentId, name, input, server, file });
    const answer = await ctx.ui.input("agentrunner.permit", request, { signal: ctx.signal });
    if (answer !== "allow") return { block: true, reason: `Permission denied${answer?.slice("deny".length) ?? ""}` };
    if (!file) return;
    // The tool must touch the file that was decided on, and not look for one with a similar name.
    if (name === "edit" && !fs.existsSync(file.path)) return { block: true, reason: `There is no file ${file.path}` };
    input.path = file.path;
  });

  pi.registerCommand("agentrunner-sessions", {
    description: "List this folder's sessions for the host",
    async handler(_args, ctx) {
      const store = /** @type {{list(cwd: string, dir: string): Promise<StoredSession[]>}} */ (
        /** @type {unknown} */ (ctx.sessionManager.constructor)
      );
      const sessions = (await store.list(ctx.cwd, ctx.sessionManager.getSessionDir()))
        .filter((s) => isWorkingFolder(s.cwd))
        .map((s) => ({ id: s.id, title: (s.name || s.firstMessage).slice(0, 200), dir: s.cwd, updatedAt: s.modified }));
      report(ctx, { type: "sessions", sessions });
    },
  });
}

/**
 * @param {Context} ctx
 * @param {object} status
 */
function report(ctx, status) {
  ctx.ui.setStatus("agentrunner", JSON.stringify(status));
}

/**
 * Returns the name of the host's server that a tool belongs to.
 * @param {Tool} [tool]
 */
function serverOf(tool) {
  return tool?.namespace?.description === hostServer ? tool.namespace.aliases?.[0] : undefined;
}

/** @param {string} dir */
function isWorkingFolder(dir) {
  return fs.existsSync(dir) && fs.realpathSync.native(dir) === fs.realpathSync.native(process.cwd());
}

/**
 * Returns the absolute path that pi's tools take a name for.
 * @param {string} name
 * @param {string} cwd
 */
function resolve(name, cwd) {
  const windows = process.platform === "win32";
  if (name.startsWith("file://")) name = fileURLToPath(name);
  else if ((windows ? /^~(?:$|[/\\])/ : /^~(?:$|\/)/).test(name)) name = os.homedir() + name.slice(1);
  else if (windows) name = name.replace(/^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i, "$1:/");
  return path.resolve(cwd, name);
}

/**
 * Describes a file that is about to change. One that cannot be diffed is
 * neither new nor has a text.
 * @param {string} file
 * @returns {{path: string, new?: boolean, text?: string}}
 */
function inspect(file) {
  try {
    const stat = fs.statSync(file, { throwIfNoEntry: false });
    if (!stat) return { path: file, new: true };
    if (stat.isFile() && stat.size <= maxDiffedFile) return { path: file, text: fs.readFileSync(file, "utf8") };
  } catch {
    // The tool reports what is wrong with the file.
  }
  return { path: file };
}

/** Returns pi's version, which asking pi for would cost another process. */
function version() {
  for (const entry of [process.argv[1], process.execPath].filter((file) => fs.existsSync(file))) {
    for (let dir = fs.realpathSync(entry); dir !== path.dirname(dir); dir = path.dirname(dir)) {
      try {
        const manifest = JSON.parse(fs.readFileSync(path.join(dir, "package.json"), "utf8"));
        if (manifest.piConfig) return manifest.version;
      } catch {
        // Most folders have no manifest.
      }
    }
  }
}
