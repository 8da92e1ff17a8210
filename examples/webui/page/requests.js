/** @import {PermissionRequest, Question, QuestionRequest, Request} from './types.js' */
import { act } from './daemon.js';
import { deletes, diffView, shortPath } from './diff.js';
import { button, byId, el, plain, prose, scrollable } from './dom.js';

/**
 * Shows the first of the requests that wait for the user. A card that is already
 * there is left alone, with whatever has been typed into it.
 * @param {HTMLElement} root
 * @param {Request[]} waiting
 * @param {string} dir
 */
export function showRequest(root, [request], dir) {
  if (root.firstElementChild?.id === request?.id) return;
  // The focus goes where a stray Enter approves nothing.
  if (root.contains(document.activeElement)) byId('text', HTMLElement).focus();
  if (!request) return root.replaceChildren();
  const { id, permission, question = { kind: 'input' }, markup = '' } = request;
  const card = permission
    ? permissionCard(permission, dir, (decision) => act('reply', { id, decision }))
    : questionCard(question, markup, (answer) => act('reply', { id, answer }));
  root.replaceChildren(Object.assign(card, { id }));
}

/** @param {PermissionRequest} call */
function permissionTitle({ command, kind, name = 'this tool', diffs = [] }) {
  if (command) return 'Run this command?';
  if (diffs.length > 0 && diffs.every(deletes)) return diffs.length > 1 ? 'Delete these files?' : 'Delete this file?';
  return kind === 'edit' ? 'Make this change?' : `Use ${plain(name)}?`;
}

/**
 * @param {PermissionRequest} call
 * @param {string} dir
 * @param {(decision: {allow: boolean, remember?: boolean, reason?: string}) => void} decide
 */
function permissionCard(call, dir, decide) {
  const { command, diffs = [], paths = [] } = call;
  const others = paths.filter((path) => !diffs.some((diff) => diff.path === path));
  const reason = el('input', 'gap');
  reason.placeholder = reason.ariaLabel = 'If you deny it, say why (optional)';
  const card = el('form', 'request',
    el('h2', '', permissionTitle(call), diffs.length > 1 && ` (${diffs.length} files)`),
    scrollable(el('div', 'details',
      command && el('pre', 'command', plain(command)),
      ...diffs.map((diff) => diffView(diff, dir)),
      others.length > 0 && el('pre', '', others.map((path) => shortPath(path, dir)).join('\n')),
      !command && diffs.length === 0 && el('pre', '', plain(JSON.stringify(call.input, null, 2) ?? call.title ?? '')))),
    call.dir && call.dir !== dir && el('div', 'caution', `It runs in ${plain(call.dir)}`),
    call.leavesSandbox && el('div', 'caution', 'It runs outside the sandbox.'),
    call.rule && el('div', 'caution', `This setting asks first: ${plain(call.rule)}`),
    el('div', 'controls',
      button('Allow', 'primary', () => decide({ allow: true })),
      button('Allow this from now on', '', () => decide({ allow: true, remember: true })),
      button('Deny', '', () => card.requestSubmit()),
      reason));
  card.addEventListener('submit', (event) => { // Enter in the field does this too
    event.preventDefault();
    decide({ allow: false, reason: reason.value });
  });
  return card;
}

/**
 * @param {QuestionRequest} request
 * @param {string} markup
 * @param {(answer: {accept: boolean, values?: Record<string, string[]>}) => void} answer
 */
function questionCard(request, markup, answer) {
  const isPlan = request.kind === 'plan';
  const questions = request.questions ?? [];
  const card = el('form', 'request',
    el('h2', '', isPlan ? 'Go ahead with this plan?' : `${request.server ?? 'The agent'} asks`),
    scrollable(el('div', 'details', markup && prose(markup), ...questions.map(field))),
    el('div', 'controls', el('button', 'primary', isPlan ? 'Approve' : 'Answer'), button('Decline', '', () => answer({ accept: false }))));
  card.addEventListener('submit', (event) => {
    event.preventDefault();
    const form = new FormData(card);
    const values = questions.flatMap((question, i) => {
      const given = form.getAll(`q${i}`).map(String).filter((value) => value.trim());
      return given.length > 0 ? [[question.id, question.multiple ? given : given.slice(-1)]] : []; // typed words win
    });
    answer({ accept: true, values: Object.fromEntries(values) });
  });
  return card;
}

/**
 * @param {Question} question
 * @param {number} index
 */
function field(question, index) {
  const input = (/** @type {Record<string, string>} */ properties) => Object.assign(el('input', ''), { name: `q${index}` }, properties);
  const choices = (question.choices ?? []).map(({ label, description }) =>
    el('label', '', input({ type: question.multiple ? 'checkbox' : 'radio', value: label }), label, description && el('small', '', description)));
  const placeholder = choices.length > 0 ? 'Something else' : 'Your answer';
  return el('fieldset', '', el('legend', '', question.text), ...choices,
    input({ type: question.secret ? 'password' : 'text', placeholder, ariaLabel: placeholder, autocomplete: 'off' }));
}
