// Finds the rules of the user and the project that deny a call or demand a decision.

import path from "node:path";
import { parentCall } from "../geminicore/calls.mjs";

/** Gemini's own rules rank below this. What they ask about is for the access level to decide. */
const FIRST_USER_PRIORITY = 2;

/**
 * @typedef {object} Rules those of one source
 * @property {any} engine a PolicyEngine
 * @property {string} [file] the project's settings that they come from
 * @property {string[]} [servers] the only MCP servers that may be called
 */

/**
 * Returns the rules of each settings file of the project. They stay apart from the
 * user's, so that one which allows cannot outrank one which denies.
 * @param {any} core @param {import("../geminicore/project.mjs").Restriction[]} restrictions @returns {Promise<Rules[]>}
 */
export function projectRules(core, restrictions) {
  const byFile = Map.groupBy(
    restrictions.filter(({ merge }) => merge === "policy"),
    ({ file }) => file,
  );
  return Promise.all(
    [...byFile].map(async ([file, own]) => {
      /** @type {any} */
      const settings = { tools: {}, mcp: {} };
      for (const { key, value, dir } of own) {
        if (key.length > 1) settings[key[0]][key[1]] = value;
        else settings[key[0]] = value.map((/** @type {string} */ name) => path.resolve(dir, name.replace(/^~(?=[/\\]|$)/, core.homedir())));
      }
      const { rules } = await core.createPolicyEngineConfig(settings, "default");
      return { engine: new core.PolicyEngine({ rules }), file, servers: settings.mcp.allowed };
    }),
  );
}

/**
 * Returns the name of a rule that demands a decision, if one does. It throws if one denies the call.
 * @param {import("../geminicore/calls.mjs").Call} call @param {Rules[]} sources
 */
export async function demandingRule({ tool, invocation }, sources) {
  let demanding;
  for (const { engine, file, servers } of sources) {
    if (tool.serverName && servers?.length && !servers.includes(tool.serverName) && !servers.includes("*")) {
      throw new Error(`The server ${tool.serverName} is denied by mcp.allowed in ${file}.`);
    }
    const subagent = parentCall()?.invocation.params.agent_name;
    const use = { name: tool.name, args: invocation.params };
    const { decision, rule } = await chosenRules(engine).check(use, tool.serverName, tool.toolAnnotations, subagent, true);
    const name = [rule?.source ?? "policy", file].filter(Boolean).join(" in ");
    if (decision === "deny") throw new Error(`The call is denied by ${name}. ${rule?.denyMessage ?? ""}`.trim());
    if (decision === "ask_user" && engine.getRules().includes(rule) && rule.decision === "ask_user") demanding ??= name;
  }
  return demanding;
}

/** Returns a view of a PolicyEngine that has only the rules that somebody chose, and allows all else. @param {any} engine */
function chosenRules(engine) {
  const rules = engine.getRules().filter((/** @type {{priority: number}} */ rule) => rule.priority >= FIRST_USER_PRIORITY);
  return Object.assign(Object.create(engine), { rules, checkers: [], defaultDecision: "allow" });
}
