import assert from "node:assert/strict";
import { test } from "node:test";
import { watchChats, watchRefusals } from "./chats.mjs";
import { host } from "./core.mjs";

/** @param {string} text */
const chunk = (text) => ({ type: "chunk", value: { candidates: [{ content: { parts: [{ text }] } }] } });

/**
 * Returns what the host is told while a chat plays a stream.
 * @param {import("node:test").TestContext} t @param {boolean} isMain @param {() => AsyncIterable<object>} stream
 * @returns {Promise<any[][]>}
 */
async function told(t, isMain, stream) {
  const notify = t.mock.method(host, "notify", () => {});
  class Chat {
    /** @param {unknown[]} _ */
    sendMessageStream = async (..._) => stream();
  }
  const chat = new Chat();
  watchChats({ prototype: chat }, () => isMain);
  for await (const event of await chat.sendMessageStream("model", "message", "prompt")) assert.ok(event);
  return notify.mock.calls.map((call) => [...call.arguments]);
}

test("a retry takes back the text before it", async (t) => {
  const [half, retry, whole] = await told(t, true, async function* () {
    yield* [chunk("Half"), { type: "retry" }, chunk("Whole")];
  });
  assert.deepEqual([retry[0], retry[1].id], ["retry", half[1].id]);
  assert.notEqual(whole[1].id, half[1].id);
});

test("the CLI's own errands are not reported", async (t) => {
  const messages = await told(t, false, async function* () {
    yield chunk("A title");
  });
  assert.deepEqual(messages, []);
});

test("a refusal is reported with its body, unless an errand met it", async (t) => {
  const generator = {
    /** @param {unknown[]} _ */
    generateContentStream: (..._) => Promise.reject({ status: 429, error: { code: "insufficient_quota" } }),
  };
  const config = { getContentGenerator: () => generator };
  watchRefusals({ prototype: config }, () => true);
  const messages = await told(t, true, async function* () {
    for (const id of ["errand", "prompt"]) await assert.rejects(config.getContentGenerator().generateContentStream({}, id));
    yield chunk("Text");
  });
  assert.deepEqual(
    messages.filter(([method]) => method === "refused"),
    [["refused", { parent: undefined, status: 429, reason: '{"code":"insufficient_quota"}', final: true }]],
  );
});

test("an attempt that is made again counts, once", async (t) => {
  const used = (/** @type {number} */ usageMetadata) => ({ type: "chunk", value: { modelVersion: "m", usageMetadata } });
  const messages = await told(t, true, async function* () {
    yield* [used(1), { type: "retry" }, { type: "retry" }, used(2)];
  });
  assert.deepEqual(
    messages.filter(([method]) => method === "called").map(([, { model, usage }]) => [model, usage]),
    [["m", 1], ["m", 2]],
  );
});
