/** @import {State} from './types.js' */
import { act, call, chatId } from './daemon.js';
import { byId } from './dom.js';

const composer = byId('composer', HTMLFormElement);
const problem = byId('problem', HTMLElement);
const text = byId('text', HTMLTextAreaElement);
const agent = byId('agent', HTMLSelectElement);
const model = byId('model', HTMLSelectElement);
const access = byId('access', HTMLSelectElement);
const send = byId('send', HTMLButtonElement);
const stop = byId('stop', HTMLButtonElement);

/** @type {State['chat']} */
let chat;
let offline = false;
/** How many changes of a setting the daemon has yet to answer. */
let changing = 0;

const draftKey = `draft ${chatId}`;
text.value = sessionStorage.getItem(draftKey) ?? '';
text.addEventListener('input', () => sessionStorage.setItem(draftKey, text.value));

/** @param {string} draft */
function setDraft(draft) {
  sessionStorage.setItem(draftKey, (text.value = draft));
}

/** @param {string} typed */
async function begin(typed) {
  const id = await call('begin', { text: typed, agent: agent.value, model: model.value, access: access.value });
  if (id) location.assign(`/?chat=${id}`);
  return id;
}

composer.addEventListener('submit', async (event) => {
  event.preventDefault();
  const typed = text.value;
  if (send.disabled || !typed.trim()) return;
  setDraft('');
  byId('scroller', HTMLElement).scrollTop = 1e9;
  const taken = await (chat ? act(chat.busy ? 'steer' : 'send', { text: typed }) : begin(typed));
  if (!taken) setDraft(typed + text.value);
});
text.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});
stop.addEventListener('click', () => act('stop').then(() => text.focus()));
agent.addEventListener('change', loadModels);
for (const select of [model, access]) {
  select.addEventListener('change', async () => {
    if (!chat) return;
    changing++;
    await act('configure', { [select.id]: select.value });
    changing--;
  });
}

async function loadModels() {
  const chosen = agent.value;
  model.replaceChildren(new Option('Default model', ''));
  /** @type {{id: string, name?: string}[]} */
  const models = (await call('models', { agent: chosen })) ?? [];
  if (agent.value === chosen) model.replaceChildren(new Option('Default model', ''), ...models.map(({ id, name }) => new Option(name || id, id)));
}

/** @param {State} state */
export function showComposer(state) {
  chat = state.chat;
  if (offline) problem.textContent = '';
  offline = false;
  if (agent.length === 0 || (chat && agent.value !== chat.agent)) {
    agent.replaceChildren(...state.offers.map(({ id, name, reason }) => Object.assign(new Option(name, id), { disabled: Boolean(reason) })));
    agent.value = chat?.agent ?? state.offers.find((offer) => !offer.reason)?.id ?? '';
    loadModels();
  }
  if (chat && changing === 0) {
    if (access.value !== chat.access) access.value = chat.access;
    if (model.value !== chat.model) model.value = chat.model;
    model.options[0].disabled = chat.model !== ''; // an agent cannot be told to go back to it
  }
  const { busy = false, canSteer = false, status = 'Ready' } = chat ?? {};
  agent.disabled = Boolean(chat);
  model.disabled = busy;
  access.disabled = false;
  stop.hidden = !['Starting', 'Working', 'Waiting for you'].includes(status);
  send.disabled = busy && !canSteer;
  send.textContent = canSteer ? 'Steer' : 'Send';
  text.placeholder = !busy ? 'Ask for anything' : canSteer ? 'Steer the agent while it works' : 'The agent is working';
}

/** @param {'Disconnected' | 'No access'} why */
export function showOffline(why) {
  const message = why === 'Disconnected'
    ? 'The daemon does not answer. If you start it again, open the address that it prints.'
    : 'Open the address that the daemon printed: it holds the token.';
  if (problem.textContent !== message) problem.textContent = message;
  offline = send.disabled = model.disabled = access.disabled = stop.hidden = true;
  byId('waiting', HTMLElement).replaceChildren();
}
