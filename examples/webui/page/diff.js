/** @import {Diff} from './types.js' */
import { el, plain } from './dom.js';

/** @typedef {{kind: string, number: string, text: string}} Row */

/** @type {Record<string, string>} */
const kinds = { '+': 'added', '-': 'removed', ' ': 'same' };

/**
 * @param {string} patch A unified diff.
 * @returns {Row[]}
 */
export function rows(patch) {
  const lines = patch.replace(/\r?\n$/, '').split(/\r?\n/);
  const first = lines.findIndex((line) => line.startsWith('@@'));
  if (first < 0) return lines.map((text) => ({ kind: 'note', number: '', text }));
  let before = 0;
  let after = 0;
  return lines.slice(first).flatMap((line, i) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = kinds[line.charAt(0)];
    if (!kind) return i === 0 ? [] : { kind: 'note', number: '', text: line };
    const number = kind === 'removed' ? before : after;
    if (kind !== 'added') before++;
    if (kind !== 'removed') after++;
    return { kind, number: String(number), text: line.slice(1) };
  });
}

/** @param {Row[]} changed */
export function tally(changed) {
  const count = (/** @type {string} */ kind) => changed.filter((row) => row.kind === kind).length;
  return el('span', 'tally', el('span', 'added', `+${count('added')}`), el('span', 'removed', `−${count('removed')}`));
}

/**
 * @param {string} path
 * @param {string} dir
 */
export function shortPath(path, dir) {
  const inside = path.startsWith(dir) && /^[/\\]/.test(path.slice(dir.length));
  return plain(inside ? path.slice(dir.length + 1) : path);
}

/**
 * @param {Diff} diff
 * @param {string} dir
 */
export function diffView(diff, dir) {
  const changed = rows(diff.patch);
  const lines = el('div', 'lines');
  for (const row of changed) lines.append(el('div', row.kind, el('span', 'number', row.number), el('span', 'code', plain(row.text))));
  return el('figure', 'diff', el('figcaption', '', shortPath(diff.path, dir), tally(changed)), lines);
}
