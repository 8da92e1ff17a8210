// Gives each conversation of a shared process its own working folder and environment, and marks what it starts.

import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { current, separateProperty, startup } from "./conversation.mjs";
import { patch } from "./core.mjs";

export function separateProcessState() {
  const cwd = () => current().settings.dir;
  // The package graceful-fs would put a function in its place that keeps the first answer.
  Object.defineProperty(process, "cwd", { get: () => cwd, set() {} });
  process.chdir = (dir) => void (current().settings.dir = path.resolve(dir));

  // The CLIs load a trusted project's .env file whenever they read its settings again, and a turn can have made one.
  // On Windows, a copy would not find a name in another case.
  const { env } = process;
  if (process.platform !== "win32") separateProperty(process, "env", () => (current() === startup ? env : { ...env }));

  patch(childProcess.ChildProcess.prototype, "spawn", (_, spawn, options) =>
    spawn({ ...inFolder(options), envPairs: [...(options.envPairs ?? []), ...(current().settings.env ?? [])] }),
  );
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    patch(childProcess, name, (_, run, command, ...rest) => {
      const options = rest.find((value) => value && !Array.isArray(value));
      return run(command, ...rest.filter(Array.isArray), inFolder(options ?? {}));
    });
  }
  syncBuiltinESMExports();
}

/** Returns the options of a child process with an absolute folder. @param {{cwd?: string | URL}} options */
function inFolder(options) {
  return options.cwd instanceof URL ? options : { ...options, cwd: path.resolve(options.cwd ?? "") };
}

/** Returns the variables of a process that is started in some other way, with the conversation's. @param {object} env */
export function withOwnVariables(env) {
  const own = (current().settings.env ?? []).map((entry) => entry.split(/=(.*)/s, 2));
  return { ...env, ...Object.fromEntries(own) };
}
