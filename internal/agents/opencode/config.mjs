// What the host's options change in OpenCode's config.

/** The longest that a timer can wait, which is 24 days. */
const FOREVER_MS = 2 ** 31 - 1;
/** These need no config, and take their address from the environment. */
const BUILT_IN_PROVIDERS = ["anthropic", "openai"];

/**
 * @typedef {Record<string, string | Record<string, string>>} Permission
 * @typedef {{permission?: Permission, description?: string, prompt?: string, mode?: string, disable?: boolean, steps?: number}} Agent
 * @typedef {{env?: string[], options?: Record<string, unknown>, whitelist?: string[], blacklist?: string[]}} Provider
 *
 * @typedef {object} Config
 * @property {string} [model]
 * @property {string} [default_agent]
 * @property {Permission} [permission]
 * @property {Record<string, Agent>} [agent]
 * @property {Record<string, Provider>} [provider]
 * @property {string[]} [enabled_providers]
 * @property {string[]} [disabled_providers]
 * @property {Record<string, {type?: string, environment?: Record<string, string>, [setting: string]: unknown}>} [mcp]
 * @property {Record<string, object>} [command]
 * @property {string[]} [instructions]
 * @property {{paths?: string[]}} [skills]
 * @property {{primary_tools?: string[], continue_loop_on_deny?: boolean}} [experimental]
 * @property {number} [subagent_depth]
 * @property {string} [share]
 * @property {unknown} [formatter]
 * @property {unknown} [lsp]
 */

/**
 * A fork that has renamed the agent "build" still takes that name, and lets the later
 * of the two entries replace the other.
 * @param {Config} config @param {string} main
 */
export function nameMainAgent(config, main) {
  /** @param {string} name */
  const renamed = (name) => (name === "build" ? main : name);
  config.agent &&= Object.fromEntries(Object.entries(config.agent).map(([name, agent]) => [renamed(name), agent]));
  config.default_agent &&= renamed(config.default_agent);
}

/**
 * Makes the host's NAME_API_KEY and NAME_BASE_URL win over the config and the
 * stored key of the provider "name".
 * @param {Config} config @param {string[]} hostVariables @param {Record<string, string | undefined>} env
 */
export function preferHostEnv(config, hostVariables, env) {
  /** @param {string} name */
  const fromHost = (name) => (hostVariables.includes(name) && env[name]) || undefined;
  for (const id of new Set([...BUILT_IN_PROVIDERS, ...Object.keys(config.provider ?? {})])) {
    const provider = config.provider?.[id];
    const prefix = id.toUpperCase().replaceAll("-", "_");
    const apiKey = fromHost(provider?.env?.length === 1 ? provider.env[0] : `${prefix}_API_KEY`);
    const baseURL = fromHost(`${prefix}_BASE_URL`);
    if (apiKey || (baseURL && provider)) {
      const options = { ...provider?.options, ...(apiKey && { apiKey }), ...(baseURL && { baseURL }) };
      config.provider = { ...config.provider, [id]: { ...provider, options } };
    }
  }
}

/**
 * Lets a call of the host's MCP servers take any time. ACP adds each server with
 * no timeout, so OpenCode takes it from the config's entry of the same name.
 * @param {Config} config @param {string[]} servers
 */
export function liftTimeouts(config, servers) {
  for (const name of servers) {
    config.mcp = { ...config.mcp, [name]: { type: "local", command: [], enabled: false, timeout: FOREVER_MS } };
  }
}

/**
 * Gives the user's and the project's MCP servers the variables by which the host
 * ends what they leave running.
 * @param {Config} config @param {Record<string, string>} env
 */
export function markServers(config, env) {
  for (const [name, server] of Object.entries(config.mcp ?? {})) {
    if (server.type === "local") config.mcp = { ...config.mcp, [name]: { ...server, environment: { ...server.environment, ...env } } };
  }
}
