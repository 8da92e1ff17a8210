// Bun loads this ahead of Cline, which over ACP looks for an API key only in its
// environment. It gives Cline the saved key in a way that no command inherits.

import { readSettings, restoreEnv } from "../../shim/channel.mjs";

/** @type {{key: string, hostEnv: Record<string, string | null>}} */
const { key, hostEnv } = readSettings();

for (const [name, value] of Object.entries(hostEnv)) restoreEnv(name, value);

// A child gets a copy of process.env, and so nothing that is not enumerable.
delete process.env.CLINE_API_KEY;
Object.setPrototypeOf(process.env, Object.create(Object.getPrototypeOf(process.env), { CLINE_API_KEY: { value: key } }));
