// OpenCode's HTTP API, as a plugin calls it.

/** Well below the time that the host gives a conversation to leave. */
const UNLOAD_WAIT_MS = 10_000;

/**
 * @typedef {{directory: string, worktree: string, serverUrl: URL}} Instance what a plugin is given
 * @typedef {(method: string, route: string, body?: object) => Promise<any>} API
 */

/**
 * @param {Instance} instance @param {string} prefix starts the names of the agent's variables
 * @param {string} directory @param {string} route @param {RequestInit} init
 */
async function request(instance, prefix, directory, route, init) {
  const authorization = "Basic " + btoa(`${process.env[prefix + "SERVER_USERNAME"]}:${process.env[prefix + "SERVER_PASSWORD"]}`);
  const url = new URL(route, instance.serverUrl);
  url.searchParams.set("directory", directory);
  const response = await fetch(url, { ...init, headers: { authorization, "content-type": "application/json" } });
  if (!response.ok) throw new Error(`${init.method} ${route}: ${response.status} ${await response.text()}`, { cause: response.status });
  return response;
}

/** @param {Instance} instance @param {string} prefix @param {string} directory the folder that the calls are about @returns {API} */
export function connect(instance, prefix, directory = instance.directory) {
  return async (method, route, body) => (await request(instance, prefix, directory, route, { method, body: JSON.stringify(body) })).json();
}

/** @param {Response} response @returns {AsyncGenerator<{directory?: string, payload: {type: string}}>} */
async function* readEvents(response) {
  const decoder = new TextDecoder();
  let unfinished = "";
  for await (const chunk of response.body ?? []) {
    const lines = (unfinished + decoder.decode(chunk, { stream: true })).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length)));
  }
}

/**
 * Has OpenCode end a folder's work and its MCP servers, and forget its settings. It
 * replies before it has done so, and then sends an event.
 * @param {Instance} instance any @param {string} prefix @param {string} directory
 */
export async function unload(instance, prefix, directory) {
  const signal = AbortSignal.timeout(UNLOAD_WAIT_MS);
  /** @param {string} route @param {object} [body] */
  const post = async (route, body) => (await request(instance, prefix, directory, route, { method: "POST", body: JSON.stringify(body), signal })).json();
  const events = readEvents(await request(instance, prefix, directory, "/global/event", { method: "GET", signal }));
  let isListening = false;

  async function awaitDisposal() {
    for await (const event of events) {
      isListening ||= event.payload.type !== "server.connected";
      if (event.payload.type === "server.instance.disposed" && event.directory === directory) return;
    }
    throw new Error("OpenCode has ended its stream of events");
  }

  async function dispose() {
    // A new stream misses the events of its first moments. With no screen, a toast is only an event.
    while (!isListening) await post("/tui/show-toast", { message: "", variant: "info" });
    await post("/instance/dispose");
  }

  await Promise.all([awaitDisposal(), dispose()]);
}
