import assert from "node:assert/strict";
import { test } from "node:test";
import { UnbilledUsage } from "./usage.mjs";

/** @param {boolean} isShared */
function watching(isShared) {
  const unbilled = new UnbilledUsage(() => isShared);
  unbilled.watchStreams();
  return unbilled;
}

/**
 * Starts the streams of one model call as the AI SDK has them: the provider's, one that
 * parses the tool calls and holds the usage back, and one more.
 */
function modelCall() {
  const provider = new TransformStream({ transform: (chunk, controller) => controller.enqueue(chunk) });
  const parser = new TransformStream({
    transform(chunk, controller) {
      if (chunk.type === "tool-call") controller.enqueue({ ...chunk, input: JSON.parse(chunk.input) });
      else controller.enqueue(chunk.type === "finish" ? { type: "held" } : chunk);
    },
  });
  const last = new TransformStream({ transform: (chunk, controller) => controller.enqueue(chunk) });
  const [writer, reader] = [provider.writable.getWriter(), provider.readable.pipeThrough(parser).pipeThrough(last).getReader()];
  /** Returns what comes out for a chunk. @param {object} chunk */
  const send = async (chunk) => (await Promise.all([reader.read(), writer.write(chunk)]))[0].value;
  return {
    send,
    /** Returns the input that the tool gets. All calls are alike. */
    callTool: async () => (await send({ type: "tool-call", toolCallId: "call_0", input: '{"command":"ls"}' })).input,
    /** @param {object} inputTokens @param {object} [outputTokens] */
    finish: (inputTokens, outputTokens = {}) => send({ type: "finish", usage: { inputTokens, outputTokens } }),
  };
}

test("a tool call learns its model call's usage, whichever comes first", async () => {
  const [unbilled, call] = [watching(false), modelCall()];
  /** @type {unknown[]} */
  const reports = [];
  const prices = { input: 9, output: 9, tiers: [{ tier: { size: 50 }, input: 1e6, output: 2e6, cache: { read: 5e5, write: 0 } }] };
  const [early, late] = [await call.callTool(), await call.callTool()];
  unbilled.whenKnown(early, prices, (usage) => reports.push(usage));
  await call.finish({ total: 100, cacheRead: 40 }, { total: 20, reasoning: 5 });
  unbilled.whenKnown(late, prices, (usage) => reports.push(usage));

  const want = { tokens: { input: 60, output: 15, reasoning: 5, cache: { read: 40, write: 0 } }, cost: 120 };
  assert.deepEqual(reports, [want, want]);
});

test("neighbours whose tool calls are equal each get their own usage", async () => {
  const [unbilled, amber, birch] = [watching(true), modelCall(), modelCall()];
  /** @type {string[]} */
  const told = [];
  unbilled.whenKnown(await amber.callTool(), undefined, ({ tokens }) => told.push(`amber ${tokens.input}`));
  const input = await birch.callTool();
  await birch.finish({ total: 2 });
  await amber.finish({ total: 1 });
  unbilled.whenKnown(input, undefined, ({ tokens }) => told.push(`birch ${tokens.input}`));
  assert.deepEqual(told, ["amber 1", "birch 2"]);
});

test("a retry gets its own refusal, and not a neighbour's", async () => {
  const unbilled = watching(true);
  for (const error of [{ statusCode: 429, message: "Slow down" }, { statusCode: 529, message: "Overloaded" }, { statusCode: 401, message: "Bad key" }]) {
    await modelCall().send({ type: "error", error });
  }
  unbilled.forgetErrors();
  const statuses = ["Slow down", "Slow down", "Connection reset", "Provider is overloaded"].map((message) => unbilled.takeRefusal(message)?.statusCode);
  assert.deepEqual(statuses, [429, undefined, undefined, 529]);
});

test("other streams work as they did", async () => {
  watching(false);
  class Counter {
    #count = 0;
    /** @param {unknown} _ @param {TransformStreamDefaultController} controller */
    transform(_, controller) {
      controller.enqueue(++this.#count);
    }
  }
  class Subclass extends TransformStream {}
  const summer = {
    sum: 0,
    /** @param {number} n */
    transform(n) {
      this.sum += n;
    },
    /** @param {TransformStreamDefaultController} controller */
    flush(controller) {
      controller.enqueue(this.sum);
    },
  };
  const last = new Subclass(summer);
  const letters = new ReadableStream({
    start(controller) {
      for (const letter of "abc") controller.enqueue(letter);
      controller.close();
    },
  });
  const sums = letters.pipeThrough(new TransformStream()).pipeThrough(new TransformStream(new Counter())).pipeThrough(last);
  assert.deepEqual([(await sums.getReader().read()).value, last instanceof Subclass], [6, true]);
});
