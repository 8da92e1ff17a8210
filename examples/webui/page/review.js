/** @import {Change, Review} from './types.js' */
import { act } from './daemon.js';
import { diffLines, outcome } from './diff.js';
import { button, byId, el, plain } from './dom.js';

/**
 * Shows a turn's net changes to the folder.
 * @param {Review} review
 */
export function reviewView({ turn, files: count, changes = [], problem, overlaps, undone, forgotten }) {
  if (problem) return [el('p', 'remark', `The changes to files are not known: ${problem}`)];
  if (changes.length === 0) return [];
  const files = count === 1 ? '1 file' : `${count} files`;
  const toggle = () => act('undo', { turn, undone: !undone }).then(() => byId('text', HTMLElement).focus());
  const memory = forgotten ? 'The agent has forgotten this turn.' : undone && 'The agent still remembers this turn.';
  return [el('div', 'changes',
    el('div', 'controls', el('strong', 'gap', undone ? `Undone: ${files}` : `${files} changed`), button(undone ? 'Redo' : 'Undo', '', toggle)),
    memory && el('p', 'remark', memory),
    overlaps && el('p', 'remark caution', 'Another turn ran at the same time. Its changes are among these, and Undo takes them back too.'),
    ...changes.map(changeView),
    count > changes.length && el('p', 'remark', `${count - changes.length} more are not shown.`))];
}

/** @param {Change} change */
function changeView({ path, kind, diff = '', unsaved }) {
  const details = el('details', 'diff', el('summary', '', el('span', 'subject', plain(path)), unsaved && el('span', 'badge bad', 'cannot be undone'), outcome(diff, kind)));
  const why = unsaved ? 'It is too large to save, cannot be read, or may be the only copy of a file that was not saved.' : 'There are no lines to show: it is empty, binary or large, or only its mode has changed.';
  // Drawn when it is opened, since a turn can change thousands of files.
  details.addEventListener('toggle', () => details.append(diff.includes('\n@@') ? diffLines(diff) : el('p', 'remark', why)), { once: true });
  return details;
}
