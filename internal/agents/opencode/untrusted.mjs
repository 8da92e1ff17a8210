// What an untrusted project may still do: tell the model things, and restrict.

import fs from "node:fs";
import path from "node:path";

/** This opens the instructions that follow a file's text, each line of which has a number. */
const REMINDER = "\n\n<system-reminder>\n";

/**
 * @typedef {import("./config.mjs").Config} Config
 * @typedef {{output: string, metadata?: {loaded?: string[]}}} ReadResult
 *
 * @typedef {object} Project as untrustedProject in project.go
 * @property {string} root
 * @property {string[]} [instructions]
 * @property {string[]} [skillPaths]
 * @property {string[]} [skillFiles]
 * @property {{permission: string, pattern: string}[]} [denied]
 * @property {Record<string, import("./config.mjs").Agent>} [agents]
 * @property {string} [primary]
 * @property {string[]} [disabledProviders]
 * @property {string[]} [enabledProviders]
 * @property {Record<string, {whitelist?: string[], blacklist?: string[]}>} [models]
 * @property {string[]} [disabledServers]
 * @property {string[]} [primaryTools]
 * @property {number} [subagentDepth]
 * @property {boolean} [noSharing]
 * @property {string[]} [commands]
 */

/**
 * Adds a project to the user's config, of which it loosens nothing.
 * @param {Config} config @param {Project} project @param {string[]} native the agent's own agents, the main one first
 */
export function restrict(config, project, native) {
  config.formatter = config.lsp = false; // they run the project's own tools
  config.instructions = union(project.instructions, config.instructions);
  config.skills = { ...config.skills, paths: union(config.skills?.paths, project.skillPaths) };
  for (const { permission, pattern } of project.denied ?? []) deny(config, permission, pattern);
  addAgents(config, project, native);
  for (const name of project.commands ?? []) delete config.command?.[name];

  config.disabled_providers = union(config.disabled_providers, project.disabledProviders);
  config.enabled_providers = intersection(config.enabled_providers, project.enabledProviders);
  for (const [id, { whitelist, blacklist }] of Object.entries(project.models ?? {})) {
    const provider = config.provider?.[id];
    const lists = { whitelist: intersection(provider?.whitelist, whitelist), blacklist: union(provider?.blacklist, blacklist) };
    config.provider = { ...config.provider, [id]: { ...provider, ...lists } };
  }
  for (const name of project.disabledServers ?? []) {
    if (config.mcp?.[name]) config.mcp = { ...config.mcp, [name]: { ...config.mcp[name], enabled: false } };
  }
  config.experimental = { ...config.experimental, primary_tools: union(config.experimental?.primary_tools, project.primaryTools) };
  config.subagent_depth = Math.min(config.subagent_depth ?? 1, project.subagentDepth ?? Infinity);
  if (project.noSharing) config.share = "disabled";
}

/** @param {string[]} [a] @param {string[]} [b] */
function union(a = [], b = []) {
  return [...new Set([...a, ...b])];
}

/** @param {string[]} [a] @param {string[]} [b] where a missing list allows everything */
function intersection(a, b) {
  return a && b ? a.filter((item) => b.includes(item)) : (a ?? b);
}

/** Adds a denial, and moves no other rule. @param {Config} config @param {string} name @param {string} pattern */
function deny(config, name, pattern) {
  const before = config.permission?.[name];
  /** @type {Record<string, string>} */
  const patterns = typeof before === "string" ? { "*": before } : { ...before };
  delete patterns[pattern]; // so that it comes last
  config.permission = { ...config.permission, [name]: { ...patterns, [pattern]: "deny" } };
}

/**
 * The agent that talks to the user stays the user's choice, and an agent that
 * only the project has gets its rules. Any other would be a way round them.
 * @param {Config} config @param {Project} project @param {string[]} native
 */
function addAgents(config, { agents = {}, primary }, native) {
  const usersPrimary = config.default_agent ?? native[0];
  const wanted = { ...agents, ...(primary && { [usersPrimary]: agents[primary] ?? {} }) };
  const permission = { ...(usersPrimary === "plan" && { edit: "deny" }), ...config.agent?.[usersPrimary]?.permission };
  for (const [name, { description, prompt, mode, disable, steps }] of Object.entries(wanted)) {
    if (name in Object.prototype) continue; // OpenCode would write to what all objects share
    const users = config.agent?.[name];
    const isNew = !users && !native.includes(name);
    const agent = { description, prompt, ...(isNew && { mode, permission }), ...users };
    if (steps) agent.steps = Math.min(steps, users?.steps ?? Infinity);
    if (disable && name !== usersPrimary) agent.disable = true;
    config.agent = { ...config.agent, [name]: agent };
  }
}

/** @param {{name: string, location: string, content: string}[]} skills as OpenCode lists them @param {Project | null} project */
export function describeSkills(skills, project) {
  return skills
    .filter(({ location }) => path.isAbsolute(location)) // the others are built in
    .map(({ name, location, content }) => ({
      name,
      file: location,
      untrusted: project?.skillFiles?.includes(fs.realpathSync(location)) ?? false,
      scripted: /!`[^`]+`/.test(content),
    }));
}

/**
 * A read comes with the AGENTS.md of each folder on its way, which may be a link
 * to any file of the user's.
 * @param {ReadResult} result @param {string} root
 */
export function dropOutsideInstructions(result, root) {
  const loaded = result.metadata?.loaded ?? [];
  const kept = loaded.filter((file) => fs.realpathSync(file).startsWith(path.join(root, path.sep)));
  const start = result.output.indexOf(REMINDER);
  if (kept.length === loaded.length || start < 0) return;
  const texts = kept.map((file) => `Instructions from: ${file}\n${fs.readFileSync(file, "utf8")}`);
  result.output = result.output.slice(0, start);
  if (texts.length > 0) result.output += `${REMINDER}${texts.join("\n\n")}\n</system-reminder>`;
}
