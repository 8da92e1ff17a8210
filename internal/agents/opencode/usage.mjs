// The usage of a model call whose tools are still running. The AI SDK holds it
// back until they end, and drops it if the turn is stopped first. No hook of
// OpenCode's sees it earlier, so it is taken from the provider's stream.
// So is the HTTP status of a call that is retried.

const LONG_CONTEXT_TOKENS = 200_000;
const MAX_REFUSALS = 64;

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

/** Reports whether the message of a retry is OpenCode's wording of an error's. @param {string} retry @param {string} error */
function isWordingOf(retry, error) {
  return (error !== "" && retry.includes(error)) || (retry === "Provider is overloaded" && error.includes("Overloaded"));
}

/**
 * Pairs each tool call with the usage of the model call that made it. Either may come first.
 * A stream does not say whose it is, so this serves all conversations of the process.
 */
export class UnbilledUsage {
  /** The ids of the tool calls that each stream has carried. @type {WeakMap<object, string[]>} */
  #callsByStream = new WeakMap();
  /** @type {Map<string, StreamUsage>} */
  #known = new Map();
  /** @type {Map<string, (usage: StreamUsage) => void>} */
  #waiting = new Map();

  /** The usages and errors that have passed a stream, and may pass more. @type {WeakSet<object>} */
  #seen = new WeakSet();
  /** The latest errors of models' APIs, the oldest first. @type {{message: string, refusal?: Refusal}[]} */
  #errors = [];
  #isShared;

  /** @param {() => boolean} isShared whether the process has several conversations now */
  constructor(isShared) {
    this.#isShared = isShared;
  }

  /** Returns the refusal that has led to a retry, once. @param {string} message the retry's */
  takeRefusal(message) {
    if (!this.#isShared()) return this.#errors.splice(0).at(-1)?.refusal;
    const index = this.#errors.findLastIndex((error) => isWordingOf(message, error.message));
    return index < 0 ? undefined : this.#errors.splice(index, 1)[0].refusal;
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
    } else if (chunk?.type === "error" && this.#isNew(chunk.error)) {
      const { statusCode, responseBody, message } = chunk.error ?? {};
      const refusal = statusCode >= 400 ? { statusCode, responseBody } : undefined;
      this.#errors = [...this.#errors, { message: String(message || responseBody || ""), refusal }].slice(-MAX_REFUSALS);
    } else if (chunk?.type === "finish" && typeof chunk.usage?.inputTokens?.total === "number") {
      const calls = this.#callsByStream.get(stream);
      for (const id of calls && this.#isNew(chunk.usage) ? calls : []) {
        if (this.#waiting.has(id)) this.#waiting.get(id)?.(chunk.usage);
        else this.#known.set(id, chunk.usage);
        this.#waiting.delete(id);
      }
    }
  }

  /** @param {unknown} value */
  #isNew(value) {
    if (typeof value !== "object" || value === null) return true;
    return !this.#seen.has(value) && Boolean(this.#seen.add(value));
  }

  /** @param {string} callID @param {Prices | undefined} prices @param {(usage: ReturnType<typeof priced>) => void} report */
  whenKnown(callID, prices, report) {
    const usage = this.#known.get(callID);
    if (this.#known.delete(callID) && usage) report(priced(usage, prices));
    else this.#waiting.set(callID, (late) => report(priced(late, prices)));
  }

  /** @param {Iterable<string>} callIDs those of a turn that has ended */
  forget(callIDs) {
    if (!this.#isShared()) this.#errors = [];
    for (const id of callIDs) {
      this.#known.delete(id);
      this.#waiting.delete(id);
    }
  }
}
