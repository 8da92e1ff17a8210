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
 * @typedef {{usage?: StreamUsage, waiting: ((usage: StreamUsage) => void)[]}} ModelCall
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
 * Shows `see` each chunk that goes into the function of a new TransformStream, with that stream's controller.
 * @param {(controller: object, chunk: any) => void} see
 */
function watchInputs(see) {
  /** One that is made by a class is left as it is. @param {any} transformer */
  function watched(transformer) {
    if (!transformer?.transform || Object.getPrototypeOf(transformer) !== Object.prototype) return transformer;
    /** @this {object} @param {unknown} chunk @param {object} controller */
    function transform(chunk, controller) {
      see(controller, chunk);
      return transformer.transform.call(this, chunk, controller);
    }
    return { ...transformer, transform };
  }
  globalThis.TransformStream = new Proxy(TransformStream, {
    construct: (Stream, [transformer, ...strategies], Subclass) => Reflect.construct(Stream, [watched(transformer), ...strategies], Subclass),
  });
}

/** Shows `see` each chunk that a TransformStream puts out, with its controller. @param {(controller: object, chunk: any) => void} see */
function watchOutputs(see) {
  const { prototype } = TransformStreamDefaultController;
  const { enqueue } = prototype;
  prototype.enqueue = function (chunk) {
    see(this, chunk);
    enqueue.call(this, chunk);
  };
}

/** @param {unknown} value @returns {value is object} */
function isObject(value) {
  return typeof value === "object" && value !== null;
}

/**
 * Pairs each tool call with the usage of the model call that made it. Either may come first.
 *
 * A stream does not say whose it is, so this serves all conversations of the process. Their
 * models may give calls equal ids, so a call is known by the very object that is its input.
 * The stream that parses it puts that object out first, and takes in the usage.
 */
export class UnbilledUsage {
  /** By the controller of the stream that parses its tool calls. @type {WeakMap<object, ModelCall>} */
  #byStream = new WeakMap();
  /** By the input of each of its tool calls. @type {WeakMap<object, ModelCall>} */
  #byInput = new WeakMap();

  /** The errors that have passed a stream, and may pass more. @type {WeakSet<object>} */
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
    watchInputs((stream, chunk) => {
      if (chunk?.type === "finish" && typeof chunk.usage?.inputTokens?.total === "number") this.#noteUsage(stream, chunk.usage);
    });
    watchOutputs((stream, chunk) => {
      if (chunk?.type === "tool-call") this.#noteToolCall(stream, chunk.input);
      else if (chunk?.type === "error") this.#noteError(chunk.error);
    });
  }

  /** @param {object} stream @param {unknown} input text until it has been parsed */
  #noteToolCall(stream, input) {
    if (!isObject(input) || this.#byInput.has(input)) return;
    const call = this.#byStream.get(stream) ?? { waiting: [] };
    this.#byStream.set(stream, call);
    this.#byInput.set(input, call);
  }

  /** @param {object} stream @param {StreamUsage} usage */
  #noteUsage(stream, usage) {
    const call = this.#byStream.get(stream);
    if (!call) return;
    call.usage = usage;
    for (const report of call.waiting.splice(0)) report(usage);
  }

  /** @param {any} error */
  #noteError(error) {
    if (this.#seen.has(error)) return;
    if (isObject(error)) this.#seen.add(error);
    const { statusCode, responseBody, message } = /** @type {any} */ (error) ?? {};
    const refusal = statusCode >= 400 ? { statusCode, responseBody } : undefined;
    this.#errors = [...this.#errors, { message: String(message || responseBody || ""), refusal }].slice(-MAX_REFUSALS);
  }

  /** @param {object} input a tool call's @param {Prices | undefined} prices @param {(usage: ReturnType<typeof priced>) => void} report */
  whenKnown(input, prices, report) {
    const call = this.#byInput.get(input);
    if (call?.usage) report(priced(call.usage, prices));
    else call?.waiting.push((late) => report(priced(late, prices)));
  }

  /** Drops the errors of a turn that has ended, unless they could be a neighbour's. */
  forgetErrors() {
    if (!this.#isShared()) this.#errors = [];
  }
}
