// OpenCode's HTTP API, as a plugin calls it.

/**
 * @typedef {{directory: string, worktree: string, serverUrl: URL}} Instance what a plugin is given
 * @typedef {(method: string, route: string, body?: object) => Promise<any>} API
 */

/** @param {Instance} instance @param {string} prefix starts the names of the agent's variables @returns {API} */
export function connect(instance, prefix) {
  const authorization = "Basic " + btoa(`${process.env[prefix + "SERVER_USERNAME"]}:${process.env[prefix + "SERVER_PASSWORD"]}`);
  return async (method, route, body) => {
    const url = new URL(route, instance.serverUrl);
    url.searchParams.set("directory", instance.directory);
    const response = await fetch(url, { method, headers: { authorization, "content-type": "application/json" }, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${route}: ${response.status} ${await response.text()}`, { cause: response.status });
    return response.json();
  };
}
