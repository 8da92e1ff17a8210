/** @import {State} from './types.js' */
import { showComposer, showOffline } from './composer.js';
import { Conversation } from './conversation.js';
import { chatId, states } from './daemon.js';
import { byId, el, patch } from './dom.js';
import { showRequest } from './requests.js';
import { showChats, showSummary } from './sidebar.js';

const scroller = byId('scroller', HTMLElement);
const conversation = new Conversation(byId('turns', HTMLElement));

/** @param {string} status */
function showStatus(status) {
  document.body.dataset.status = status;
  patch(byId('status', HTMLElement), status);
}

/** @param {State} state */
function showWelcome({ offers, chat }) {
  const hints = offers.filter((offer) => offer.reason).map(({ name, reason, fix }) => el('span', '', `${name}: ${reason} `, fix && el('code', '', fix)));
  if (offers.length === 1) hints.push(el('span', '', 'No agent is installed, so a scripted one stands in. Its tools only pretend.'));
  if (chatId) hints.push(el('span', '', 'The conversation in this address is not here. If the agent has stored it, it is in the list.'));
  patch(byId('hints', HTMLElement), ...hints);
  byId('welcome', HTMLElement).hidden = Boolean(chat);
}

/** The page follows new text only while the user has neither scrolled up nor selected any. */
function isFollowing() {
  const selection = getSelection();
  const isSelecting = selection && !selection.isCollapsed && scroller.contains(selection.anchorNode);
  return !isSelecting && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
}

// A growing draft or a message takes room from the conversation, which is no scrolling up.
let wasFollowing = true;
scroller.addEventListener('scroll', () => (wasFollowing = isFollowing()));
new ResizeObserver(() => wasFollowing && scroller.scrollTo(0, scroller.scrollHeight)).observe(scroller);

/** @param {State} state */
function show(state) {
  const { chat } = state;
  const follows = isFollowing();
  patch(byId('folder', HTMLElement), state.dir.split(/[/\\]/).pop() || state.dir);
  showStatus(chat?.status ?? 'Ready');
  showWelcome(state);
  showChats(state);
  showComposer(state);
  if (chat) {
    const dir = chat.transcript.session?.cwd ?? state.dir;
    conversation.update(chat, dir);
    showRequest(byId('waiting', HTMLElement), chat.waiting ?? [], dir);
    showSummary(chat.transcript);
  }
  if (follows) scroller.scrollTop = scroller.scrollHeight;
}

for await (const state of states()) {
  if (typeof state === 'string') {
    showStatus(state);
    showOffline(state);
  } else {
    show(state);
  }
}
