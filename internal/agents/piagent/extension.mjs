// The extension that agentrunner loads into pi. It asks the host before each
// tool call, and passes on what pi has no flag for.
//
// It imports only Node's own modules: any other import makes pi transpile it
// on every start.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/**
 * @typedef {object} Config
 * @property {string} dir the folder that pi must work in
 * @property {string} instructions added to the system prompt
 * @property {string[]} [searchTools] the tools to offer that search without a shell
 * @property {boolean} blockImages
 * @property {Record<string, object>} servers the host's MCP servers
 * @property {{provider: string, address?: string, key?: string, path?: string}[]} [endpoints] the host's variables, by name
 * @property {{system?: string[], skills?: string[], prompts?: string[], withheld?: string[]}} texts those of the project
 * @property {string} [nodeOptions] the user's NODE_OPTIONS, if pi was started with others
 *
 * @typedef {object} Context the part of pi's ExtensionContext that is used here
 * @property {string} cwd
 * @property {AbortSignal} [signal]
 * @property {Model} [model]
 * @property {{getProvider(id: string): unknown, runtime: {setRuntimeApiKey(id: string, key: string): Promise<void>}}} modelRegistry
 * @property {Session} sessionManager
 * @property {(id: string) => Promise<{cancelled: boolean}>} navigateTree only in a command
 * @property {{setStatus(key: string, text: string): void, input(title: string, text: string, options: {signal?: AbortSignal}): Promise<string | undefined>}} ui
 *
 * @typedef {object} Session the part of pi's SessionManager that is used here
 * @property {() => string} getSessionId
 * @property {() => string} getSessionDir
 * @property {() => string} getSessionFile
 * @property {() => {parentSession?: string} | null} getHeader
 * @property {() => {id: string, message?: Message, customType?: string, data?: Mark}[]} getBranch
 * @property {(name: string) => void} appendSessionInfo
 * @property {(provider: string, id: string) => void} appendModelChange
 * @property {(level: string) => void} appendThinkingLevelChange
 *
 * @typedef {object} Store the static side of the same
 * @property {(cwd: string, dir: string) => Promise<StoredSession[]>} list
 * @property {(file: string, dir: string) => Session} open
 *
 * @typedef {object} Mark an entry of ours about a user's message that is not a prompt as the host wrote it
 * @property {number} [at] the message's timestamp
 * @property {string} [prompt] what the host wrote; there is none for a steer or an extension's message
 *
 * @typedef {object} Events
 * @property {{reason: string}} session_start
 * @property {{model: Model}} model_select
 * @property {object} resources_discover
 * @property {{systemPromptOptions: {appendSystemPrompt: string, contextFiles: {path: string}[], skills: {filePath: string}[]}}} before_agent_start
 * @property {object} agent_start
 * @property {{messages: Message[]}} agent_end
 * @property {{messages: Message[]}} context
 * @property {{text: string, source: string, streamingBehavior?: string}} input
 * @property {{message: Message}} message_start
 * @property {{message: Message}} message_end
 * @property {{toolCallId: string, parentToolCallId?: string, toolName: string, input: {path?: unknown, server?: unknown}}} tool_call
 *
 * @typedef {{provider: string, id: string, contextWindow: number}} Model
 * @typedef {{role: string, timestamp?: number, content?: string | {type: string, text?: string}[]}} Message
 * @typedef {{name: string, namespace?: {description?: string, aliases?: string[]}}} Tool
 * @typedef {{id: string, cwd: string, name?: string, firstMessage: string, modified: Date}} StoredSession
 *
 * @typedef {object} API the part of pi's ExtensionAPI that is used here
 * @property {<K extends keyof Events>(name: K, handler: (event: Events[K], ctx: Context) => unknown) => void} on
 * @property {(name: string, command: {description: string, handler(args: string, ctx: Context): Promise<void>}) => void} registerCommand
 * @property {(name: string, config: object) => void} registerMcpServer
 * @property {(id: string, config: {baseUrl: string}) => void} registerProvider
 * @property {(type: string, data: Mark) => void} appendEntry
 * @property {() => string} getThinkingLevel
 * @property {() => Tool[]} getAllTools
 * @property {() => string[]} getActiveTools
 * @property {(names: string[]) => void} setActiveTools
 */

const fileTools = ["read", "grep", "find", "ls", "edit", "write"];
const markedText = /^\u200b[\s\u0085\u200b]*\//;
const savedOutput = /^pi-[a-z]+-[0-9a-f]{16}\.\w+$/;
const maxDiffedFile = 8 << 20;
// In bytes: well below the longest line that the host reads.
const maxRepeatedRun = 32 << 20;
// Tells the host's servers from the user's, which win when the names are equal.
const hostServer = "Provided by the host application.";
// In seconds: about the longest that a timer of Node can wait.
const serverTimeout = 2_000_000;
// In milliseconds: how long a call that the host has not decided waits for the run's abort.
const abortWait = 2000;
const markType = "agentrunner-prompt";
// In characters: enough for the host to know a prompt again.
const maxPromptText = 1000;

/** @param {API} pi */
export default function (pi) {
  /** @type {Config} */
  const config = JSON.parse(fs.readFileSync(new URL("config.json", import.meta.url), "utf8"));
  if (!isWorkingFolder(config.dir)) exit(`pi was started in ${process.cwd()}, not in ${config.dir}`);
  if (config.nodeOptions) process.env.NODE_OPTIONS = config.nodeOptions;
  else if (config.nodeOptions === "") delete process.env.NODE_OPTIONS;

  useEndpoints(pi, config);
  announce(pi, config);
  addServers(pi, config);
  addTexts(pi, config);
  if (config.blockImages) pi.on("context", ({ messages }) => ({ messages: messages.map((m) => replaceImages(m, "Image reading is disabled.")) }));
  pi.on("tool_call", (call, ctx) => gate(pi, call, ctx)); // pi blocks the call if this throws
  pi.on("agent_end", ({ messages }) => omitIfLong(messages));
  markPrompts(pi);
  addControl(pi);
}

/**
 * Makes the host's addresses and keys win over those that the user has stored.
 * @param {API} pi
 * @param {Config} config
 */
function useEndpoints(pi, { endpoints = [] }) {
  for (const { provider, address, path: suffix = "" } of endpoints) {
    const base = address && process.env[address];
    if (base) pi.registerProvider(provider, { baseUrl: base.replace(/\/+$/, "") + suffix });
  }
  pi.on("session_start", async (_event, { modelRegistry: registry }) => {
    for (const { provider, key } of endpoints) {
      const value = key && process.env[key];
      try {
        // This is what --api-key does, which would show the key to every process.
        if (value && registry.getProvider(provider)) await registry.runtime.setRuntimeApiKey(provider, value);
      } catch (error) {
        exit(`pi would not take ${key} in place of the user's key: ${error}`);
      }
    }
  });
}

/**
 * Tells the host which session and model pi has.
 * @param {API} pi
 * @param {Config} config
 */
function announce(pi, { searchTools = [] }) {
  pi.on("session_start", (event, ctx) => {
    // pi would go on in the session's own folder, where the host did not ask it to work.
    if (event.reason === "startup" && !isWorkingFolder(ctx.cwd)) exit(`Session found in different project: ${ctx.cwd}`);
    const active = pi.getActiveTools();
    if (searchTools.length > 0 && active.includes("read")) pi.setActiveTools([...new Set([...active, ...searchTools])]);
    const own = ownPackage();
    report(ctx, {
      type: "ready",
      version: own?.version,
      sessionId: ctx.sessionManager.getSessionId(),
      parent: ctx.sessionManager.getHeader()?.parentSession,
      ...describeModel(ctx.model),
      // pi's system prompt points the model at these.
      readable: own && ["README.md", "docs", "examples"].map((name) => path.join(own.dir, name)),
    });
  });
  pi.on("model_select", (event, ctx) => report(ctx, { type: "model", ...describeModel(event.model) }));
}

/** @param {Model} [model] */
function describeModel(model) {
  return model && { model: `${model.provider}/${model.id}`, contextWindow: model.contextWindow };
}

/**
 * @param {API} pi
 * @param {Config} config
 */
function addServers(pi, { servers }) {
  for (const [name, server] of Object.entries(servers)) {
    pi.registerMcpServer(name, { ...server, exposure: "direct", description: hostServer, timeout: serverTimeout });
  }
  // By the first run, pi has waited for the servers as long as it will.
  let unchecked = Object.keys(servers);
  pi.on("agent_start", (_event, ctx) => {
    if (unchecked.length === 0) return;
    const working = pi.getAllTools().map((tool) => serverOf(tool).server);
    report(ctx, { type: "missing", servers: unchecked.filter((name) => !working.includes(name)) });
    unchecked = [];
  });
}

/**
 * Gives the model the words of the host and the project, as they were written.
 * @param {API} pi
 * @param {Config} config
 */
function addTexts(pi, { instructions, texts: { system = [], skills = [], prompts = [], withheld = [] } }) {
  pi.on("resources_discover", () => ({ skillPaths: skills, promptPaths: prompts }));

  let reported = "";
  // The flag for instructions would displace the user's APPEND_SYSTEM.md.
  pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
    options.appendSystemPrompt = [options.appendSystemPrompt, ...system, instructions].filter(Boolean).join("\n\n");
    options.contextFiles = options.contextFiles.filter((file) => !withheld.includes(path.join(realPath(path.dirname(file.path)), path.basename(file.path))));
    const readable = options.skills.flatMap(({ filePath: file }) => (path.basename(file) === "SKILL.md" ? [file, path.dirname(file)] : [file]));
    if (readable.join() !== reported) report(ctx, { type: "readable", readable });
    reported = readable.join();
  });

  // A zero-width space has kept a "/" from starting a command, and has no more use.
  pi.on("message_end", ({ message }) => {
    if (message.role !== "user" || !Array.isArray(message.content)) return;
    const [first, ...rest] = message.content;
    if (!first?.text || !markedText.test(first.text)) return;
    return { message: { ...message, content: [{ ...first, text: first.text.slice(1) }, ...rest] } };
  });
}

/**
 * Asks the host about a call. The input stays as the model wrote it, since the
 * user's own guards see it next.
 * @param {API} pi
 * @param {Events["tool_call"]} call
 * @param {Context} ctx
 */
async function gate(pi, { toolCallId: id, parentToolCallId: parentId, toolName: name, input }, ctx) {
  const file = fileTools.includes(name) ? target(name, String(input.path || "."), ctx.cwd) : undefined;
  if (file && isSavedOutput(file.path)) report(ctx, { type: "readable", readable: [file.path] });
  const request = JSON.stringify({ id, parentId, name, input, file, ...calledServer(pi.getAllTools(), name, input) });
  const answer = await ctx.ui.input("agentrunner.permit", request, { signal: ctx.signal });
  // The host is stopping the turn. A block that came first would cost another model call.
  if (answer === undefined && ctx.signal) await sleep(abortWait, undefined, { signal: ctx.signal }).catch(() => {});
  if (answer !== "allow") return { block: true, reason: `Permission denied${answer?.slice("deny".length) ?? ""}` };
}

/**
 * Keeps pi from repeating all the messages of a long run in one line. They stay
 * in the list, which pi goes on to use.
 * @param {Message[]} messages
 */
function omitIfLong(messages) {
  const size = messages.reduce((sum, message) => sum + Buffer.byteLength(JSON.stringify(message)), 0);
  if (size > maxRepeatedRun) Object.defineProperty(messages, "toJSON", { value: () => [] });
}

/**
 * Notes in the session which of the user's messages begin a turn of the host's, and
 * with what words. pi stores steers like prompts, and a command as it was expanded.
 * @param {API} pi
 */
function markPrompts(pi) {
  /** @type {string | undefined} the host's prompt, until its message starts */
  let prompt;
  pi.on("input", ({ text, source, streamingBehavior }) => {
    if (!streamingBehavior) prompt = source === "rpc" ? text : undefined;
  });
  pi.on("message_start", ({ message }) => {
    if (message.role !== "user") return;
    if (prompt !== textOf(message)) pi.appendEntry(markType, { at: message.timestamp, prompt: prompt && opening(prompt) });
    prompt = undefined;
  });
}

/** @param {Message} message */
function textOf({ content = "" }) {
  return typeof content === "string" ? content : content.flatMap((block) => block.text ?? []).join("\n");
}

/** @param {string} prompt */
function opening(prompt) {
  return prompt.slice(markedText.test(prompt) ? 1 : 0).trimStart().slice(0, maxPromptText);
}

/**
 * Adds the command "/agentrunner ACTION VALUE", for what pi's protocol has no request.
 * @param {API} pi
 */
function addControl(pi) {
  /** @type {Record<string, (ctx: Context, value: string) => unknown>} */
  const actions = { sessions: listSessions, history: sendHistory, rename, delete: remove, prompts: listPrompts, forget: (ctx, id) => forget(pi, ctx, id) };
  pi.registerCommand("agentrunner", {
    description: "Serve a request of the host",
    async handler(args, ctx) {
      const [action] = args.split(" ", 1);
      try {
        report(ctx, { type: "reply", result: await actions[action](ctx, args.slice(action.length + 1)) });
      } catch (error) {
        report(ctx, { type: "reply", error: String(error) });
      }
    },
  });
}

/** @param {Context} ctx */
function storeOf(ctx) {
  return /** @type {Store} */ (/** @type {unknown} */ (ctx.sessionManager.constructor));
}

/** @param {Context} ctx */
async function listSessions(ctx) {
  return (await storeOf(ctx).list(ctx.cwd, ctx.sessionManager.getSessionDir()))
    .filter((s) => isWorkingFolder(s.cwd))
    .map((s) => ({ id: s.id, title: (s.name || s.firstMessage).slice(0, 200), dir: s.cwd, updatedAt: s.modified }));
}

/**
 * Sends a message to a line. pi's own get_entries answers in one line, of any length.
 * @param {Context} ctx
 */
function sendHistory(ctx) {
  for (const { message } of ctx.sessionManager.getBranch()) {
    if (message && message.role !== "system") report(ctx, { type: "stored", message: replaceImages(message) });
  }
}

/**
 * Reads the file anew, since another pi may have added to it. A name that hung on
 * an older entry would cut the newer ones off from the next resume.
 * @param {Context} ctx
 * @param {string} title
 */
function rename(ctx, title) {
  const session = ctx.sessionManager;
  storeOf(ctx).open(session.getSessionFile(), session.getSessionDir()).appendSessionInfo(title);
}

/** @param {Context} ctx */
function remove(ctx) {
  const file = ctx.sessionManager.getSessionFile();
  fs.rmSync(file);
  process.once("exit", () => fs.rmSync(file, { force: true })); // an extension may write as pi shuts down
}

/** @param {Context} ctx */
function listPrompts(ctx) {
  const branch = ctx.sessionManager.getBranch();
  const marks = new Map(branch.filter((entry) => entry.customType === markType).map(({ data }) => [data?.at, data?.prompt]));
  return branch.flatMap(({ id, message }) => {
    if (message?.role !== "user") return [];
    const text = marks.has(message.timestamp) ? marks.get(message.timestamp) : opening(textOf(message));
    return text === undefined ? [] : [{ id, text }];
  });
}

/**
 * Goes back to before a prompt, with the tools, the model and the effort as they are now.
 * @param {API} pi
 * @param {Context} ctx
 * @param {string} id
 */
async function forget(pi, ctx, id) {
  const { sessionManager: session, model } = ctx;
  const tools = pi.getActiveTools();
  if ((await ctx.navigateTree(id)).cancelled) throw new Error("an extension has refused to go back");
  pi.setActiveTools(tools);
  // pi resumes at the file's last entry, so these also make the move last.
  if (model) session.appendModelChange(model.provider, model.id);
  session.appendThinkingLevelChange(pi.getThinkingLevel());
}

/**
 * Returns a message with a text, or nothing, in place of each picture.
 * @param {Message} message
 * @param {string} [text]
 */
function replaceImages(message, text) {
  if (!Array.isArray(message.content)) return message;
  const replacement = text ? [{ type: "text", text }] : [];
  return { ...message, content: message.content.flatMap((block) => (block.type === "image" ? replacement : [block])) };
}

/** @param {string} reason */
function exit(reason) {
  fs.writeSync(2, reason + "\n");
  process.exit(1);
}

/**
 * @param {Context} ctx
 * @param {object} status
 */
function report(ctx, status) {
  ctx.ui.setStatus("agentrunner", JSON.stringify(status));
}

/**
 * Names the MCP server that a tool belongs to, as the host's or as another.
 * @param {Tool} [tool]
 * @returns {{server?: string, userServer?: string}}
 */
function serverOf(tool) {
  const name = tool?.namespace?.aliases?.[0];
  return tool?.namespace?.description === hostServer ? { server: name } : { userServer: name };
}

/**
 * @param {Tool[]} tools
 * @param {string} name
 * @param {{server?: unknown}} input
 */
function calledServer(tools, name, input) {
  if (name !== "read_mcp_resource") return serverOf(tools.find((tool) => tool.name === name));
  const wanted = String(input.server).trim();
  return tools.map(serverOf).find(({ server }) => server === wanted) ?? { userServer: wanted };
}

/** @param {string} file */
function realPath(file) {
  return fs.existsSync(file) ? fs.realpathSync.native(file) : file;
}

/** @param {string} dir */
function isWorkingFolder(dir) {
  return realPath(dir) === realPath(process.cwd());
}

/**
 * Reports whether a file is one that pi keeps a long result in. Only a model that
 * was given the name can know it.
 * @param {string} file
 */
function isSavedOutput(file) {
  if (path.dirname(file) !== path.resolve(os.tmpdir()) || !savedOutput.test(path.basename(file))) return false;
  const stat = fs.lstatSync(file, { throwIfNoEntry: false });
  return stat?.isFile() && stat.nlink === 1;
}

/**
 * Returns the file that one of pi's tools takes a name for.
 * @param {string} tool
 * @param {string} name
 * @param {string} cwd
 */
function target(tool, name, cwd) {
  if (name.startsWith("file://")) name = fileURLToPath(name);
  const candidates = (tool === "write" ? [name] : spellings(name)).map((spelling) => resolve(spelling, cwd));
  const file = candidates.find(isTaken) ?? candidates[0];
  return tool === "write" || tool === "edit" ? inspect(file) : { path: file };
}

/**
 * Returns the names that pi tries, in its order, until it finds a file.
 * @param {string} name
 */
function spellings(name) {
  return [name, name.replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ")].flatMap((plain) => {
    const forms = [plain, plain.normalize("NFD")];
    return [plain, plain.replace(/ (AM|PM)\./gi, "\u202f$1."), forms[1], ...forms.map((form) => form.replaceAll("'", "\u2019"))];
  });
}

/**
 * Reports whether pi stops at a name: it does at any, unless nothing is there.
 * @param {string} file
 */
function isTaken(file) {
  try {
    return Boolean(fs.lstatSync(file));
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code !== "ENOENT";
  }
}

/**
 * @param {string} name
 * @param {string} cwd
 */
function resolve(name, cwd) {
  const windows = process.platform === "win32";
  if ((windows ? /^~(?:$|[/\\])/ : /^~(?:$|\/)/).test(name)) name = os.homedir() + name.slice(1);
  else if (windows && !name.includes("\\")) name = name.replace(/^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i, "$1:/");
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

/** Returns pi's folder, and its version, which asking pi for would cost another process. */
function ownPackage() {
  for (const entry of [process.argv[1], process.execPath].filter((file) => fs.existsSync(file))) {
    for (let dir = fs.realpathSync(entry); dir !== path.dirname(dir); dir = path.dirname(dir)) {
      try {
        const manifest = JSON.parse(fs.readFileSync(path.join(dir, "package.json"), "utf8"));
        if (manifest.piConfig) return { dir, version: manifest.version };
      } catch {
        // Most folders have no manifest.
      }
    }
  }
}
