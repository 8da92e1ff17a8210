// Mends Qwen Code's merged settings.

import path from "node:path";

/** The variables with the key and the address of each kind of API. */
const endpoints = new Map([
  ["openai", ["OPENAI_API_KEY", "OPENAI_BASE_URL"]],
  ["openai-responses", ["OPENAI_API_KEY", "OPENAI_BASE_URL"]],
  ["anthropic", ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]],
]);

/**
 * Sends the models that use a variable's key to the address that the host has set
 * for it. Qwen would prefer the address in the settings.
 * @param {any} merged @param {Record<string, string | undefined>} hostEnv the variables that the host has set
 */
export function useHostAddresses(merged, hostEnv) {
  for (const [provider, models] of Object.entries(merged.modelProviders ?? {})) {
    const [keyName, addressName] = endpoints.get(merged.providerProtocol?.[provider] ?? provider) ?? [];
    const address = addressName && hostEnv[addressName];
    if (!address) continue;
    for (const model of Array.isArray(models) ? models : (models?.models ?? [])) {
      if ((model.envKey ?? keyName) !== keyName) continue;
      if (merged.model?.baseUrl && merged.model.baseUrl === model.baseUrl) merged.model.baseUrl = address;
      model.baseUrl = address;
    }
  }
}

/**
 * Makes the path rules of a folder above cwd hold as they would there. Qwen takes
 * "x", "./x" and "/x" from its own folder.
 * @param {import("../geminicore/project.mjs").Restriction} restriction
 * @param {string} cwd
 * @param {(rule: string) => {specifierKind?: string, specifier?: string}} parseRule
 */
export function anchored(restriction, cwd, parseRule) {
  const hasRules = restriction.key[0] === "permissions" || restriction.key.join(".") === "tools.exclude";
  const up = path.relative(cwd, restriction.dir).replaceAll(path.sep, "/");
  if (!hasRules || !up) return restriction;
  const value = restriction.value.map((/** @type {string} */ rule) => {
    const { specifierKind, specifier = "" } = parseRule(rule);
    const isRelative = specifierKind === "path" && !/^(\/\/|~\/)/.test(specifier);
    return isRelative ? `${rule.slice(0, rule.indexOf("("))}(${up}/${specifier})` : rule;
  });
  return { ...restriction, value };
}
