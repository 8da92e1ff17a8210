// Copies a stored conversation under new ids, wherever in a home a CLI keeps it: in
// files that are named for it, in the rows of SQLite databases, and in indexes.
// It is JavaScript because Node, which the CLIs need anyway, has SQLite built in.
//
// Arguments: the home, the conversation's id, and the number of copies.
import fs from "node:fs";
import path from "node:path";
import { DatabaseSync } from "node:sqlite";

const [home, id, count] = process.argv.slice(2);

// A copy's id differs in its first eight hexadecimal digits, which are all that some
// CLIs put in a file's name. It keeps its length, since databases hold offsets into files.
const digits = id.slice(id.search(/[0-9a-f]{8}/)).slice(0, 8);
const copies = Array.from({ length: Number(count) }, (_, i) => {
  const own = String(10_000_000 + i);
  return { digits: own, id: id.replace(digits, own) };
});

/** @param {string} name @param {string} text */
function copyFile(name, text) {
  for (const copy of copies) {
    const target = path.join(home, name.replaceAll(digits, copy.digits));
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, text.replaceAll(id, copy.id), "latin1");
  }
}

/** @param {string} file @param {string} text */
function copyLines(file, text) {
  const lines = text.split("\n").filter((line) => line.includes(id)).join("\n") + "\n";
  fs.appendFileSync(file, copies.map((copy) => lines.replaceAll(id, copy.id)).join(""), "latin1");
}

/** @param {string} file @param {string} text */
function copyEntries(file, text) {
  /** @param {string} _ @param {any} value */
  const withCopies = (_, value) => {
    if (value?.[id]) {
      const entry = JSON.stringify(value[id]);
      for (const copy of copies) value[copy.id] = JSON.parse(entry.replaceAll(id, copy.id));
    }
    return value;
  };
  fs.writeFileSync(file, JSON.stringify(JSON.parse(text, withCopies)), "latin1");
}

/**
 * Returns the conversation's rows in a table, and the table's key if that is one column.
 * @param {DatabaseSync} db @param {string} table
 */
function rowsOf(db, table) {
  const rows = db.prepare(`select * from "${table}"`).all();
  const keys = db.prepare(`select name from pragma_table_info('${table}') where pk`).all();
  return {
    table,
    rows: rows.filter((row) => Object.values(row).some((value) => String(value).includes(id))),
    key: keys.length === 1 ? String(keys[0].name) : "",
  };
}

/** @param {string} file */
function copyRows(file) {
  const db = new DatabaseSync(file, { enableForeignKeyConstraints: false });
  const tables = db.prepare("select name from sqlite_master where type = 'table'").all().map(({ name }) => rowsOf(db, String(name)));
  // Messages and their parts have ids of their own, which other rows refer to.
  const ownIDs = tables.flatMap(({ rows, key }) => rows.map((row) => row[key])).filter((key) => typeof key === "string" && key !== id);
  const anyID = new RegExp([id, ...ownIDs].join("|"), "g");
  /** @param {string} text @param {(typeof copies)[0]} copy */
  const renamed = (text, copy) => text.replace(anyID, (old) => (old === id ? copy.id : old.slice(0, -8) + copy.digits));

  db.exec("begin");
  for (const { table, rows, key } of tables) {
    for (const row of rows) {
      // SQLite numbers a row whose key is left out.
      const columns = Object.keys(row).filter((column) => column !== key || typeof row[key] === "string");
      const insert = db.prepare(`insert into "${table}" (${columns.map((c) => `"${c}"`)}) values (${columns.map(() => "?")})`);
      for (const copy of copies) {
        insert.run(...columns.map((c) => row[c]).map((value) => (typeof value === "string" ? renamed(value, copy) : value)));
      }
    }
  }
  db.exec("commit");
  db.close();
}

for (const name of fs.readdirSync(home, { recursive: true, encoding: "utf8" })) {
  const file = path.join(home, name);
  if (!fs.lstatSync(file, { throwIfNoEntry: false })?.isFile()) continue;
  const text = fs.readFileSync(file, "latin1"); // which keeps every byte
  if (name.includes(digits)) copyFile(name, text);
  else if (text.startsWith("SQLite format 3")) copyRows(file);
  else if (text.includes(id) && name.endsWith(".jsonl")) copyLines(file, text);
  else if (text.includes(id) && name.endsWith(".json")) copyEntries(file, text);
}
