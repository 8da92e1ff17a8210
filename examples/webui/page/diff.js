/** @import {Diff} from './types.js' */
import { el, plain, scrollable } from './dom.js';

/** @typedef {{kind: string, number: string, text: string}} Row */

/** @type {Record<string, string>} */
const kinds = { '+': 'added', '-': 'removed', ' ': 'same' };

/**
 * @param {string} patch A unified diff.
 * @returns {Row[]}
 */
function rows(patch) {
  const lines = patch.replace(/\r?\n$/, '').split(/\r?\n/);
  const first = lines.findIndex((line) => line.startsWith('@@'));
  if (first < 0) return lines.filter((text) => !/^(--- |\+\+\+ |$)/.test(text)).map((text) => ({ kind: 'note', number: '', text }));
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
function tally(changed) {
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

/** @param {Diff} diff */
export const deletes = (diff) => /^--- .*\n\+\+\+ \/dev\/null\n/.test(diff.patch);

/**
 * Says what became of a file.
 * @param {string} patch
 * @param {string} kind
 */
export function outcome(patch, kind) {
  if (kind === 'deleted') return el('span', 'badge bad', 'deleted');
  const changed = rows(patch);
  return el('span', 'tally', kind === 'added' && el('span', 'badge', 'new'), changed.length > 0 && tally(changed));
}

/** @param {string} patch */
export function diffLines(patch) {
  const lines = scrollable(el('div', 'lines'));
  for (const row of rows(patch)) lines.append(el('div', row.kind, el('span', 'number', row.number), el('span', 'code', plain(row.text))));
  return lines;
}

/**
 * @param {Diff} diff
 * @param {string} dir
 */
export function diffView(diff, dir) {
  const kind = deletes(diff) ? 'deleted' : diff.patch.startsWith('--- /dev/null\n') ? 'added' : 'changed';
  return el('figure', 'diff', el('figcaption', '', shortPath(diff.path, dir), outcome(diff.patch, kind)), diffLines(diff.patch));
}
