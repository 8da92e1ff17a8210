/** @import {PermissionRequest, Question, QuestionRequest, State} from './types.js' */
import { diffView, shortPath } from './diff.js';
import { el, plain, prose } from './dom.js';

/**
 * Shows what waits for the user. A card that is already there is left alone, with
 * whatever has been typed into it.
 * @param {HTMLElement} root
 * @param {NonNullable<State['waiting']>} waiting
 * @param {string} dir
 * @param {(reply: object) => void} send
 */
export function showRequests(root, waiting, dir, send) {
  for (const card of [...root.children]) if (!waiting.some(({ id }) => id === card.id)) card.remove();
  for (const { id, permission, question } of waiting) {
    if (document.getElementById(id)) continue;
    const card = permission
      ? permissionCard(permission, dir, (decision) => send({ id, decision }))
      : questionCard(question ?? { kind: 'input' }, (answer) => send({ id, answer }));
    card.id = id;
    root.append(card);
  }
}

/**
 * @param {string} label
 * @param {string} className
 * @param {() => void} onClick
 */
function button(label, className, onClick) {
  const element = el('button', className, label);
  element.type = 'button';
  // The second half of a double click could land on the card that came next.
  element.addEventListener('click', (event) => event.detail > 1 || onClick());
  return element;
}

/**
 * @param {PermissionRequest} call
 * @param {string} dir
 * @param {(decision: {allow: boolean, remember?: boolean, reason?: string}) => void} decide
 */
function permissionCard(call, dir, decide) {
  const { command, diffs = [], paths = [] } = call;
  const title = command ? 'Run this command?' : call.kind === 'edit' ? 'Make this change?' : `Use ${plain(call.name ?? 'this tool')}?`;
  const others = paths.filter((path) => !diffs.some((diff) => diff.path === path));
  const reason = el('input', 'gap');
  reason.placeholder = reason.ariaLabel = 'If you deny it, say why (optional)';
  return el('div', 'request',
    el('h2', '', title),
    command && el('pre', 'command', plain(command)),
    ...diffs.map((diff) => diffView(diff, dir)),
    others.length > 0 && el('pre', '', others.map((path) => shortPath(path, dir)).join('\n')),
    !command && diffs.length === 0 && el('pre', '', plain(JSON.stringify(call.input, null, 2) ?? call.title ?? '')),
    call.dir && call.dir !== dir && el('div', 'caution', `It runs in ${plain(call.dir)}`),
    call.leavesSandbox && el('div', 'caution', 'It runs outside the sandbox.'),
    call.rule && el('div', 'caution', `This setting asks first: ${plain(call.rule)}`),
    el('div', 'controls',
      button('Allow', 'primary', () => decide({ allow: true })),
      button('Allow this from now on', '', () => decide({ allow: true, remember: true })),
      button('Deny', '', () => decide({ allow: false, reason: reason.value })),
      reason));
}

/**
 * @param {QuestionRequest} request
 * @param {(answer: {accept: boolean, values?: Record<string, string[]>}) => void} answer
 */
function questionCard(request, answer) {
  const isPlan = request.kind === 'plan';
  const questions = request.questions ?? [];
  const card = el('form', 'request',
    el('h2', '', isPlan ? 'Go ahead with this plan?' : `${request.server ?? 'The agent'} asks`),
    request.text && prose(request.text),
    ...questions.map(field),
    el('div', 'controls', el('button', 'primary', isPlan ? 'Approve' : 'Answer'), button('Decline', '', () => answer({ accept: false }))));
  card.addEventListener('submit', (event) => {
    event.preventDefault();
    const form = new FormData(card);
    const values = questions.flatMap((question, i) => {
      const given = form.getAll(`q${i}`).map(String).filter(Boolean);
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
