/** @import {Diff, Item, Tool, Turn} from './types.js' */
import { diffView, shortPath } from './diff.js';
import { el, plain, prose } from './dom.js';

/** @type {Record<string, string>} */
const verbs = { read: 'Read', edit: 'Edit', execute: 'Run', search: 'Search', fetch: 'Fetch', task: 'Delegate' };

/** @type {Record<string, string>} */
const stops = {
  interrupted: 'Stopped.',
  max_tokens: 'The answer reached its length limit.',
  max_turns: 'The agent reached its limit of steps.',
  refusal: 'The model refused.',
  empty: 'The agent said nothing.',
};

/** @typedef {{root: HTMLElement, head: HTMLElement, body: HTMLElement, children: HTMLElement}} Block */

/** Draws a transcript, and keeps it up to date by the keys of its turns and items. */
export class Conversation {
  /** @type {Map<number, Block>} */
  #blocks = new Map();
  /** @type {Map<number, Diff[]>} The changes that were made, by item. */
  diffs = new Map();
  /** The folder that paths are shown from. */
  dir = '';

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    root.replaceChildren();
  }

  /** @param {Turn[]} turns What has changed. */
  update(turns) {
    for (const turn of turns) {
      const block = this.#block(turn.key, this.root, () => {
        const [children, body] = [el('div', 'items'), el('div', 'ending')];
        return { root: el('section', 'turn', children, body), head: body, body, children };
      });
      block.root.dataset.status = turn.status;
      block.body.replaceChildren(...ending(turn));
      for (const item of turn.items ?? []) this.#item(item, block.children);
    }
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
   */
  #item(item, parent) {
    const { root, head, body, children } = this.#block(item.key, parent, () => newBlock(item));
    const text = item.text ?? '';
    root.dataset.status = item.status;
    if (item.tool) {
      head.replaceChildren(...toolHead(item.tool, this.dir));
      body.replaceChildren(...toolBody(item.tool, item.status, this.dir));
      if (item.tool.diffs) this.diffs.set(item.key, item.tool.diffs);
    } else if (item.type === 'thinking') {
      head.replaceChildren(el('span', 'verb', 'Thinking'), el('span', 'subject', text.slice(0, 300)));
      body.replaceChildren(prose(text));
    } else {
      body.replaceChildren(item.type === 'assistant' ? prose(text) : text);
    }
    for (const child of item.items ?? []) this.#item(child, children);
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
  const parts = [el('span', 'mark'), el('span', 'verb', verbs[tool.kind ?? ''] ?? 'Tool'), el('span', 'subject', subject)];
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
  if (tool.diffs) return tool.diffs.map((diff) => diffView(diff, dir));
  const parts = [];
  if (tool.input && !verbs[tool.kind ?? '']) parts.push(el('pre', 'output', JSON.stringify(tool.input, null, 2)));
  // A running command shows its tail. Colour codes would only be noise here.
  const output = status === 'running' ? tool.output?.slice(-4000) : tool.output || tool.permission?.reason;
  if (output) parts.push(el('pre', 'output', el('span', '', output.replace(/\x1b\[[0-9;]*m/g, '').trimEnd())));
  return parts;
}

/** @param {Turn} turn */
function ending(turn) {
  const { error, stopReason = '', undelivered = [] } = turn;
  const parts = undelivered.map((text) => /** @type {HTMLElement} */ (el('p', '', `Not delivered: ${text}`)));
  if (stops[stopReason]) parts.push(el('p', '', stops[stopReason]));
  if (error) parts.push(el('div', 'error', el('strong', '', error.kind.replaceAll('_', ' ')), error.message, error.stderr && el('pre', '', error.stderr)));
  return parts;
}
