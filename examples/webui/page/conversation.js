/** @import {Chat, Item, Tool, Turn} from './types.js' */
import { diffView, shortPath } from './diff.js';
import { el, patch, plain, prose, scrollable, terminalText } from './dom.js';
import { reviewView } from './review.js';

/** @type {Record<string, string>} */
const verbs = { read: 'Read', edit: 'Edit', execute: 'Run', search: 'Search', fetch: 'Fetch', task: 'Delegate' };

/** @type {Record<string, string>} */
const stops = {
  interrupted: 'Stopped.',
  max_tokens: 'The answer reached its length limit.',
  max_turns: 'The agent reached its limit of steps.',
  budget: 'The turn has spent its budget.',
  refusal: 'The model refused.',
  empty: 'The agent said nothing.',
};

/** @type {Record<string, string>} */
const failures = {
  crashed: 'The agent quit unexpectedly. Your next message starts it again.',
  auth: 'The agent is not signed in.',
  rate_limited: 'The agent has reached a usage limit.',
  context_exceeded: 'The conversation is too long for the model.',
  timeout: 'The agent took too long.',
  session_busy: 'This conversation is open in another program.',
};

/** @typedef {{root: HTMLElement, head: HTMLElement, body: HTMLElement, children: HTMLElement}} Block */

/** Draws a transcript, and keeps it up to date by the keys of its turns and items. */
export class Conversation {
  /** @type {Map<number, Block>} */
  #blocks = new Map();

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
  }

  /**
   * @param {Chat} chat What has changed.
   * @param {string} dir The folder that paths are shown from.
   */
  update({ transcript, markup, reviews = [] }, dir) {
    for (const turn of transcript.turns ?? []) {
      const block = this.#turn(turn.key);
      block.root.dataset.status = turn.status;
      patch(block.head, ...ending(turn));
      for (const item of turn.items ?? []) this.#item(item, block.children, markup, dir);
    }
    for (const review of reviews) this.#turn(review.turn).body.replaceChildren(...reviewView(review));
  }

  /** @param {number} key */
  #turn(key) {
    return this.#block(key, this.root, () => {
      const [children, head, body] = [el('div', 'items'), el('div', 'ending'), el('div', 'body')];
      return { root: el('section', 'turn', children, head, body), head, body, children };
    });
  }

  /**
   * @param {number} key
   * @param {HTMLElement} parent
   * @param {() => Block} create
   */
  #block(key, parent, create) {
    let block = this.#blocks.get(key);
    if (!block) {
      this.#blocks.set(key, (block = create()));
      parent.append(block.root);
    }
    return block;
  }

  /**
   * @param {Item} item
   * @param {HTMLElement} parent
   * @param {Chat['markup']} markup
   * @param {string} dir
   */
  #item(item, parent, markup, dir) {
    const { root, head, body, children } = this.#block(item.key, parent, () => newBlock(item));
    const text = item.text ?? '';
    root.dataset.status = item.status;
    if (item.tool) {
      if (item.tool.answers && !body.querySelector('.answers')) root.toggleAttribute('open', true);
      patch(head, ...toolHead(item.tool, dir));
      patch(body, ...toolBody(item.tool, item.status, dir));
    } else {
      if (item.type === 'thinking') patch(head, el('span', 'verb', 'Thinking'), el('span', 'subject', text.slice(0, 300)));
      patch(body, item.key in markup ? prose(markup[item.key]) : text);
    }
    for (const child of item.items ?? []) this.#item(child, children, markup, dir);
  }
}

/**
 * @param {Item} item
 * @returns {Block}
 */
function newBlock(item) {
  const [head, body, children] = [el('summary', ''), el('div', 'body'), el('div', 'items')];
  if (!item.tool && item.type !== 'thinking') return { root: el('div', item.type, body), head, body, children };
  const root = el('details', item.type, head, children, body);
  root.open = ['edit', 'execute', 'task'].includes(item.tool?.kind ?? '');
  return { root, head, body, children };
}

/**
 * @param {Tool} tool
 * @param {string} dir
 */
function toolHead(tool, dir) {
  const paths = tool.kind === 'read' || tool.kind === 'edit' ? tool.paths : undefined;
  const subject = paths?.map((path) => shortPath(path, dir)).join(', ') ?? plain(tool.command ?? tool.title ?? '');
  if (tool.answers) return [el('span', 'mark'), el('span', 'verb gap', 'Question')];
  const parts = [el('span', 'mark'), el('span', 'verb', verbs[tool.kind ?? ''] ?? 'Tool'), el('span', tool.command ? 'subject whole' : 'subject', subject)];
  if (tool.exitCode) parts.push(el('span', 'badge bad', `exit ${tool.exitCode}`));
  if (tool.permission) parts.push(tool.permission.allowed ? el('span', 'badge', 'allowed') : el('span', 'badge bad', 'denied'));
  return parts;
}

/**
 * @param {Tool} tool
 * @param {string} status
 * @param {string} dir
 */
function toolBody(tool, status, dir) {
  if (tool.answers) {
    const said = tool.answers.flatMap(({ question, values, given }) => [el('dt', '', question), el('dd', '', values?.join(', ') ?? (given ? 'Accepted' : 'Declined'))]);
    return [el('dl', 'answers', ...said)];
  }
  if (tool.diffs && status !== 'failed') return tool.diffs.map((diff) => diffView(diff, dir));
  const parts = [];
  if (tool.input && !verbs[tool.kind ?? '']) parts.push(scrollable(el('pre', 'output', JSON.stringify(tool.input, null, 2))));
  // A running command shows its tail.
  const output = status === 'running' ? tool.output?.slice(-4000) : tool.output || tool.permission?.reason;
  if (output) parts.push(scrollable(el('pre', 'output', el('span', '', terminalText(output)))));
  return parts;
}

/** @param {Turn} turn */
function ending(turn) {
  const { error, stopReason = '', undelivered = [] } = turn;
  const parts = undelivered.map((text) => /** @type {HTMLElement} */ (el('p', '', `Not delivered: ${text}`)));
  if (stops[stopReason]) parts.push(el('p', '', stops[stopReason]));
  if (error) {
    const details = [error.message, error.stderr].map((text) => text && el('pre', '', terminalText(text)));
    parts.push(el('div', 'error', el('strong', '', failures[error.kind] ?? 'The turn failed.'), ...details));
  }
  return parts;
}
