// Runs the commands that Gemini CLI has in a terminal, and its ACP server lacks.

import { AsyncLocalStorage } from "node:async_hooks";
import { host, patch, textOf } from "../geminicore/core.mjs";

/**
 * @typedef {object} Use one of a command
 * @property {string} raw the prompt
 * @property {string} name
 * @property {string} args
 * @property {AbortSignal} signal
 *
 * @typedef {object} Command
 * @property {string} name
 * @property {string} description
 * @property {(use: Use) => Promise<any>} run returns the parts of a prompt for the model, or a string that is the answer
 */

/** Returns an error that is not worth a retry. The ACP server gives any other the status 500. @param {string} message */
function refusal(message) {
  return Object.assign(new Error(message), { status: 400 });
}

export class Commands {
  #core;
  #cli;
  #config;
  /** Has the signal of the turn whose command is being expanded. @type {AsyncLocalStorage<AbortSignal | undefined>} */
  #expanding = new AsyncLocalStorage();

  /** @param {any} core @param {any} cli @param {() => any} config */
  constructor(core, cli, config) {
    this.#core = core;
    this.#cli = cli;
    this.#config = config;
    // Where a terminal would ask about a "!{command}", it becomes a tool call like any other.
    patch(core.ShellExecutionService, "execute", async (_, execute, command, ...args) => {
      const signal = this.#expanding.getStore();
      if (!signal) return execute(command, ...args);
      const result = await this.#expanding.run(undefined, () => this.#callTool("run_shell_command", { command }, signal));
      return { result: { output: textOf(result.returnDisplay), exitCode: result.data?.exitCode ?? 0, signal: null } };
    });
    // The ACP server makes a repository for checkpoints before it looks at a command.
    patch(core.Config.prototype, "getGitService", async (self, get) => (self.getCheckpointingEnabled() ? get() : undefined));
  }

  /** Of two with one name, the first counts. @returns {Promise<Command[]>} */
  async list() {
    const config = this.#config();
    /** @type {any[]} */
    const files = await new this.#cli.FileCommandLoader(config).loadCommands(new AbortController().signal);
    /** @type {{name: string, description: string}[]} */
    const skills = config.isSkillsSupportEnabled() && config.getSkillManager().isAdminEnabled() ? config.getSkillManager().getDisplayableSkills() : [];
    /** @type {(name: string, description: string, run: Command["run"]) => Command} */
    const command = (name, description, run) => ({ name, description, run });
    // They come as the user's, the project's and the extensions', and the project's win.
    const ranked = files.toSorted((a, b) => Number(b.kind === "workspace-file") - Number(a.kind === "workspace-file"));
    return [
      ...["compact", "compress", "summarize"].map((name) => command(name, "Replace the conversation with a summary.", (use) => this.#compact(use))),
      ...ranked.map((file) => command(file.name, file.description, (use) => this.#expand(file, use))),
      ...skills.map(({ name, description }) => command(name.trim().replace(/\s+/g, "-"), description, (use) => this.#useSkill(name, use))),
    ];
  }

  /**
   * Runs the command that a prompt starts with, if it does.
   * @param {any[]} parts @param {AbortSignal} signal
   * @returns {Promise<{raw: string, result: any} | undefined>}
   */
  async run([first, ...attached], signal) {
    const [raw, name, args] = /^\/(\S+)\s*([^]*)/.exec(first?.text?.trim() ?? "") ?? [];
    if (!raw) return undefined;
    const result = await (await this.list()).find((command) => command.name === name)?.run({ raw, name, args, signal });
    return result && { raw, result: typeof result === "string" ? result : [...result, ...attached] };
  }

  /** @param {Use} use */
  async #compact({ signal }) {
    const { CompressionStatus } = this.#core;
    const info = await this.#config().getGeminiClient().tryCompressChat(`compress-${Date.now()}`, true, signal);
    switch (info.compressionStatus) {
      case CompressionStatus.COMPRESSED:
        host.notify("compacted", {});
        return `Compacted from ${info.originalTokenCount} to ${info.newTokenCount} tokens.`;
      case CompressionStatus.NOOP:
      case CompressionStatus.COMPRESSION_FAILED_INFLATED_TOKEN_COUNT:
        return "The conversation is too short to compact.";
      default:
        throw refusal(`the conversation was not compacted: ${CompressionStatus[info.compressionStatus]}`);
    }
  }

  /** @param {any} file one of Gemini's commands @param {Use} use */
  async #expand(file, { signal, ...invocation }) {
    const context = {
      invocation,
      services: { agentContext: this.#config() },
      session: { sessionShellAllowlist: { has: () => true } },
      ui: { addItem: (/** @type {{text: string}} */ { text }) => host.notify("warning", { text }) },
    };
    return (await this.#expanding.run(signal, () => file.action(context, invocation.args))).content;
  }

  /** @param {string} name @param {Use} use */
  async #useSkill(name, { args, signal }) {
    const { llmContent } = await this.#callTool("activate_skill", { name }, signal);
    return [{ text: `${textOf(llmContent)}\n\n${args || `Use the skill ${name}.`}` }];
  }

  /** @param {string} name @param {object} params @param {AbortSignal} signal */
  async #callTool(name, params, signal) {
    const tool = this.#config().getToolRegistry().getTool(name);
    if (!tool) throw refusal(`the command needs the tool ${name}, which is turned off`);
    const invocation = tool.build(params);
    await invocation.shouldConfirmExecute(signal);
    const result = await invocation.execute({ abortSignal: signal });
    if (result.error) throw refusal(`the command's call of ${name} failed: ${result.error.message}`);
    return result;
  }
}
