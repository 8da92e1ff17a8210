// Loaded into pi only where the project has a .pi/commands folder. pi renames it
// as it starts, before any extension runs, and has no setting against that.
"use strict";
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");

const { renameSync } = fs;
const commands = path.resolve(".pi", "commands");

fs.renameSync = (from, to) => {
  if (from === commands) throw new Error("the host keeps the project as it is");
  renameSync(from, to);
};
syncBuiltinESMExports();
