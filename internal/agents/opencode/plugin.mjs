// The plugin that agentrunner loads into `opencode acp`. It makes every tool
// call wait for the host, and reports what OpenCode's ACP server leaves out:
// subagents, questions, retries, usage and the state of MCP servers.
//
// opencode_dialect.go is the other side.

import fs from "node:fs";
import path from "node:path";
import { ask, filterStdin, methods, notify, readSettings, restoreEnv } from "../../shim/channel.mjs";

const MAX_DIFFED_BYTES = 8 << 20;
/** How long a stopped turn's tool is held, so that the cancel arrives first. */
const CANCEL_WAIT_MS = 2000;

/**
 * @typedef {object} Settings
 * @property {string} instructions
 * @property {boolean} trustProject
 * @property {Record<string, string | null>} hostEnv what our own variables replaced
 *
 * @typedef {{path: string, before: string | null, after: string | null}} Change null is no file
 * @typedef {{filePath?: string, content?: string, oldString?: string, newString?: string, replaceAll?: boolean, patchText?: string}} EditInput
 * @typedef {{tool: string, sessionID: string, callID: string}} Call
 * @typedef {{providerID: string, modelID: string, variant?: string}} ModelChoice
 */

/** @type {Settings} */
const settings = readSettings();

/** @param {string} file @returns {string | null | undefined} null if missing, undefined if not fit for a diff */
function readText(file) {
  try {
    const stat = fs.statSync(file, { throwIfNoEntry: false });
    if (!stat) return null;
    return stat.isFile() && stat.size <= MAX_DIFFED_BYTES ? fs.readFileSync(file, "utf8") : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns every file that an edit may change, with the change that it intends.
 * @param {string} tool @param {EditInput} input @param {string} directory
 * @returns {Change[]}
 */
function intentions(tool, input, directory) {
  /** @param {string} name */
  const locate = (name) => (path.isAbsolute(name) ? name : path.resolve(directory, name));
  if (tool === "apply_patch") return patchIntentions(String(input.patchText), locate);
  if (tool !== "write" && tool !== "edit") return [];
  const file = locate(String(input.filePath));
  const before = readText(file) ?? null;
  if (tool === "write") return [{ path: file, before, after: String(input.content) }];
  const ending = before?.includes("\r\n") ? "\r\n" : "\n"; // an edit takes the file's
  const [old, next] = [input.oldString, input.newString].map((text) => String(text).replace(/\r?\n/g, ending));
  if (!old || !before?.includes(old)) return [{ path: file, before: old || null, after: next }];
  return [{ path: file, before, after: before[input.replaceAll ? "replaceAll" : "replace"](old, () => next) }];
}

/**
 * It takes more lines for a header than OpenCode does, never fewer.
 * @param {string} patch @param {(name: string) => string} locate
 */
function patchIntentions(patch, locate) {
  /** @type {Change[]} */
  const changes = [];
  /** @type {Change | undefined} */
  let change;
  for (const line of patch.split("\n")) {
    const header = /^\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$/s.exec(line);
    if (header) {
      const [, verb, name] = header;
      change = { path: locate(name.trim()), before: verb === "Add File" ? null : "", after: "" };
      if (verb === "Delete File") Object.assign(change, { before: readText(change.path) ?? "", after: null });
      changes.push(change);
    } else if (change) {
      if (change.before !== null && /^[ -]/.test(line)) change.before += line.slice(1) + "\n";
      if (change.after !== null && /^[ +]/.test(line)) change.after += line.slice(1) + "\n";
    }
  }
  return changes;
}

/** Finds the instructions that OpenCode skips along with a project's config. @param {string} directory @param {string} root */
function projectInstructions(directory, root) {
  const folders = [directory];
  for (let dir = directory; dir !== root && dir !== path.dirname(dir); ) folders.push((dir = path.dirname(dir)));
  const found = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"].map((name) => folders.map((dir) => path.join(dir, name)).filter(fs.existsSync));
  return found.find((files) => files.length > 0) ?? [];
}

/**
 * Edits run one at a time, so that what a file held before and after is the
 * work of one call. OpenCode's own diffs lack their indentation, or are missing.
 */
class Edits {
  /** @type {Map<string, {texts: Map<string, string | null | undefined>, release: () => void}>} */
  #calls = new Map();
  #last = Promise.resolve();

  /** @param {string} id @param {string[]} files */
  async begin(id, files) {
    const [earlier, texts] = [this.#last, new Map()];
    const own = new Promise((resolve) => this.#calls.set(id, { texts, release: () => resolve(undefined) }));
    this.#last = earlier.then(() => own);
    await earlier;
    if (!this.#calls.has(id)) throw new Error("The turn was stopped.");
    for (const file of files) texts.set(file, readText(file));
  }

  /** @param {string} id @returns {Change[]} */
  end(id) {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.release();
    return [...(call?.texts ?? [])].flatMap(([file, before]) => {
      const after = readText(file);
      return before === undefined || after === undefined ? [] : [{ path: file, before, after }];
    });
  }

  endAll() {
    for (const id of this.#calls.keys()) this.end(id);
  }
}

/** Turns OpenCode's events into notifications. */
class Reporter {
  /** The call that started each subagent, by its session. @type {Map<string, string>} */
  parents = new Map();
  /** The type of each subagent's text and reasoning parts. @type {Map<string, string>} */
  #partTypes = new Map();
  /** The messages that summarize a conversation. @type {Set<string>} */
  #summaries = new Set();
  /** The message that each session is writing. @type {Map<string, {id: string, failed?: boolean}>} */
  #writing = new Map();

  /** @param {{id: string, role: string, summary?: unknown}} info */
  message(info) {
    if (info.role !== "assistant" || info.summary !== true || this.#summaries.has(info.id)) return;
    this.#summaries.add(info.id);
    notify("aside", { id: info.id });
  }

  /** @param {any} part */
  part(part) {
    const parent = this.parents.get(part.sessionID);
    if (part.type === "step-finish") {
      this.#writing.delete(part.sessionID);
      notify("step", { parent, reason: part.reason, tokens: part.tokens, cost: part.cost });
    } else if (part.type === "tool") {
      const { status, input, output, error, metadata } = part.state;
      if (part.tool === "task" && metadata?.sessionId) this.parents.set(metadata.sessionId, part.callID);
      if (parent && status !== "pending") {
        notify("tool", { parent, id: part.callID, name: part.tool, status, input, output: output ?? error ?? metadata?.output, exit: metadata?.exit });
      }
    } else if (this.#summaries.has(part.messageID)) {
      notify("aside", { id: part.id });
    } else if (parent) {
      this.#partTypes.set(part.id, part.type);
    } else if (part.type === "text" && part.time) {
      this.#writing.set(part.sessionID, { id: part.messageID });
    }
  }

  /** @param {{sessionID: string, partID: string, delta: string}} event */
  delta({ sessionID, partID, delta }) {
    const type = this.#partTypes.get(partID);
    if (type) notify(type, { parent: this.parents.get(sessionID), id: partID, text: delta });
  }

  /** @param {string} sessionID @param {{type: string, attempt?: number, message?: string}} status */
  status(sessionID, { type, attempt, message }) {
    const writing = this.#writing.get(sessionID);
    if (type === "retry") {
      notify("retry", { text: `attempt ${attempt} failed: ${message}` });
      if (writing) writing.failed = true;
      return;
    }
    // By the next attempt, the ACP server has passed on all of the failed one.
    if (type === "busy" && writing?.failed) notify("retract", { id: writing.id });
    if (type === "idle" || writing?.failed) this.#writing.delete(sessionID);
    if (type === "idle" && !this.parents.has(sessionID)) {
      this.#partTypes.clear();
      this.#summaries.clear();
    }
  }
}

filterStdin();

/** @param {{directory: string, worktree: string, serverUrl: URL}} project */
export default async function agentrunner(project) {
  const authorization = "Basic " + btoa(`${process.env.OPENCODE_SERVER_USERNAME}:${process.env.OPENCODE_SERVER_PASSWORD}`);
  const edits = new Edits();
  const reporter = new Reporter();
  /** What the running turn's prompt was sent with. @type {{agent?: string, model?: ModelChoice}} */
  let prompted = {};
  /** @type {string | undefined} */
  let configuredModel;

  /** @param {string} method @param {string} route @param {object} [body] @returns {Promise<any>} */
  async function api(method, route, body) {
    const url = new URL(route, project.serverUrl);
    url.searchParams.set("directory", project.directory);
    const response = await fetch(url, { method, headers: { authorization, "content-type": "application/json" }, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${route}: ${response.status} ${await response.text()}`);
    return response.json();
  }

  // OpenCode sets up each folder more than once, and any of those will do here.
  methods.opened ??= async ({ resumed }) => {
    for (const [name, value] of Object.entries(settings.hostEnv)) if (name.startsWith("npm_")) restoreEnv(name, value);
    const [servers, session] = await Promise.all([api("GET", "/mcp"), resumed && api("GET", `/session/${resumed}`)]);
    return { servers, directory: session?.directory, configuredModel };
  };
  methods.efforts ??= async ({ discard }) => {
    if (discard) await api("DELETE", `/session/${discard}`);
    /** @type {{providers: {id: string, models: Record<string, {variants?: object}>}[]}} */
    const { providers } = await api("GET", "/config/providers");
    return Object.fromEntries(providers.flatMap((p) => Object.entries(p.models).map(([id, m]) => [`${p.id}/${id}`, Object.keys(m.variants ?? {})])));
  };

  /** @param {string} type @param {any} event */
  async function observe(type, event) {
    switch (type) {
      case "message.part.delta":
        return reporter.delta(event);
      case "message.updated":
        return reporter.message(event.info);
      case "message.part.updated":
        if (event.part.state?.status === "error") edits.end(event.part.callID);
        return reporter.part(event.part);
      case "session.status":
        if (event.status.type === "idle" && !reporter.parents.has(event.sessionID)) edits.endAll();
        return reporter.status(event.sessionID, event.status);
      case "session.compacted":
        return notify("compacted", {});
      case "permission.asked": {
        if (!reporter.parents.has(event.sessionID)) return; // the ACP server asks
        const { allow } = await ask("confirm", { id: event.tool?.callID, name: event.permission });
        return api("POST", `/permission/${event.id}/reply`, { reply: allow ? "once" : "reject" });
      }
      case "question.asked": {
        const { answers } = await ask("question", { id: event.tool?.callID, questions: event.questions });
        return api("POST", `/question/${event.id}/${answers ? "reply" : "reject"}`, answers && { answers });
      }
    }
  }

  return {
    /** @param {{model?: string, instructions?: string[], experimental?: object, formatter?: unknown, lsp?: unknown}} config */
    async config(config) {
      configuredModel = config.model;
      config.experimental = { ...config.experimental, continue_loop_on_deny: true };
      if (settings.trustProject) return;
      config.instructions = [...projectInstructions(project.directory, project.worktree), ...(config.instructions ?? [])];
      config.formatter = config.lsp = false; // they run the project's own tools
    },

    /** @param {{event: {type: string, properties: unknown}}} input */
    event({ event }) {
      // A reply fails if the turn has ended meanwhile.
      observe(event.type, event.properties).catch(() => {});
    },

    /** @param {{sessionID: string}} input @param {{message: {agent: string, model: ModelChoice}, parts: {text?: string}[]}} output */
    async "chat.message"({ sessionID }, { message, parts }) {
      if (!reporter.parents.has(sessionID)) prompted = { agent: message.agent, model: message.model };
      // The ACP server has had its look, so a leading "/" needs no more guard.
      for (const part of parts) part.text &&= part.text.replace(/^\u200b(?=\s*\/)/, "");
    },

    /** @param {{sessionID?: string}} input @param {{system: string[]}} output */
    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      if (settings.instructions && !reporter.parents.has(sessionID)) system[0] += "\n\n" + settings.instructions;
    },

    /** @param {unknown} _input @param {{env: Record<string, string | undefined>}} output */
    async "shell.env"(_input, { env }) {
      for (const [name, value] of Object.entries(settings.hostEnv)) env[name] = value ?? undefined;
    },

    /** @param {Call} call @param {{args: EditInput}} output */
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const changes = intentions(tool, args, project.directory);
      const parent = reporter.parents.get(sessionID);
      const { allow, stopped, reason } = await ask("permit", { parent, id: callID, name: tool, input: args, changes });
      if (stopped) await new Promise((resolve) => setTimeout(resolve, CANCEL_WAIT_MS));
      if (!allow) throw new Error(`This call was denied: ${reason}`);
      if (changes.length > 0) await edits.begin(callID, changes.map((change) => change.path));
    },

    /** @param {Call} call */
    async "tool.execute.after"({ sessionID, callID }) {
      const parent = reporter.parents.get(sessionID);
      const { steers = [] } = await ask("ran", { parent, id: callID, changes: edits.end(callID) });
      for (const { id, text } of steers) {
        const message = { ...prompted, variant: prompted.model?.variant, noReply: true, parts: [{ type: "text", text }] };
        // One that is not confirmed is sent again as a prompt.
        await api("POST", `/session/${sessionID}/message`, message).then(() => notify("steered", { id }), () => {});
      }
    },
  };
}
