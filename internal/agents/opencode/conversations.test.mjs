import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { Conversations } from "./conversations.mjs";

const SETTINGS = { instructions: "", project: null };
const FOLDER = fs.realpathSync(os.tmpdir());
const OTHER = path.dirname(FOLDER);

/** Returns those of a shared process, and the folders that have been unloaded. @param {Record<string, string | null>} hostEnv */
function shared(hostEnv = {}) {
  /** @type {string[]} */
  const unloaded = [];
  return { unloaded, conversations: new Conversations(hostEnv, undefined, async (folder) => void unloaded.push(folder)) };
}

test("a folder that was loaded for nobody is unloaded before a conversation gets it", async () => {
  const { conversations, unloaded } = shared();
  conversations.noteLoaded(FOLDER);
  assert.deepEqual(await conversations.enter(FOLDER, SETTINGS), { folder: FOLDER, earlier: 0 });
  assert.deepEqual(unloaded, [FOLDER]);
});

test("leaving unloads the folder and those of nobody, and no neighbour's", async () => {
  const { conversations, unloaded } = shared();
  for (const folder of [FOLDER, OTHER]) await conversations.enter(folder, SETTINGS);
  for (const folder of [FOLDER, OTHER, "stray"]) conversations.noteLoaded(folder);
  const leaving = conversations.find(FOLDER);
  assert.ok(leaving);
  conversations.open(leaving, "s");
  await conversations.leave(FOLDER);
  assert.deepEqual(unloaded, [FOLDER, "stray"]);
  assert.deepEqual(await leaving.ask("permit", {}), {});
  assert.equal((await conversations.enter(FOLDER, SETTINGS)).earlier, 1);
});

test("a folder that could not be unloaded takes no further conversation", async () => {
  const conversations = new Conversations({}, undefined, () => Promise.reject(new Error("stuck")));
  await conversations.enter(FOLDER, SETTINGS);
  conversations.noteLoaded(FOLDER);
  await assert.rejects(conversations.leave(FOLDER), /stuck/);
  await assert.rejects(conversations.enter(FOLDER, SETTINGS), /stuck/);
});

test("npm retries as the host has it, except while a folder is being loaded", async (t) => {
  process.env.npm_config_fetch_retries = "0";
  t.after(() => delete process.env.npm_config_fetch_retries);
  const { conversations } = shared({ npm_config_fetch_retries: "5" });
  for (const folder of [FOLDER, OTHER]) {
    await conversations.enter(folder, SETTINGS);
    assert.equal(process.env.npm_config_fetch_retries, "0");
    conversations.open(conversations.find(folder) ?? assert.fail(), "s");
    assert.equal(process.env.npm_config_fetch_retries, "5");
  }
});
