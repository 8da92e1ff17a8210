// The way to Kimi's services, for the shim's other modules.

import { ask, notify } from "../../shim/channel.mjs";

/** The way to the host. Tests replace its methods. */
export const host = { ask, notify };

/** Kimi's classes, functions and ids of services, by its own names. @type {any} */
export const kimi = {};

/** How to get a service of each living agent, by the agent's id. @type {Map<string, (id: unknown) => any>} */
export const agents = new Map();

/** The call that started each subagent, by the subagent's id. @type {Map<string, string>} */
export const parents = new Map();

/** @param {unknown} id @param {string} agent @returns {any} */
export function service(id, agent = "main") {
  const get = agents.get(agent);
  if (!get) throw new Error(`agentrunner does not know the agent ${agent}`);
  return get(id);
}

/** Kimi's ids of calls are unique only within an agent. @param {string} agent @param {string} id */
export function callID(agent, id) {
  return agent === "main" ? id : `${agent}:${id}`;
}

/**
 * Replaces a method of a class. It throws if there is none, so that a release
 * that we do not know is refused.
 *
 * @param {any} type
 * @param {string} name
 * @param {(self: any, original: (...args: any[]) => any, ...args: any[]) => any} replacement
 */
export function wrap(type, name, replacement) {
  const original = type?.prototype[name];
  if (typeof original !== "function") throw new Error(`it has no method ${name}`);
  /** @param {any[]} args */
  type.prototype[name] = function (...args) {
    return replacement(this, original.bind(this), ...args);
  };
}

/** Describes a tool call to the host. @param {string} agent @param {string} id @param {string} name @param {any} args @param {any} execution */
export function describe(agent, id, name, args, execution) {
  return {
    id: callID(agent, id),
    parent: parents.get(agent),
    name,
    input: args,
    title: execution.description,
    path: execution.display?.path,
    server: service(kimi.IAgentMcpService, agent).mcpTools.get(name)?.serverName,
  };
}
