// Stored conversations. stored.go is the other side.

/**
 * @typedef {object} Part
 * @property {string} type
 * @property {string} [id]
 * @property {string} [text]
 * @property {boolean} [synthetic] OpenCode wrote it
 * @property {boolean} [auto] of a compaction: nobody asked for it
 * @property {string} [command] of a subtask
 * @property {{steer?: boolean, typed?: string}} [metadata] our own notes: typed is the command that it came from
 * @property {string} [callID]
 * @property {{start: number}} [time]
 * @property {{time?: {start: number, end?: number}}} [state]
 *
 * @typedef {{info: {id: string, role: string, time: {created: number}}, parts: Part[]}} Message
 */

/** Returns what the host sent, if a message of the user's begins a turn. @param {Part[]} parts */
function promptText(parts) {
  const written = parts.filter((part) => !part.synthetic && !part.auto && !part.metadata?.steer);
  if (written.length === 0) return undefined;
  const [{ type, command, metadata }] = written;
  if (type === "compaction") return "/compact";
  if (type === "subtask") return `/${command}`;
  return metadata?.typed ?? written.map((part) => part.text ?? "").join("");
}

/**
 * Returns the folder that a stored conversation works in, or "" if there is none. The
 * server would load that folder for the call, if it knew the id in its encoded form.
 * @param {import("./server.mjs").API} api @param {string} session
 */
export async function locate(api, session) {
  if (!session.startsWith("ses_")) return "";
  try {
    return (await api("GET", `/session/${encodeURIComponent(session).replace("_", "%5F")}`)).directory;
  } catch (error) {
    if (error instanceof Error && error.cause === 404) return "";
    throw error;
  }
}

/** Returns the methods that the host may call. @param {import("./server.mjs").API} api */
export function storedMethods(api) {
  /** @param {string} session */
  const route = (session) => `/session/${encodeURIComponent(session)}`;
  /** @param {string} session @returns {Promise<Message[]>} */
  const messages = (session) => api("GET", `${route(session)}/message`);

  return {
    /** @param {{title: string}} params a conversation whose title starts so is named by its first prompt */
    async sessions({ title: untitled }) {
      /** @type {{id: string, directory: string, title: string, time: {updated: number}}[]} */
      const sessions = await api("GET", `/session?roots=true&limit=${Number.MAX_SAFE_INTEGER}`);
      for (const session of sessions.filter(({ title }) => title.startsWith(untitled))) {
        const [first] = await messages(session.id).catch(() => []); // it may just have been deleted
        session.title = (first && promptText(first.parts)) || session.title;
      }
      return sessions.map(({ id, directory, title, time }) => ({ id, directory, title, updated: time.updated }));
    },

    /** @param {{session: string}} params */
    async exists({ session }) {
      if (!session.startsWith("ses")) return false; // the server takes any other for a fault of its own
      try {
        return (await api("GET", route(session))).id === session;
      } catch (error) {
        if (error instanceof Error && error.cause === 404) return false;
        throw error;
      }
    },

    /** @param {{session: string, title: string}} params */
    rename: ({ session, title }) => api("PATCH", route(session), { title }).then(() => true),

    /** @param {{session: string}} params */
    remove: ({ session }) => api("DELETE", route(session)),

    /** @param {{session: string}} params */
    async times({ session }) {
      /** @type {Record<"began" | "ended", Record<string, number | undefined>>} */
      const { began, ended } = { began: {}, ended: {} };
      for (const { info, parts } of await messages(session)) {
        began[info.id] = info.time.created;
        for (const { type, id = "", callID = "", time, state } of parts) {
          if (type === "reasoning") began[id] = time?.start;
          if (type === "tool") [began[callID], ended[callID]] = [state?.time?.start, state?.time?.end];
        }
      }
      return { began, ended };
    },

    /** @param {{session: string}} params */
    async prompts({ session }) {
      const users = (await messages(session)).filter(({ info }) => info.role === "user");
      return users.map(({ info, parts }) => ({ id: info.id, text: promptText(parts) })).filter(({ text }) => text !== undefined);
    },

    /** The last goes first, so that what is left is always a conversation. @param {{session: string, message: string}} params */
    async forget({ session, message }) {
      const ids = (await messages(session)).map(({ info }) => info.id);
      if (!ids.includes(message)) throw new Error(`the conversation has no message ${message}`);
      for (const id of ids.slice(ids.indexOf(message)).reverse()) {
        if (!(await api("DELETE", `${route(session)}/message/${id}`))) throw new Error("the conversation is busy");
      }
      return true;
    },
  };
}
