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

/**
 * Has OpenCode end a folder's work and its MCP servers, and forget its settings. The
 * reply comes before that is done. The folder's stream of events ends when it is.
 * @param {Instance} instance any @param {string} prefix @param {string} directory
 */
export async function unload(instance, prefix, directory) {
  const signal = AbortSignal.timeout(UNLOAD_WAIT_MS);
  const events = await request(instance, prefix, directory, "/event", { method: "GET", signal });
  await Promise.all([events.text(), request(instance, prefix, directory, "/instance/dispose", { method: "POST", signal })]);
}
