/** @import {State} from './types.js' */
import { Conversation } from './conversation.js';
import { post, states } from './daemon.js';
import { byId, el } from './dom.js';
import { showRequests } from './requests.js';
import { showChanges, showSummary } from './sidebar.js';

const scroller = byId('scroller', HTMLElement);
const turns = byId('turns', HTMLElement);
const problem = byId('problem', HTMLElement);
const composer = byId('composer', HTMLFormElement);
const text = byId('text', HTMLTextAreaElement);
const agent = byId('agent', HTMLSelectElement);
const access = byId('access', HTMLSelectElement);
const send = byId('send', HTMLButtonElement);
const stop = byId('stop', HTMLButtonElement);
const reset = byId('reset', HTMLButtonElement);

let conversation = new Conversation(turns);
let busy = false;

/**
 * @param {Parameters<typeof post>[0]} action
 * @returns {Promise<boolean>} Whether the daemon took it.
 */
async function act(action, body = {}) {
  try {
    await post(action, body);
    problem.textContent = '';
    return true;
  } catch (error) {
    problem.textContent = error instanceof Error ? error.message : String(error);
    return false;
  }
}

composer.addEventListener('submit', async (event) => {
  event.preventDefault();
  const typed = text.value;
  if (send.disabled || !typed.trim()) return;
  text.value = '';
  scroller.scrollTop = scroller.scrollHeight;
  const taken = await act(busy ? 'steer' : 'send', { text: typed, agent: agent.value, access: access.value });
  if (!taken) text.value = typed + text.value;
});
text.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});
stop.addEventListener('click', () => act('stop'));
reset.addEventListener('click', () => act('reset'));

/** @param {string} status */
function showStatus(status) {
  const element = byId('status', HTMLElement);
  if (element.textContent !== status) element.textContent = element.dataset.status = status;
}

/** @param {State} state */
function showOffers({ offers }) {
  const chosen = agent.value;
  agent.replaceChildren(...offers.map(({ id, name, reason }) => Object.assign(new Option(name, id, false, id === chosen), { disabled: Boolean(reason) })));
  const hints = offers.filter((offer) => offer.reason).map(({ name, reason, fix }) => el('span', '', `${name}: ${reason} `, fix && el('code', '', fix)));
  if (offers.length === 1) hints.push(el('span', '', 'No agent is installed, so a scripted one stands in. Its tools only pretend.'));
  byId('hints', HTMLElement).replaceChildren(...hints);
}

/** @param {State} state */
function showControls(state) {
  busy = state.busy;
  agent.disabled = access.disabled = busy || state.started;
  if (agent.disabled) [agent.value, access.value] = [state.agent, state.access];
  stop.hidden = !busy;
  reset.disabled = busy;
  send.disabled = busy && !state.canSteer;
  send.textContent = busy && state.canSteer ? 'Steer' : 'Send';
  text.placeholder = !busy ? 'Ask for anything' : state.canSteer ? 'Steer the agent while it works' : 'The agent is working';
  showStatus(state.waiting ? 'Waiting for you' : !busy ? 'Ready' : state.started ? 'Working' : 'Starting');
}

/** @param {State} state */
function show(state) {
  const atEnd = state.fresh || scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  if (state.fresh) {
    conversation = new Conversation(turns);
    byId('folder', HTMLElement).textContent = state.dir.split(/[/\\]/).pop() || state.dir;
    showOffers(state);
  }
  const { diffs } = conversation;
  const edits = diffs.size;
  const dir = (conversation.dir = state.transcript.session?.cwd ?? state.dir);
  conversation.update(state.transcript.turns ?? []);
  byId('welcome', HTMLElement).hidden = turns.hasChildNodes();
  showRequests(byId('waiting', HTMLElement), state.waiting ?? [], dir, (reply) => act('reply', reply));
  showSummary(state.transcript);
  if (state.fresh || diffs.size > edits) showChanges([...diffs.values()].flat(), dir);
  showControls(state);
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

for await (const state of states()) {
  if (state) show(state);
  else showStatus('Reconnecting');
}
showStatus('No access');
problem.textContent = 'Open the address that the daemon printed: it holds the token.';
send.disabled = true;
