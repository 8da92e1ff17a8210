// Loaded into pi-acp, where it stands between pi-acp and the pi that it starts.
//
// pi-acp gives pi no flags, hides pi's stderr and its death, and drops or
// garbles most of what pi reports. So this starts pi with the host's flags,
// ends when pi does, and relays pi's events to the host as they are.
"use strict";
const childProcess = require("node:child_process");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const { createRequire, syncBuiltinESMExports } = require("node:module");
const { constants } = require("node:os");
const path = require("node:path");
const { PassThrough } = require("node:stream");

/**
 * @typedef {object} Config
 * @property {string} placeholder the command that pi-acp has been told is pi
 * @property {string} command the real one
 * @property {string[]} flags
 * @property {Record<string, string>} env the user's values of what the host has changed; empty is unset
 * @property {string[]} unlisted folders that pi-acp must not look into
 *
 * @typedef {object} Line one of pi's lines
 * @property {string} type
 * @property {string} [id]
 * @property {string} [command]
 * @property {boolean} [success]
 * @property {{disposition?: string, isStreaming?: boolean, messages?: unknown[]}} [data]
 * @property {{type: string}} [assistantMessageEvent]
 * @property {{role?: string}} [message]
 * @property {string} [method]
 * @property {string} [title]
 */

/** @type {Config} */
const config = JSON.parse(fs.readFileSync(path.join(__dirname, "../../shim/settings.json"), "utf8"));
const { spawn, spawnSync } = childProcess;
/** What takes the response to each, by id. @type {Map<string, (response: Line) => void>} */
const hostCommands = new Map();

Object.assign(childProcess, {
  /** @type {(command: string, args: string[], options: childProcess.SpawnOptionsWithoutStdio) => unknown} */
  spawn: (command, args, options) => (command === config.placeholder ? startPi(args, options) : spawn(command, args, options)),
  // These only fill a banner. They block the start for over a second, and npm
  // would obey the .npmrc of a project that is not trusted.
  /** @type {(command: string, args: string[], options: childProcess.SpawnSyncOptions) => unknown} */
  spawnSync: (command, args, options) => (command === "pi" && args[0] === "--version" ? {} : spawnSync(command, args, options)),
});

// Templates and skills are left to pi. pi-acp would load a project's whatever the
// trust, follow their links, and hide from pi which command a prompt was.
const { readdirSync } = fs;
Object.assign(fs, {
  /** @type {(dir: string, options: {withFileTypes: true}) => unknown} */
  readdirSync: (dir, options) => (config.unlisted.includes(dir) ? [] : readdirSync(dir, options)),
});
syncBuiltinESMExports();

/**
 * @param {string[]} args
 * @param {childProcess.SpawnOptionsWithoutStdio} options
 */
function startPi(args, options) {
  const env = { ...options.env };
  for (const [name, value] of Object.entries(config.env)) {
    if (value) env[name] = value;
    else delete env[name];
  }
  /** @type {typeof spawn} On Windows pi is a .cmd file, which pi-acp too leaves to cross-spawn. */
  const start = process.platform === "win32" ? createRequire(fs.realpathSync(process.argv[1]))("cross-spawn") : spawn;
  const pi = start(config.command, [...args, ...config.flags], { ...options, env, stdio: ["pipe", "pipe", "inherit"], windowsHide: true });
  pi.stdin.on("error", () => {}); // the exit says more
  pi.on("exit", (code, signal) => {
    if (!pi.killed) process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]);
  });

  const filtered = new PassThrough();
  /** @param {object} line */
  const toPi = (line) => pi.stdin.write(JSON.stringify(line) + "\n");
  void serveHost(toPi);
  const route = router(
    toPi,
    // pi-acp reads with readline, to which these two characters end a line.
    (line) => filtered.write(JSON.stringify(line).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029") + "\n"),
  );
  let rest = "";
  pi.stdout.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines.map(parse)) if (line) route(line);
  });
  return Object.assign(pi, { stdout: filtered, stderr: new PassThrough() });
}

/**
 * Lets the host send commands of its own to the pi that was started last.
 * @param {(line: object) => void} toPi
 */
async function serveHost(toPi) {
  const { methods, filterStdin } = await import("../../shim/channel.mjs");
  if (!methods.command) filterStdin();
  methods.command = (command) =>
    new Promise((resolve) => {
      const id = randomUUID();
      hostCommands.set(id, resolve);
      toPi({ ...command, id });
    });
}

/**
 * @param {string} text
 * @returns {Line | undefined}
 */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined; // an extension has printed something
  }
}

/**
 * Returns the function that sends each of pi's lines its way.
 * @param {(line: object) => void} toPi
 * @param {(line: object) => void} toAdapter
 */
function router(toPi, toAdapter) {
  const probe = "agentrunner-probe";
  let running = false;
  let adapterWaits = false; // for the end of a run that it has asked for
  let lastSign = -Infinity;

  /**
   * In a run a line goes through pi-acp, to keep its place among the deltas.
   * At other times pi-acp may not be listening, or may let a reply overtake it.
   * @param {object} line
   */
  function toHost(line) {
    if (running) toAdapter({ type: "extension_ui_request", id: "relay", method: "notify", notifyType: "relay", message: JSON.stringify(line) });
    else process.stdout.write(JSON.stringify({ jsonrpc: "2.0", method: "_pi/line", params: line }) + "\n");
  }

  /**
   * Passes on, once a second, that the model is still writing.
   * @param {string} type
   */
  function showLife(type) {
    if (performance.now() - lastSign < 1000) return;
    lastSign = performance.now();
    toHost({ type: "message_update", assistantMessageEvent: { type } });
  }

  /** pi-acp would take the end of a run that an extension has started for that of its next prompt. */
  function settle() {
    if (adapterWaits) toAdapter({ type: "agent_settled" });
    adapterWaits = false;
  }

  /** @param {Line} line */
  function respond(line) {
    const { id = "", command, data } = line;
    hostCommands.get(id)?.(line);
    if (hostCommands.delete(id)) return;
    if (command === "prompt") adapterWaits = Boolean(line.success);
    if (command === "get_available_models" || (command === "prompt" && !line.success)) toHost(line);
    if (command === "get_messages") {
      for (const message of data?.messages?.splice(0) ?? []) toHost({ type: "stored_message", message });
    }
    // pi-acp waits for the end of a run also when an extension took the prompt and started none.
    if (data?.disposition === "handled") toPi({ type: "get_state", id: probe });
    if (id === probe && !data?.isStreaming) settle();
    toAdapter(line);
  }

  /** @param {Line} line */
  return (line) => {
    switch (line.type) {
      case "response":
        return respond(line);
      case "agent_start":
        running = true;
        return toHost(line);
      case "agent_settled":
        toHost(line);
        running = false;
        return settle();
      case "message_update":
        if (line.assistantMessageEvent?.type === "thinking_end") return toHost(line);
        if (line.assistantMessageEvent?.type === "toolcall_delta") return showLife(line.assistantMessageEvent.type);
        if (/^(?:text|thinking)_delta$/.test(line.assistantMessageEvent?.type ?? "")) toAdapter(line);
        return;
      case "message_start":
      case "message_end":
        if (line.message?.role !== "system") toHost(line);
        return;
      case "turn_end":
      case "agent_end":
        return; // these repeat earlier lines
      case "extension_ui_request":
        toHost(line);
        // A choice is the one dialog whose text pi-acp passes back.
        if (line.method === "input" && line.title === "agentrunner.permit") toAdapter({ ...line, method: "select", placeholder: undefined, options: ["allow", "deny"] });
        else if (running && (line.method === "confirm" || line.method === "select")) toAdapter(line);
        else toPi({ type: "extension_ui_response", id: line.id, cancelled: true });
        return;
      default:
        return toHost(line);
    }
  };
}
