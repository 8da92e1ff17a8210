// The usage of a model call whose tools are still running. The AI SDK holds it
// back until they end, and drops it if the turn is stopped first. No hook of
// OpenCode's sees it earlier, so it is taken from the provider's stream.
// So is the HTTP status of a call that is retried.

const LONG_CONTEXT_TOKENS = 200_000;

/**
 * @typedef {{input: number, output: number, cache?: {read: number, write: number}}} Rates in dollars for a million tokens
 * @typedef {Rates & {tiers?: (Rates & {tier: {size: number}})[], experimentalOver200K?: Rates}} Prices
 * @typedef {{statusCode: number, responseBody?: string}} Refusal
 * @typedef {{inputTokens: {total?: number, cacheRead?: number, cacheWrite?: number}, outputTokens: {total?: number, reasoning?: number}}} StreamUsage
 */

/** Returns usage as OpenCode reports it for a step. @param {StreamUsage} usage @param {Prices} [prices] */
function priced({ inputTokens, outputTokens }, prices) {
  const { total = 0, cacheRead: read = 0, cacheWrite: write = 0 } = inputTokens;
  const { total: generated = 0, reasoning = 0 } = outputTokens;
  const input = Math.max(0, total - read - write);
  const tier = prices?.tiers?.filter(({ tier }) => total > tier.size).sort((a, b) => b.tier.size - a.tier.size)[0];
  const rates = tier ?? (total > LONG_CONTEXT_TOKENS ? prices?.experimentalOver200K : undefined) ?? prices ?? { input: 0, output: 0 };
  const cost = input * rates.input + generated * rates.output + read * (rates.cache?.read ?? 0) + write * (rates.cache?.write ?? 0);
  return { tokens: { input, output: Math.max(0, generated - reasoning), reasoning, cache: { read, write } }, cost: cost / 1e6 };
}

/** Pairs each tool call with the usage of the model call that made it. Either may come first. */
export class UnbilledUsage {
  /** The ids of the tool calls that each stream has carried. @type {WeakMap<object, string[]>} */
  #callsByStream = new WeakMap();
  /** @type {Map<string, StreamUsage>} */
  #known = new Map();
  /** @type {Map<string, (usage: StreamUsage) => void>} */
  #waiting = new Map();

  /** @type {Refusal | undefined} */
  #refusal;

  /** Returns the last refusal of a model's API, once. */
  takeRefusal() {
    const refusal = this.#refusal;
    this.#refusal = undefined;
    return refusal;
  }

  watchStreams() {
    const { prototype } = TransformStreamDefaultController;
    const { enqueue } = prototype;
    const see = this.#see.bind(this);
    prototype.enqueue = function (chunk) {
      see(this, chunk);
      enqueue.call(this, chunk);
    };
  }

  /** @param {object} stream @param {any} chunk */
  #see(stream, chunk) {
    if (chunk?.type === "tool-call") {
      this.#callsByStream.set(stream, [...(this.#callsByStream.get(stream) ?? []), chunk.toolCallId]);
    } else if (chunk?.type === "error") {
      const { statusCode, responseBody } = chunk.error ?? {};
      this.#refusal = statusCode >= 400 ? { statusCode, responseBody } : undefined;
    } else if (chunk?.type === "finish" && typeof chunk.usage?.inputTokens?.total === "number") {
      for (const id of this.#callsByStream.get(stream) ?? []) {
        if (this.#waiting.has(id)) this.#waiting.get(id)?.(chunk.usage);
        else this.#known.set(id, chunk.usage);
        this.#waiting.delete(id);
      }
    }
  }

  /** @param {string} callID @param {Prices | undefined} prices @param {(usage: ReturnType<typeof priced>) => void} report */
  whenKnown(callID, prices, report) {
    const usage = this.#known.get(callID);
    if (this.#known.delete(callID) && usage) report(priced(usage, prices));
    else this.#waiting.set(callID, (late) => report(priced(late, prices)));
  }

  forget() {
    this.#refusal = undefined;
    this.#known.clear();
    this.#waiting.clear();
  }
}
