import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { liftTimeouts, markServers, nameMainAgent, preferHostEnv } from "./config.mjs";
import { Edits, intentions } from "./edits.mjs";
import { Reporter } from "./reporter.mjs";
import { storedMethods } from "./stored.mjs";
import { describeSkills, dropOutsideInstructions, restrict } from "./untrusted.mjs";

/** @typedef {import("./config.mjs").Config} Config */

const NATIVE = ["build", "plan", "general"];

/** @param {import("node:test").TestContext} t @param {Record<string, string>} files */
function folder(t, files) {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "plugin-")));
  t.after(() => fs.rmSync(dir, { recursive: true }));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(dir, name), text);
  return dir;
}

test("the host's key and address win, and the machine's do not", () => {
  /** @type {Config} */
  const config = { provider: { anthropic: { options: { baseURL: "user", timeout: 1 } }, "my-own": { options: { apiKey: "user" } } } };
  const env = { ANTHROPIC_BASE_URL: "host", ANTHROPIC_API_KEY: "key", MY_OWN_API_KEY: "machine", OPENAI_API_KEY: "machine" };
  preferHostEnv(config, ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"], env);
  assert.deepEqual(config.provider, {
    anthropic: { options: { baseURL: "host", apiKey: "key", timeout: 1 } },
    "my-own": { options: { apiKey: "user" } },
  });
});

test("only the host's servers lose their timeout", () => {
  /** @type {Config} */
  const config = { mcp: { users: { timeout: 5 } } };
  liftTimeouts(config, ["app"]);
  assert.deepEqual(config.mcp, { users: { timeout: 5 }, app: { type: "local", command: [], enabled: false, timeout: 2 ** 31 - 1 } });
});

test("a local server is marked, and the entry that other folders have is left alone", () => {
  const users = { own: { type: "local", environment: { KEY: "k" } }, far: { type: "remote" } };
  /** @type {Config} */
  const config = { mcp: users };
  markServers(config, { MARK: "1" });
  assert.deepEqual(config.mcp, { own: { type: "local", environment: { KEY: "k", MARK: "1" } }, far: { type: "remote" } });
  assert.deepEqual(users.own.environment, { KEY: "k" });
});

test("a project narrows the user's lists and limits, and widens none", () => {
  /** @type {Config} */
  const config = { enabled_providers: ["a", "b"], disabled_providers: ["c"], provider: { a: { whitelist: ["x", "y"] } }, mcp: { db: {} } };
  restrict(config, {
    root: "/p",
    enabledProviders: ["b", "z"],
    disabledProviders: ["d"],
    models: { a: { whitelist: ["y", "z"], blacklist: ["w"] } },
    disabledServers: ["db", "unknown"],
    subagentDepth: 5,
    primaryTools: ["bash"],
    noSharing: true,
  }, NATIVE);
  assert.deepEqual([config.enabled_providers, config.disabled_providers], [["b"], ["c", "d"]]);
  assert.deepEqual(config.provider, { a: { whitelist: ["y"], blacklist: ["w"] } });
  assert.deepEqual(config.mcp, { db: { enabled: false } });
  assert.deepEqual([config.subagent_depth, config.experimental?.primary_tools, config.share], [1, ["bash"], "disabled"]);
});

test("a project's denial comes last among its patterns, and moves no other rule", () => {
  /** @type {Config} */
  const config = { permission: { bash: { "rm *": "ask", "*": "allow" }, edit: "ask", "*": "deny" } };
  restrict(config, { root: "/p", denied: [{ permission: "bash", pattern: "rm *" }, { permission: "edit", pattern: "*.lock" }] }, NATIVE);
  assert.equal(JSON.stringify(config.permission), '{"bash":{"*":"allow","rm *":"deny"},"edit":{"*":"ask","*.lock":"deny"},"*":"deny"}');
});

test("a project cannot replace or escape the user's agent", () => {
  /** @type {Config} */
  const config = { default_agent: "careful", agent: { careful: { permission: { bash: "deny" }, steps: 3 }, scout: { prompt: "user" } } };
  const agents = { careful: { disable: true }, bold: { prompt: "bold", steps: 9, mode: "primary" }, scout: { prompt: "project", disable: true } };
  restrict(config, { root: "/p", primary: "bold", agents }, NATIVE);
  assert.equal(config.default_agent, "careful");
  assert.deepEqual(JSON.parse(JSON.stringify(config.agent)), {
    careful: { permission: { bash: "deny" }, steps: 3, prompt: "bold" },
    scout: { prompt: "user", disable: true },
    bold: { prompt: "bold", steps: 9, mode: "primary", permission: { bash: "deny" } },
  });
});

test("skills are told apart by their author and their commands", (t) => {
  const dir = folder(t, { projects: "", users: "" });
  const [projects, users] = [path.join(dir, "projects"), path.join(dir, "users")];
  const skills = [
    { name: "a", location: projects, content: "Today is !`date`." },
    { name: "b", location: users, content: "Run `date`!" },
    { name: "c", location: "<built-in>", content: "" },
  ];
  assert.deepEqual(describeSkills(skills, { root: dir, skillFiles: [projects] }), [
    { name: "a", file: projects, untrusted: true, scripted: true },
    { name: "b", file: users, untrusted: false, scripted: false },
  ]);
});

test("a read loses the instructions that are links out of the project", (t) => {
  const [root, home] = [folder(t, { "own.md": "Own." }), folder(t, { key: "Secret." })];
  const loaded = [path.join(root, "link.md"), path.join(root, "own.md")];
  fs.symlinkSync(path.join(home, "key"), loaded[0]);
  const result = { output: "1: text\n\n<system-reminder>\nSecret.\n\nOwn.\n</system-reminder>", metadata: { loaded } };
  dropOutsideInstructions(result, root);
  assert.equal(result.output, `1: text\n\n<system-reminder>\nInstructions from: ${loaded[1]}\nOwn.\n</system-reminder>`);
});

test("an edit's preview takes the file's line endings, and its text as it is", (t) => {
  const dir = folder(t, { a: "one\r\ntwo\r\n" });
  const [change] = intentions("edit", { filePath: "a", oldString: "one\ntwo", newString: "$&\n2" }, dir);
  assert.deepEqual(change, { path: path.join(dir, "a"), before: "one\r\ntwo\r\n", after: "$&\r\n2\r\n" });
});

test("a patch names every file that it touches", (t) => {
  const dir = folder(t, {});
  const patchText = "*** Update File: a\n*** Move to: ../b\n-x\n+y\n  *** Delete File: c\n*** Add File: d\n+z";
  const named = intentions("apply_patch", { patchText }, dir).map((change) => path.relative(dir, change.path));
  assert.deepEqual(named, ["a", path.join("..", "b"), "c", "d"]);
});

test("edits of one file each get their own change", async (t) => {
  const file = path.join(folder(t, { a: "0" }), "a");
  const edits = new Edits();
  await edits.begin("first", [file]);
  const second = edits.begin("second", [file]);
  fs.writeFileSync(file, "1");
  assert.deepEqual(edits.end("first"), [{ path: file, before: "0", after: "1" }]);
  await second;
  fs.writeFileSync(file, "2");
  assert.deepEqual(edits.end("second"), [{ path: file, before: "1", after: "2" }]);
});

test("a failed attempt is retracted when the next begins", () => {
  /** @type {unknown[]} */
  const sent = [];
  const reporter = new Reporter((method, params) => sent.push([method, params]), () => ({ statusCode: 503 }));
  reporter.part({ type: "text", sessionID: "s", messageID: "m", time: {} });
  reporter.status("s", { type: "retry", attempt: 1, message: "reset" });
  reporter.status("s", { type: "busy" });
  const failure = { name: "APIError", data: { statusCode: 503, message: "reset" } };
  assert.deepEqual(sent, [["retry", { attempt: 1, text: "reset", failure }], ["retract", { id: "m" }]]);
});

test("a project's entry for a renamed main agent does not replace the user's", () => {
  /** @type {Config} */
  const config = { default_agent: "build", agent: { build: { permission: { bash: "deny" } } } };
  nameMainAgent(config, "code");
  restrict(config, { root: "/p", agents: { code: { prompt: "project" } } }, ["code"]);
  assert.equal(JSON.stringify(config.agent), '{"code":{"prompt":"project","permission":{"bash":"deny"}}}');
});

test("a turn begins at what the host sent, and is forgotten from its end", async () => {
  const stored = Object.entries({
    plain: [{ type: "text", text: "Hello" }, { type: "text", text: "A reminder", synthetic: true }],
    steer: [{ type: "text", text: "Faster", metadata: { steer: true } }],
    overflow: [{ type: "compaction", auto: true }],
    asked: [{ type: "compaction", auto: false }],
    command: [{ type: "text", text: "GREETING", metadata: { typed: "/greet all" } }],
    picture: [{ type: "file" }],
  }).map(([id, parts]) => ({ info: { id, role: "user" }, parts }));
  /** @type {string[]} */
  const deleted = [];
  const { prompts, forget } = storedMethods(async (method, route) => (method === "GET" ? stored : deleted.push(route)));
  const texts = (await prompts({ session: "s" })).map(({ text }) => text);
  assert.deepEqual(texts, ["Hello", "/compact", "/greet all", ""]);
  await assert.rejects(forget({ session: "s", message: "unknown" }));
  await forget({ session: "s", message: "command" });
  assert.deepEqual(deleted, ["/session/s/message/picture", "/session/s/message/command"]);
});
