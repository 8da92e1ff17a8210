// The plugin that agentrunner loads into `opencode acp`. It makes every tool
// call wait for the host, and reports what OpenCode's ACP server leaves out:
// subagents, questions, retries, usage and the state of MCP servers.
//
// dialect.go is the other side. OpenCode calls every export of this module.

import path from "node:path";
import { filterStdin, methods, readSettings, restoreEnv } from "../../shim/channel.mjs";
import { liftTimeouts, markServers, nameMainAgent, preferHostEnv } from "./config.mjs";
import { Conversations } from "./conversations.mjs";
import { Edits, intentions } from "./edits.mjs";
import { Reporter } from "./reporter.mjs";
import { connect, unload } from "./server.mjs";
import { locate, storedMethods } from "./stored.mjs";
import { describeSkills, dropOutsideInstructions, restrict } from "./untrusted.mjs";
import { UnbilledUsage } from "./usage.mjs";

/** How long a stopped turn's next step is held, so that the cancel arrives first. */
const CANCEL_WAIT_MS = 2000;

/**
 * @typedef {import("./server.mjs").Instance} Instance
 * @typedef {import("./stored.mjs").Part} Part
 * @typedef {{tool: string, sessionID: string, callID: string}} Call
 * @typedef {{providerID: string, modelID: string, variant?: string}} ModelChoice
 */

/** @type {import("./conversations.mjs").ProcessSettings} */
const { prefix, agents: nativeAgents, hostEnv, conversation: onlySettings } = readSettings();

/** That of the folder in which the process has started. @type {Instance} */
let firstInstance;
const conversations = new Conversations(hostEnv, onlySettings, (folder) => unload(firstInstance, prefix, folder));
const unbilled = new UnbilledUsage(() => conversations.hasSeveral);

filterStdin();
unbilled.watchStreams();

/** @param {{stopped?: boolean}} reply */
async function holdIfStopped({ stopped }) {
  if (stopped) await new Promise((resolve) => setTimeout(resolve, CANCEL_WAIT_MS));
}

/**
 * OpenCode attaches each file that a text names with "@", past all its rules.
 * Without it the model has the name, and can ask to read the file.
 * @param {Part[]} parts
 */
function dropAttachments(parts) {
  parts.splice(0, parts.length, ...parts.filter((part) => part.type !== "file" && !part.synthetic));
}

/** Lets conversations come and go, once OpenCode is done with the folder that it has started in. */
function share() {
  methods.enter = async ({ directory, settings }) => {
    // A call that names no folder loads the process's own, and with trust all above it.
    process.chdir(path.parse(firstInstance.directory).root);
    const skipsProjects = prefix + "DISABLE_PROJECT_CONFIG";
    if (!settings.project) restoreEnv(skipsProjects, hostEnv[skipsProjects]);
    return conversations.enter(directory, settings);
  };
  methods.leave = ({ folder }) => conversations.leave(folder).then(() => true);
  methods.locate = ({ folder, session }) => locate(connect(firstInstance, prefix, folder), session);
}

/** Passes a call of the host's to the conversation that it is about. @param {string} name */
function route(name) {
  methods[name] ??= async (params) => {
    const method = conversations.find(params.folder)?.methods?.[name];
    if (!method) throw new Error(`no conversation has loaded ${params.folder}`);
    return method(params);
  };
}

/** @param {Instance} project */
export default async function agentrunner(project) {
  if (firstInstance) conversations.noteLoaded(project.directory);
  else if (!onlySettings) share();
  firstInstance ??= project;
  const conversation = conversations.find(project.directory);
  if (conversation) return serve(conversation, project);
  return {
    async "tool.execute.before"() {
      throw new Error("This call was denied: the folder has no conversation");
    },
  };
}

/** Returns the hooks for a conversation's folder. @param {import("./conversations.mjs").Conversation} conversation @param {Instance} project */
function serve(conversation, project) {
  const { settings, notify, ask } = conversation;
  const server = connect(project, prefix);
  /** A call would load the folder again. @type {import("./server.mjs").API} */
  const api = (...call) => (conversation.hasLeft ? Promise.reject(new Error("the conversation has left")) : server(...call));
  const edits = new Edits();
  const reporter = new Reporter(notify, (message) => unbilled.takeRefusal(message));
  /** What the running turn's prompt was sent with. @type {{agent?: string, model?: ModelChoice}} */
  let prompted = {};
  /** The agent of each session. @type {Map<string, string>} */
  const agents = new Map();
  /** Those of each session's model. @type {Map<string, import("./usage.mjs").Prices>} */
  const prices = new Map();
  /** @type {import("./config.mjs").Config} */
  let config = {};

  /** Returns OpenCode's entry for each model. @returns {Promise<[string, {variants?: object, capabilities?: {input?: {pdf?: boolean}}}][]>} */
  async function models() {
    /** @type {{providers: {id: string, models: Record<string, object>}[]}} */
    const { providers } = await api("GET", "/config/providers");
    return providers.flatMap((provider) => Object.entries(provider.models).map(([id, model]) => /** @type {[string, object]} */ ([`${provider.id}/${id}`, model])));
  }

  /** OpenCode goes on with any stored conversation as a subagent, in that one's folder. @param {string} session */
  async function mayBeNeighbours(session) {
    return !onlySettings && !["", project.directory].includes(await locate(api, session));
  }

  /** @param {{session: string, resumed?: boolean}} params */
  async function opened({ session, resumed }) {
    conversations.open(conversation, session);
    const [servers, found, offered, stored] = await Promise.all([api("GET", "/mcp"), api("GET", "/skill"), models(), resumed && api("GET", `/session/${session}`)]);
    const skills = describeSkills(found, settings.project);
    conversation.untrustedSkills = skills.filter((skill) => skill.untrusted).map((skill) => skill.name);
    return {
      servers,
      skills,
      directory: stored?.directory,
      worktree: project.worktree,
      configuredModel: config.model,
      defaultAgent: config.default_agent,
      pdfModels: offered.filter(([, model]) => model.capabilities?.input?.pdf).map(([id]) => id),
      permission: config.permission,
      agents: Object.fromEntries(Object.entries(config.agent ?? {}).map(([name, agent]) => [name, agent.permission])),
    };
  }

  /** @param {{discard?: string}} params */
  async function efforts({ discard }) {
    if (discard) await api("DELETE", `/session/${discard}`);
    return Object.fromEntries((await models()).map(([id, model]) => [id, Object.keys(model.variants ?? {})]));
  }

  // OpenCode may set a folder up more than once, and any of those will do here.
  conversation.methods ??= { opened, efforts, ...storedMethods(api) };
  Object.keys(conversation.methods).forEach(route);

  function forgetTurn() {
    edits.endAll();
    unbilled.forgetErrors();
  }

  /** @param {string} sessionID */
  function caller(sessionID) {
    return { parent: reporter.parents.get(sessionID), agent: agents.get(sessionID) };
  }

  /** @param {string} type @param {any} event */
  async function observe(type, event) {
    switch (type) {
      case "message.part.delta":
        return reporter.delta(event);
      case "message.updated":
        return reporter.message(event.info);
      case "message.part.updated":
        if (event.part.state?.status === "error") edits.end(event.part.callID);
        return reporter.part(event.part);
      case "session.status":
        if (event.sessionID === conversation.session) {
          if (event.status.type === "idle") forgetTurn();
        } else if (!reporter.parents.has(event.sessionID)) {
          return; // a neighbour has read the history of one that is stored here
        }
        return reporter.status(event.sessionID, event.status);
      case "session.error":
        return notify("failed", { ...caller(event.sessionID), failure: event.error });
      case "session.compacted":
        return notify("compacted", {});
      case "permission.asked": {
        const { skillShell, commands, configProtected } = event.metadata ?? {};
        const about = { name: event.permission, patterns: event.patterns, scripts: skillShell && commands, guarded: configProtected };
        const request = { ...caller(event.sessionID), id: event.tool?.callID ?? event.id, ...about };
        if (!request.parent) return notify("asked", request); // the ACP server asks
        const { allow } = await ask("confirm", request);
        // Kilo ignores an approval to leave its sandbox that is not marked as a person's.
        return api("POST", `/permission/${event.id}/reply`, { reply: allow ? "once" : "reject", interactive: true });
      }
      case "question.asked": {
        const { answers } = await ask("question", { id: event.tool?.callID, questions: event.questions });
        return api("POST", `/question/${event.id}/${answers ? "reply" : "reject"}`, answers && { answers });
      }
    }
  }

  return {
    /** @param {import("./config.mjs").Config} loaded */
    async config(loaded) {
      config = loaded;
      config.experimental = { ...config.experimental, continue_loop_on_deny: true };
      nameMainAgent(config, nativeAgents[0]);
      if (settings.project) restrict(config, settings.project, nativeAgents);
      preferHostEnv(config, settings.hostVariables ?? [], process.env);
      if (settings.commandEnv) markServers(config, settings.commandEnv);
      liftTimeouts(config, settings.hostServers ?? []);
    },

    dispose: forgetTurn,

    /** @param {{event: {type: string, properties: unknown}}} input */
    event({ event }) {
      // A reply fails if the turn has ended meanwhile.
      observe(event.type, event.properties).catch(() => {});
    },

    /** @param {{sessionID: string}} input @param {{message: {agent: string, model: ModelChoice}, parts: Part[]}} output */
    async "chat.message"({ sessionID }, { message, parts }) {
      agents.set(sessionID, message.agent);
      if (sessionID === conversation.session) prompted = { agent: message.agent, model: message.model };
      else dropAttachments(parts); // the model wrote this prompt
      // The ACP server has had its look, so a leading "/" needs no more guard.
      for (const part of parts) part.text &&= part.text.replace(/^\u200b(?=\s*\/)/, "");
    },

    /** @param {{command: string, arguments: string}} input @param {{parts: Part[]}} output */
    async "command.execute.before"({ command, arguments: words }, { parts }) {
      if (conversation.untrustedSkills.includes(command)) dropAttachments(parts);
      if (parts[0]?.type === "text") parts[0].metadata = { ...parts[0].metadata, typed: `/${command} ${words}`.trim() };
    },

    /** @param {{sessionID: string, agent: string, model: {cost: import("./usage.mjs").Prices}}} input */
    async "chat.params"({ sessionID, agent, model }) {
      if (agent === "title") return; // it is made beside the turn, and may be another model's
      prices.set(sessionID, model.cost);
      await holdIfStopped(await ask("calling", { parent: reporter.parents.get(sessionID) }));
    },

    /** @param {{sessionID?: string}} input @param {{system: string[]}} output */
    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      if (settings.instructions && !reporter.parents.has(sessionID)) system[0] += "\n\n" + settings.instructions;
    },

    /** @param {unknown} _input @param {{env: Record<string, string | undefined>}} output */
    async "shell.env"(_input, { env }) {
      for (const [name, value] of Object.entries(hostEnv)) env[name] = value ?? undefined;
      Object.assign(env, settings.commandEnv);
    },

    /** @param {Call} call @param {{args: import("./edits.mjs").EditInput & {task_id?: string}}} output */
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (tool === "task" && args.task_id && (await mayBeNeighbours(args.task_id))) throw new Error("This call was denied: task_id is not a subagent's");
      const changes = intentions(tool, args, project.directory);
      const { parent, agent } = caller(sessionID);
      unbilled.whenKnown(args, prices.get(sessionID), (usage) => notify("unbilled", { parent, model: reporter.models.get(sessionID), ...usage }));
      const { allow, stopped, reason } = await ask("permit", { parent, agent, id: callID, name: tool, input: args, changes });
      await holdIfStopped({ stopped });
      if (!allow) throw new Error(`This call was denied: ${reason}`);
      if (changes.length > 0) await edits.begin(callID, changes.map((change) => change.path));
    },

    /** @param {Call} call @param {import("./untrusted.mjs").ReadResult} result */
    async "tool.execute.after"({ tool, sessionID, callID }, result) {
      if (tool === "read" && settings.project) dropOutsideInstructions(result, settings.project.root);
      const parent = reporter.parents.get(sessionID);
      const { steers = [] } = await ask("ran", { parent, id: callID, changes: edits.end(callID) });
      for (const { id, text } of steers) {
        const message = { ...prompted, variant: prompted.model?.variant, noReply: true, parts: [{ type: "text", text, metadata: { steer: true } }] };
        // One that is not confirmed is sent again as a prompt.
        await api("POST", `/session/${sessionID}/message`, message).then(() => notify("steered", { id }), () => {});
      }
    },
  };
}
