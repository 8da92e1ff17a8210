/** @import {State} from './types.js' */
import { byId } from './dom.js';

// The token comes in the fragment of the address that the daemon printed. It is
// kept for this browser's tabs, and taken out of the address bar.
if (location.hash) {
  localStorage.setItem('token', location.hash.slice(1));
  history.replaceState(null, '', location.pathname + location.search);
}
addEventListener('hashchange', () => location.reload());
addEventListener('storage', (event) => event.key === 'token' && location.reload());
const headers = { Authorization: `Bearer ${localStorage.getItem('token')}` };

/** The conversation that this tab shows, or '' for a new one. */
export const chatId = new URLSearchParams(location.search).get('chat') ?? '';

/** Ends the pause before the next poll. */
let pollNow = () => {};

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
const post = (path, body, signal) => fetch(`/api/${path}`, { method: 'POST', headers, body: JSON.stringify(body), signal });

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
