/** @import {Snapshot, State} from './types.js' */
import { chatId } from './daemon.js';
import { byId, el, patch } from './dom.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

// On a narrow screen the sidebar is behind a button.
const menu = byId('menu', HTMLButtonElement);
menu.addEventListener('click', () => (menu.ariaExpanded = String(menu.ariaExpanded !== 'true')));

/** @param {State} state */
export function showChats({ chats = [], offers }) {
  patch(byId('chats', HTMLElement), ...chats.map(({ id, agent, title, status }) => {
    const facts = [offers.find((offer) => offer.id === agent)?.name, status !== 'Ready' && status].filter(Boolean);
    const link = el('a', '', el('span', 'subject', title || 'Untitled'), el('small', 'subject', facts.join(' · ')));
    return el('li', '', Object.assign(link, { href: `/?chat=${encodeURIComponent(id)}`, ariaCurrent: id === chatId ? 'page' : null }));
  }));
}

/** @param {Snapshot} snapshot */
export function showSummary({ plan = [], usage = {}, session = {} }) {
  patch(byId('plan', HTMLElement), ...plan.map((step) => el('li', step.status, step.text)));

  const count = (/** @type {number | undefined} */ n) => n && (usage.partial ? '≥ ' : '') + compact.format(n);
  const { contextUsed: value, contextSize: max } = usage;
  showFacts('usage', {
    'Tokens in': count(usage.inputTokens),
    'From cache': count(usage.cachedInputTokens),
    'Tokens out': count(usage.outputTokens),
    Cost: usage.costUsd && `$${usage.costUsd.toFixed(usage.costUsd < 1 ? 3 : 2)}`,
    Context: value && max && `${compact.format(value)} of ${compact.format(max)}`,
  });
  showFacts('session', { Agent: session.provider, Version: session.agentVersion, Model: session.model });
}

/**
 * @param {string} id
 * @param {Record<string, string | 0 | undefined>} facts Those that are not known are left out.
 */
function showFacts(id, facts) {
  const known = Object.entries(facts).flatMap(([name, value]) => (value ? [el('dt', '', name), el('dd', '', value)] : []));
  patch(byId(id, HTMLElement), ...known);
}
