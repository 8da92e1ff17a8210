/** @import {Diff, Snapshot} from './types.js' */
import { rows, shortPath, tally } from './diff.js';
import { byId, el } from './dom.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {Snapshot} snapshot */
export function showSummary({ plan = [], usage = {}, session = {} }) {
  byId('plan', HTMLElement).replaceChildren(...plan.map((step) => el('li', step.status, step.text)));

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
  byId(id, HTMLElement).replaceChildren(...known);
}

/**
 * @param {Diff[]} diffs
 * @param {string} dir
 */
export function showChanges(diffs, dir) {
  const files = [...Map.groupBy(diffs, (diff) => diff.path)].map(([path, changes]) =>
    el('li', '', el('span', 'subject', shortPath(path, dir)), tally(changes.flatMap((diff) => rows(diff.patch)))));
  byId('changes', HTMLElement).replaceChildren(...files);
}
