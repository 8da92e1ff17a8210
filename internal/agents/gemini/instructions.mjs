// Lets AGENTS.md stand in for GEMINI.md, in those folders that have only the former.

import fs from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { perConversation } from "../geminicore/conversation.mjs";
import { patch } from "../geminicore/core.mjs";

/** How long a search may hold up the next. One that is stuck reading a file has by then used its list. */
const MAX_TURN_MS = 2000;

/**
 * Gemini has one list of file names for the process, and reads it late. So the
 * conversations take turns to look for their files, each with its own list.
 * @param {any} core is called once Gemini has read its settings
 */
export function findAgentsFile(core) {
  /** @type {string[]} */
  const usual = core.getAllGeminiMdFilenames();
  const names = perConversation(({ dir }) => {
    const present = (/** @type {string} */ name) => fs.existsSync(path.join(dir, name));
    return present("AGENTS.md") && !usual.some(present) ? [...usual, "AGENTS.md"] : usual;
  });
  /** @type {Promise<unknown>} */
  let previous = Promise.resolve();
  for (const name of ["discoverMemoryPaths", "discoverContext"]) {
    patch(core.MemoryContextManager.prototype, name, (_, discover, ...args) => {
      const found = previous.then(() => {
        core.resetGeminiMdFilename(names());
        return discover(...args);
      });
      previous = previous.then(() => Promise.race([found.catch(() => {}), setTimeout(MAX_TURN_MS, undefined, { ref: false })]));
      return found;
    });
  }
}

/** Returns settings with which a new Config leaves the list of file names as it is. @param {any} settings */
export function keepingFileNames(settings) {
  return { ...settings, context: { ...settings.context, fileName: [] } };
}
