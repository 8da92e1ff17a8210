import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "pi-extension-")));
after(() => fs.rmSync(scratch, { recursive: true }));

/**
 * Lays out the extension as the host does, and returns its URL.
 * @param {object} config
 */
function install(config) {
  const dir = fs.mkdtempSync(path.join(scratch, "private-"));
  const defaults = { dir: process.cwd(), instructions: "", servers: {}, texts: {} };
  fs.writeFileSync(path.join(dir, "config.json"), JSON.stringify({ ...defaults, ...config }));
  fs.copyFileSync(new URL("extension.mjs", import.meta.url), path.join(dir, "extension.mjs"));
  return pathToFileURL(path.join(dir, "extension.mjs")).href;
}

/** Stands in for pi, and keeps what the extension tells it and the host. */
class FakePi {
  /** @type {[string, Function][]} */ handlers = [];
  /** @type {Record<string, any>} */ registered = {};
  /** @type {any[]} */ reports = [];
  /** @type {any[]} */ requests = [];
  /** @type {object[]} */ tools = [];
  /** @type {object[]} */ branch = [];
  /** @type {string | undefined} */ answer = "allow";
  active = ["read", "bash"];

  /** @type {(name: string, value: any) => void} */
  register = (name, value) => void (this.registered[name] = value);
  api = {
    on: (/** @type {string} */ name, /** @type {Function} */ handler) => this.handlers.push([name, handler]),
    registerCommand: this.register,
    registerMcpServer: this.register,
    registerProvider: this.register,
    appendEntry: (/** @type {string} */ customType, /** @type {object} */ data) => this.branch.push({ customType, data }),
    getAllTools: () => this.tools,
    getActiveTools: () => this.active,
    setActiveTools: (/** @type {string[]} */ names) => (this.active = names),
  };
  ctx = {
    cwd: scratch,
    modelRegistry: {
      getProvider: (/** @type {string} */ id) => id === "acme",
      runtime: { setRuntimeApiKey: (/** @type {string} */ id, /** @type {string} */ key) => this.register(`key of ${id}`, key) },
    },
    sessionManager: { getSessionId: () => "s1", getHeader: () => null, getBranch: () => this.branch },
    ui: {
      setStatus: (/** @type {string} */ _key, /** @type {string} */ text) => this.reports.push(JSON.parse(text)),
      input: async (/** @type {string} */ _title, /** @type {string} */ text) => {
        this.requests.push(JSON.parse(text));
        return this.answer;
      },
    },
  };

  /**
   * @param {string} name
   * @param {object} event
   */
  async emit(name, event) {
    let result;
    for (const [handled, handler] of this.handlers) if (handled === name) result = await handler(event, this.ctx);
    return result;
  }

  /**
   * Returns the request that the host gets for a call.
   * @param {string} toolName
   * @param {object} input
   */
  async requestFor(toolName, input) {
    await this.emit("tool_call", { toolCallId: "c", toolName, input });
    return this.requests.at(-1);
  }
}

async function load(config = {}) {
  const pi = new FakePi();
  (await import(install(config))).default(pi.api);
  return pi;
}

test("only the answer allow lets a call run", async () => {
  const pi = await load();
  const call = { toolCallId: "c", toolName: "read", input: { path: "a" } };
  assert.equal(await pi.emit("tool_call", call), undefined);
  pi.answer = "deny: not today";
  assert.deepEqual(await pi.emit("tool_call", call), { block: true, reason: "Permission denied: not today" });
  pi.answer = undefined;
  assert.deepEqual(await pi.emit("tool_call", call), { block: true, reason: "Permission denied" });
});

test("the host is asked about the file that pi will take, and the input stays", async () => {
  const pi = await load();
  for (const name of ["it\u2019s", "9\u202fAM.png", "a b"]) fs.writeFileSync(path.join(scratch, name), "old");
  for (const [tool, name, file] of [
    ["read", "~/x", path.join(os.homedir(), "x")],
    ["read", "new/../../x", path.resolve(scratch, "../x")],
    ["read", pathToFileURL(path.join(scratch, "a b")).href, "a b"],
    ["read", "9 AM.png", "9\u202fAM.png"],
    ["ls", "a\u00a0b", "a b"],
    ["edit", "it's", "it\u2019s"],
    ["write", "it's", "it's"],
    ["grep", "", "."],
  ]) {
    const request = await pi.requestFor(tool, Object.freeze({ path: name }));
    assert.equal(request.file.path, path.resolve(scratch, file), `${tool} ${name}`);
    assert.equal(request.file.text, tool === "edit" ? "old" : undefined);
  }
});

test("pi's saved output is readable, but no link with such a name", async (t) => {
  const pi = await load();
  const [saved, link] = ["bash", "mcp"].map((kind) => path.join(os.tmpdir(), `pi-${kind}-${String(process.pid).padStart(16, "0")}.log`));
  t.after(() => [saved, link].forEach((file) => fs.rmSync(file, { force: true })));
  fs.writeFileSync(saved, "");
  fs.symlinkSync(saved, link);
  for (const file of [saved, link]) await pi.requestFor("read", { path: file });
  assert.deepEqual(pi.reports, [{ type: "readable", readable: [saved] }]);
});

test("a server of the user's does not pass for the host's", async () => {
  const pi = await load({ servers: { app: { url: "http://127.0.0.1:1" }, shadowed: { command: "x" } } });
  pi.tools = [
    { name: "mcp__app__a", namespace: { description: pi.registered.app.description, aliases: ["app"] } },
    { name: "mcp__shadowed__b", namespace: { aliases: ["shadowed"] } },
  ];
  assert.equal((await pi.requestFor("mcp__app__a", {})).server, "app");
  assert.equal((await pi.requestFor("read_mcp_resource", { server: " app" })).server, "app");
  for (const name of ["mcp__shadowed__b", "read_mcp_resource"]) {
    const { server, userServer } = await pi.requestFor(name, { server: "shadowed" });
    assert.deepEqual([server, userServer], [undefined, "shadowed"]);
  }
  await pi.emit("agent_start", {});
  assert.deepEqual(pi.reports, [{ type: "missing", servers: ["shadowed"] }]);
});

test("searching is switched on only where reading is", async () => {
  for (const [active, want] of [[["read"], ["read", "grep"]], [["bash"], ["bash"]]]) {
    const pi = await load({ searchTools: ["grep"] });
    pi.active = active;
    await pi.emit("session_start", {});
    assert.deepEqual(pi.active, want);
  }
});

test("the host's variables give a provider its address and key", async () => {
  Object.assign(process.env, { ACME_URL: "http://127.0.0.1:1/", ACME_KEY: "k" });
  const pi = await load({ endpoints: [{ provider: "acme", address: "ACME_URL", key: "ACME_KEY", path: "/v1" }, { provider: "unknown", key: "ACME_KEY" }] });
  await pi.emit("session_start", {});
  assert.deepEqual(pi.registered.acme, { baseUrl: "http://127.0.0.1:1/v1" });
  assert.equal(pi.registered["key of acme"], "k");
  assert.equal(pi.registered["key of unknown"], undefined);
});

test("instructions follow the user's, and a withheld file is left out", async () => {
  const [linked, kept] = ["AGENTS.md", "CLAUDE.md"].map((name) => ({ path: path.join(scratch, name) }));
  const pi = await load({ instructions: "host", texts: { system: ["project"], withheld: [linked.path] } });
  const options = { appendSystemPrompt: "user", contextFiles: [linked, kept], skills: [{ filePath: "/s/one/SKILL.md" }, { filePath: "/home/two.md" }] };
  await pi.emit("before_agent_start", { systemPromptOptions: options });
  assert.equal(options.appendSystemPrompt, "user\n\nproject\n\nhost");
  assert.deepEqual(options.contextFiles, [kept]);
  assert.deepEqual(pi.reports, [{ type: "readable", readable: ["/s/one/SKILL.md", "/s/one", "/home/two.md"] }]);
});

test("the mark comes off a text that looks like a command, and off no other", async () => {
  const pi = await load();
  const message = (/** @type {string} */ text) => ({ message: { role: "user", content: [{ type: "text", text }] } });
  assert.deepEqual(await pi.emit("message_end", message("\u200b /x")), message(" /x"));
  assert.equal(await pi.emit("message_end", message("\u200bx")), undefined);
});

test("the history comes a message at a time, without pictures", async () => {
  const pi = await load();
  const text = { type: "text", text: "look" };
  pi.branch = [{}, { message: { role: "system" } }, { message: { role: "user", content: [text, { type: "image" }] } }];
  await pi.registered.agentrunner.handler("history", pi.ctx);
  assert.deepEqual(pi.reports, [{ type: "stored", message: { role: "user", content: [text] } }, { type: "reply" }]);
});

test("the prompts are the host's, in its words", async () => {
  const pi = await load();
  /** @type {(input: object, text: string) => Promise<void>} */
  const send = async (input, text) => {
    const message = { role: "user", content: [{ type: "text", text }], timestamp: pi.branch.length };
    await pi.emit("input", { text, source: "rpc", ...input });
    await pi.emit("message_start", { message });
    pi.branch.push({ id: text, message });
  };
  await send({}, "plain");
  assert.equal(pi.branch.length, 1);
  await send({ streamingBehavior: "steer" }, "steer");
  await send({ source: "extension" }, "reminder");
  await send({ text: "/greet" }, "expanded");
  await pi.registered.agentrunner.handler("prompts", pi.ctx);
  assert.deepEqual(pi.reports[0].result, [{ id: "plain", text: "plain" }, { id: "expanded", text: "/greet" }]);
});

test("a rewind that an extension cancels is an error", async () => {
  const pi = await load();
  await pi.registered.agentrunner.handler("forget a1", { ...pi.ctx, navigateTree: async () => ({ cancelled: true }) });
  assert.match(pi.reports[0].error, /refused to go back/);
});

test("pi exits in another folder than the host's", () => {
  const script = `(await import(${JSON.stringify(install({ dir: scratch }))})).default({})`;
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" });
  assert.deepEqual([status, stderr], [1, `pi was started in ${process.cwd()}, not in ${scratch}\n`]);
});

test("the preload keeps .pi/commands from being renamed, and nothing else", () => {
  for (const name of [".pi/commands", "other"]) fs.mkdirSync(path.join(scratch, name), { recursive: true });
  const script = `import { renameSync } from "fs"; import { resolve } from "path";
    renameSync(resolve("other"), "moved"); renameSync(resolve(".pi/commands"), ".pi/prompts");`;
  const preload = fileURLToPath(new URL("preload.cjs", import.meta.url));
  spawnSync(process.execPath, ["--require", preload, "--input-type=module", "-e", script], { cwd: scratch });
  assert.ok(fs.existsSync(path.join(scratch, "moved")));
  assert.deepEqual(fs.readdirSync(path.join(scratch, ".pi")), ["commands"]);
});
