// A side channel to the host, for code of ours that runs inside an agent. It
// shares the process's stdin and stdout with the agent's ACP server, using
// methods and ids that start with PREFIX.

import fs from "node:fs";

const PREFIX = "_agentrunner/";

/** @type {Map<string, (result: any) => void>} */
const waiting = new Map();
let lastID = 0;
// Some agents later divert process.stdout to their log.
const write = process.stdout.write.bind(process.stdout);

/** What the host may call. @type {Record<string, (params: any) => Promise<unknown>>} */
export const methods = {};

/** @returns {any} what the host has left beside this file */
export function readSettings() {
  return JSON.parse(fs.readFileSync(new URL("settings.json", import.meta.url), "utf8"));
}

/** @param {string} name @param {string | null} value */
export function restoreEnv(name, value) {
  if (value === null) delete process.env[name];
  else process.env[name] = value;
}

/** @param {object} message */
function send(message) {
  write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
}

/** @param {string} method @param {object} params */
export function notify(method, params) {
  send({ method: PREFIX + method, params });
}

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>} the host's result, which is empty after an error
 */
export function ask(method, params) {
  const id = PREFIX + ++lastID;
  send({ id, method: PREFIX + method, params });
  return new Promise((resolve) => waiting.set(id, resolve));
}

/** Handles a line from the host, if it is for us. @param {Buffer} line */
function take(line) {
  if (!line.includes(PREFIX)) return false;
  const { id, method, params, result } = JSON.parse(line.toString());
  if (method === undefined && waiting.has(id)) {
    waiting.get(id)?.(result ?? {});
    return waiting.delete(id);
  }
  if (!method?.startsWith(PREFIX)) return false;
  const name = method.slice(PREFIX.length);
  if (!Object.hasOwn(methods, name)) return false; // the ACP server refuses it
  methods[name](params).then(
    (result) => send({ id, result }),
    (error) => send({ id, error: { code: -32603, message: String(error) } }),
  );
  return true;
}

// A listener would start the stream before the ACP server has its own, and
// could not keep our lines from it.
export function filterStdin() {
  /** @type {NodeJS.EventEmitter} */
  const stdin = process.stdin;
  const emit = stdin.emit.bind(stdin);
  /** @type {Buffer[]} */
  let pieces = [];
  stdin.emit = (event, ...args) => {
    if (event !== "data") return emit(event, ...args);
    let rest = /** @type {Buffer} */ (args[0]);
    for (let end; (end = rest.indexOf("\n") + 1) > 0; rest = rest.subarray(end)) {
      const line = Buffer.concat([...pieces, rest.subarray(0, end)]);
      pieces = [];
      if (!take(line)) emit("data", line);
    }
    pieces.push(rest);
    return true;
  };
}
