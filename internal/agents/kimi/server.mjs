// Mends what Kimi's ACP server does with prompts, cancels, questions and history.

import { methods } from "../../shim/channel.mjs";
import { failure, isPrompt, reportServer } from "./events.mjs";
import { agents, callID, host, kimi, service, wrap } from "./services.mjs";

export function mendServer() {
  // Behind a turn of Kimi's own, a prompt would be answered at once and run unseen.
  // And /compact only starts its work.
  wrap(kimi.AcpSession, "prompt", async (_, prompt, blocks) => {
    const loop = service(kimi.IAgentLoopService);
    if (loop.snapshot().state === "running") await loop.settled();
    const result = await prompt(blocks);
    const compaction = service(kimi.IAgentFullCompactionService).compacting;
    if (compaction?.trigger === "manual") await compaction.promise.catch((/** @type {unknown} */ error) => host.notify("ended", failure(error)));
    return result;
  });
  // It would stop neither of those.
  wrap(kimi.AcpSession, "cancel", (session, cancel) => {
    if (session.driver || !agents.has("main")) return cancel();
    cancel();
    service(kimi.IAgentLoopService).cancel();
    service(kimi.IAgentFullCompactionService).cancel();
  });
  // The host puts U+200B before a "/" that starts no command, which is settled by now.
  wrap(kimi.AcpSession, "preparePromptContent", (_, prepare, [first, ...rest]) =>
    prepare([first.text ? { ...first, text: first.text.replace(/^\u200b(?=\s*\/)/, "") } : first, ...rest]),
  );
  // Over ACP, the wording of a question is lost, and an answer must be one of the choices.
  wrap(kimi.AcpInteractionBridge, "handleQuestion", async (_, __, { toolCallId, questions }) => {
    const { answers } = await host.ask("question", { id: callID("main", toolCallId), questions });
    return answers ?? null;
  });
  wrap(kimi.AcpSession, "replayHistory", async (session) => {
    const messages = service(kimi.IAgentContextMemoryService).get().flatMap(asSpoken);
    for (const update of kimi.projectHistoryToSessionUpdates(session.sessionId, messages)) await session.conn.sessionUpdate(update);
  });

  methods.opened = async () => {
    service(kimi.IAgentMcpService).list().forEach(reportServer);
    /** @type {{source: string, dir: string}[]} */
    const skills = service(kimi.ISessionSkillCatalog).catalog.listSkills();
    // Not those of extra_skill_dirs, which may name a link of the project's.
    const ofUser = skills.filter((skill) => skill.source === "user" || skill.source === "plugin");
    return { readable: [service(kimi.ISessionContext).sessionDir, ...ofUser.map((skill) => skill.dir)] };
  };
}

/** Leaves out what Kimi has stored in the user's name, and shows a skill as its command. @param {any} message */
export function asSpoken(message) {
  if (message.role !== "user") return [message];
  if (!isPrompt(message.origin)) return [];
  const { skillName, skillArgs = "" } = message.origin ?? {};
  return [skillName ? { ...message, content: [{ type: "text", text: `/${skillName} ${skillArgs}`.trim() }] } : message];
}
