import assert from "node:assert/strict";
import fs from "node:fs";
import { readFile } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { Confinement, tightened } from "./project.mjs";

/** @param {import("./project.mjs").Restriction["merge"]} merge @param {unknown} users @param {unknown} value */
function merged(merge, users, value) {
  return tightened({ tools: { list: users } }, [{ key: ["tools", "list"], merge, value, dir: "", file: "" }]).tools.list;
}

test("a project cannot loosen a setting of the user's", () => {
  assert.deepEqual(merged("add", ["a"], ["b"]), ["a", "b"]);
  assert.deepEqual(merged("only", ["a", "b"], ["b", "c"]), ["b"]);
  assert.deepEqual(merged("only", undefined, ["b"]), ["b"]);
  assert.deepEqual(merged("only", ["a"], []), ["a"]);
  assert.deepEqual(merged("only", ["a"], ["b"]), ["agentrunner-nothing"]);
  assert.deepEqual([merged("least", 5, 9), merged("least", -1, 9)], [5, 9]);
  assert.deepEqual(merged("policy", ["a"], ["b"]), ["a"]);
});

test("the CLI's own objects are left alone", () => {
  const users = { agents: { overrides: {} } };
  tightened(users, [{ key: ["agents", "overrides", "__proto__", "enabled"], merge: "set", value: false, dir: "", file: "" }]);
  assert.deepEqual(users, { agents: { overrides: {} } });
  assert.ok(!("enabled" in {}));
});

test("a loader of instructions follows only the links and imports that stay in the project", async (t) => {
  const top = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "shim")));
  t.after(() => fs.rmSync(top, { recursive: true }));
  const at = (/** @type {string} */ name) => path.join(top, name);
  fs.mkdirSync(at("project"));
  for (const name of ["project-notes", "project/own"]) fs.writeFileSync(at(name), name);
  fs.symlinkSync(at("project-notes"), at("project/leaves"));
  fs.symlinkSync("own", at("project/stays"));

  const confinement = new Confinement(at("project"));
  const load = (/** @type {string} */ name) => confinement.load(() => readFile(at(name), "utf8"));
  await assert.rejects(load("project/leaves"), /leaves the project/);
  assert.equal(await load("project/stays"), "project/own");
  assert.equal(await load("project-notes"), "project-notes");
  assert.equal(await readFile(at("project/leaves"), "utf8"), "project-notes");
  assert.deepEqual(confinement.skipped, ["the link leaves"]);

  fs.writeFileSync(at("project/imports"), "@../project-notes @./own @/ me@../project-notes\r\n@../missing");
  assert.equal(await load("project/imports"), "../project-notes @./own @/ me@../project-notes\r\n@../missing");
});
