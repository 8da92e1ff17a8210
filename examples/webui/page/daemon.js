/** @import {State} from './types.js' */
import { byId } from './dom.js';

// The token comes in the fragment of the address that the daemon printed. It is
// kept for this browser's tabs, and taken out of the address bar.
let token = location.hash.slice(1);
history.replaceState(null, '', location.pathname + location.search);
addEventListener('hashchange', () => location.reload());
addEventListener('storage', (event) => event.key === 'token' && location.reload());

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
function post(path, body, signal) {
  return fetch(`/api/${path}`, { method: 'POST', headers: { Authorization: `Bearer ${encodeURIComponent(token)}` }, body: JSON.stringify(body), signal });
}

// Any link can have a fragment, so only one that the daemon takes replaces the kept token.
if (token && (await post('state', {}).catch(() => undefined))?.ok) localStorage.setItem('token', token);
token = localStorage.getItem('token') ?? '';

/** The conversation that this tab shows, or '' for a new one. */
export const chatId = new URLSearchParams(location.search).get('chat') ?? '';

/** Ends the pause before the next poll. */
let pollNow = () => {};

/**
 * Returns the daemon's answer. If it refuses, this shows why and returns undefined.
 * @param {string} path
 * @param {object} body
 */
export async function call(path, body) {
  const response = await post(path, body).catch(() => undefined);
  const refusal = response?.ok ? '' : ((await response?.text()) ?? 'the daemon does not answer');
  byId('problem', HTMLElement).textContent = refusal;
  pollNow();
  return response?.ok ? response.json() : undefined;
}

/**
 * @param {'send' | 'steer' | 'stop' | 'reply' | 'configure' | 'undo'} action
 * @returns {Promise<boolean | undefined>} Whether the daemon took it.
 */
export const act = (action, body = {}) => call(`chats/${encodeURIComponent(chatId)}/${action}`, body);

/**
 * Yields each state, or else why there is none.
 * @returns {AsyncGenerator<State | 'Disconnected' | 'No access'>}
 */
export async function* states() {
  const seen = { chat: chatId, revision: 0, reviews: 0 };
  for (;;) {
    /** @type {State | 'Disconnected' | 'No access'} */
    const state = await post('state', seen, AbortSignal.timeout(10_000))
      .then((response) => (response.ok ? response.json() : 'No access'))
      .catch(() => 'Disconnected');
    yield state;
    const chat = typeof state === 'string' ? undefined : state.chat;
    seen.revision = chat?.transcript.revision ?? seen.revision;
    seen.reviews += chat?.reviews?.length ?? 0;
    const isLively = chat && chat.status !== 'Ready' && !chat.waiting;
    await new Promise((resolve) => {
      pollNow = () => resolve(undefined);
      setTimeout(pollNow, isLively ? 50 : 400);
    });
  }
}
