import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { Conversation, conversations, current, inSession, separateProperty, startup } from "./conversation.mjs";
import { separateProcessState, withOwnVariables } from "./process.mjs";

/** @param {string} id @param {string} [dir] */
function conversationOf(id, dir = "") {
  return new Conversation({ id, dir, root: dir, restrictions: [], servers: [], env: [`MARK=${id}=1`] });
}

test("conversations that take turns each keep their own value", async () => {
  const shared = { last: "" };
  separateProperty(shared, "last", () => "none");
  /** @param {string} id */
  const setAndRead = (id) =>
    conversationOf(id).run(async () => {
      shared.last = id;
      await setImmediate();
      return shared.last;
    });
  assert.deepEqual(await Promise.all(["a", "b"].map(setAndRead)), ["a", "b"]);
  assert.equal(shared.last, "none");
});

test("a request that names no open conversation belongs to none", () => {
  const open = Object.assign(conversationOf("open"), { sessionID: "s" });
  conversations.set("opening", conversationOf("opening")).set("open", open);
  assert.equal(inSession("s", current), open);
  for (const id of ["other", undefined]) assert.equal(inSession(id, current), startup);
});

test("a child process gets the folder and the variables of its conversation", async (t) => {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "shim")));
  t.after(() => fs.rmSync(dir, { recursive: true }));
  fs.mkdirSync(path.join(dir, "below"));
  startup.settings.dir = process.cwd();
  separateProcessState();
  process.cwd = () => "what a package has cached";
  await conversationOf("a", dir).run(async () => {
    process.env.TIDE = "high";
    const { stdout } = await promisify(execFile)("sh", ["-c", "pwd -P; echo $MARK $TIDE"]);
    assert.equal(stdout, `${dir}\na=1 high\n`);
    assert.equal(execFileSync("pwd", { cwd: "below", encoding: "utf8" }), `${dir}/below\n`);
    assert.equal(String(execFileSync("pwd", ["-P"])), `${dir}\n`);
    assert.deepEqual(withOwnVariables({ OWN: "x" }), { OWN: "x", MARK: "a=1" });
  });
  assert.equal(process.cwd(), startup.settings.dir);
  assert.deepEqual([process.env.TIDE, conversationOf("b").run(() => process.env.TIDE)], [undefined, undefined]);
});
