// Uses the page in a headless browser as a person would, for browser_test.go:
//
//	node drive.mjs SCENARIO ADDRESS AGENT
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { askTest, browser, context, desktop, faults, find, inspect, page, phone, press, reload, see, send, wantInView } from './browser.mjs';

const [scenario = '', address = '', agent = ''] = process.argv.slice(2);
const markup = process.env.MARKUP ?? '';
const mendBug = "slug('Hello, World!') gives hello--world-. Can you fix it?";
const fix = '[^a-z0-9]+';

async function approveEdit() {
  await send(mendBug);
  await see('.request .diff .added', fix);
  await page.reload(); // the approval still waits
  await see('.request .diff .added', fix);
  assert(!readFileSync('slug.js', 'utf8').includes(fix), 'the file changed before it was allowed');
  await press('Allow');
  await see('.tool .diff .added', fix);
  await see('.request .command', 'node slug.test.js');
  assert.equal(await page.evaluate(() => document.activeElement?.id), 'text');
  await inspect('approval');
  await send('Keep it short', 'Steer');
  await see('.user', 'Keep it short');
  await press('Allow');
  await see('.tool .output', 'ok hello-world');
  await see('.turn[data-status=done] .assistant', 'all three tests pass');
  await see('.changes', 'slug.js+2−2');
  await see('.thinking', 'lacks a quantifier');
  await see('#usage', 'Tokens out');
  await reload();
}

// The agent puts this prompt's markup in its thinking, a command, a diff of 400 lines and its answer.
async function denyLongWrite() {
  await send(markup);
  await see('.request .command', markup);
  await press('Allow');
  await see('.request .diff', markup);
  for (const size of [phone, desktop]) {
    await page.setViewportSize(size);
    for (const part of ['h2', 'figcaption', 'button.primary', 'input']) await wantInView(find(`.request ${part}`));
    if (size === phone) await inspect('phone');
  }
  await page.getByLabel('say why').fill('not that file');
  await page.keyboard.press('Enter');
  for (const place of ['.user', '.thinking', '.tool .subject', '.tool .output', '.turn[data-status=done] .assistant']) await see(place, markup);
  await see('.badge', 'denied');
  await reload();
  assert.equal(await page.locator('#turns img, #turns script, #turns a').count(), 0);
  assert.equal(await page.title(), 'agentrunner');
}

async function undoShellWrites() {
  await see('.changes', 'markup.txtnew+1−0slug.test.jsdeleted');
  await find('.changes summary', 'slug.test.js').click();
  await see('.changes .removed', 'require');
  await inspect('changes');
  const written = readFileSync('markup.txt');
  writeFileSync('markup.txt', 'mine');
  await press('Undo');
  await see('#problem', 'later changes to "markup.txt"');
  writeFileSync('markup.txt', written);
  await press('Undo');
  await see('.changes', 'The agent has forgotten this turn.');
  assert(!existsSync('markup.txt') && existsSync('slug.test.js') && readFileSync('slug.js', 'utf8').includes(fix));
  await see('#status', 'Ready');
  await press('Redo');
  await see('.changes', '2 files changed');
  assert(existsSync('markup.txt'));
  await see('#status', 'Ready');
  await send('Go on.');
  await see('.turn[data-status=done]', 'Gladly.');
}

async function readCommandAndMarkdown() {
  await send('Look around.');
  await press('Allow');
  await see('.turn[data-status=done]');
  await wantInView(find('.tool .subject', 'rm -f the-file-at-the-end.txt'));
  assert.equal(await find('.tool .output').textContent(), 'new');
  for (const [selector, text] of [['h2', 'Findings'], ['ol a[rel=noreferrer]', 'two'], ['td code', '2 **3** 4'], ['pre', '```go\n2 **3** 4\n```']]) {
    await see(`.assistant ${selector}`, text);
  }
  await inspect('markdown');
}

async function keepPlaceWhileStreaming() {
  await see('#status', 'Ready');
  await page.getByLabel('Message').fill('Tell me more.');
  await page.reload();
  await see('.turn');
  await page.getByLabel('Model').selectOption('haiku');
  await page.waitForResponse(async (response) => (await response.json().catch(() => ({})))?.chat?.model === 'haiku');
  await press('Send');
  await see('.user', 'Tell me more.');
  await see('.assistant p', 'Select me,');
  const scrolled = await find('.assistant p', 'Select me,').evaluate((line) => {
    getSelection()?.setBaseAndExtent(line.firstChild ?? line, 0, line.firstChild ?? line, 6);
    const scroller = line.closest('#scroller') ?? line;
    return (scroller.scrollTop -= 30);
  });
  await askTest('go on');
  await see('.turn[data-status=done]', 'Select me, and more.');
  assert.deepEqual(await page.evaluate(() => [String(getSelection()), document.getElementById('scroller')?.scrollTop]), ['Select', scrolled]);
  await askTest('model');
}

async function stopOwnTurnAndCrash() {
  await see('#status', 'Ready');
  await page.getByLabel('Access').selectOption('full'); // so nothing below asks
  await page.waitForResponse(async (response) => (await response.json().catch(() => ({})))?.chat?.access === 'full');
  await send('Watch.');
  await see('.turn[data-status=done]', 'It runs.');
  await see('#status', 'Ready');
  writeFileSync('over', '');
  await see('.turn[data-status=running]', 'It has ended');
  await see('#status', 'Working');
  await press('Stop');
  await see('.ending', 'Stopped.');
  await see('#status', 'Ready');
  await send('Crash.');
  await see('.error strong', 'The agent quit unexpectedly.');
  await inspect('crash');
}

async function goBetweenConversations() {
  await askTest('queued');
  await page.getByRole('link', { name: 'New conversation' }).click();
  await see('#welcome');
  await send('Something else.');
  await see('.turn[data-status=done]', 'A second conversation.');
  await find('#chats a', 'Look around.').click();
  await see('.assistant h2', 'Findings');
}

async function checkCards() {
  // A request says where it runs and why it is asked, as text. A deletion is called one.
  const cards = await page.evaluate(async ([module, rule]) => {
    const { showRequest } = await import(module);
    return [
      { command: 'make', dir: '/project' },
      { command: 'make', dir: '/other\u202e', leavesSandbox: true, rule },
      { kind: 'edit', diffs: [{ path: '/project/a', patch: '--- /project/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n' }] },
    ].map((permission) => {
      const root = document.createElement('div');
      showRequest(root, [{ id: 'any', permission }], '/project');
      return [...root.querySelectorAll('h2, .caution, figcaption > *')].map((line) => line.textContent);
    });
  }, ['/requests.js', markup]);
  assert.deepEqual(cards, [
    ['Run this command?'],
    ['Run this command?', 'It runs in /other\\u{202e}', 'It runs outside the sandbox.', `This setting asks first: ${markup}`],
    ['Delete this file?', 'deleted'],
  ]);
}

async function denyAndAnswer() {
  await inspect('welcome');
  await send(mendBug);
  await see('.request .diff');
  await see('#plan .completed', 'Find the bug');
  await see('#plan .in_progress', 'Fix it');
  await press('Deny');
  await see('.request .command');
  await press('Deny');
  await see('.turn[data-status=done]', 'I did nothing');
  await see('#status', 'Ready');

  await send('And accents?');
  await page.getByLabel('Something else').fill('  ');
  await press('Answer');
  await see('#problem', 'choose or type an answer');
  await page.getByLabel('Keep them').check();
  await inspect('question');
  await press('Answer');
  await see('.tool .assistant', 'Only routes.js calls it.');
  await see('.turn[data-status=done] .assistant', 'I am only a script');
  await reload();
  await see('.answers', 'What should become of accented letters?Keep them');
}

async function usePhone() {
  await page.setViewportSize(phone);
  assert(((await find('#scroller').boundingBox())?.height ?? 0) > 0.7 * phone.height, 'the conversation has too little of the screen');
  await wantInView(find('#send'));
  await inspect('phone');
  await press('Menu');
  await wantInView(find('#chats a'));
  await inspect('menu');
  await page.getByRole('link', { name: 'New conversation' }).click();
  await page.setViewportSize(desktop);
}

async function stopDuringStart() {
  await see('#welcome');
  await page.getByLabel('Agent').selectOption('cursor');
  await send('Hello?');
  await see('#status', 'Starting');
  await press('Stop');
  await see('.ending', 'Stopped.');
  assert.equal(await page.locator('.error').count(), 0);
  await page.getByRole('link', { name: 'New conversation' }).click();
  await see('#welcome');
}

async function useManyTabs() {
  await page.getByLabel('Agent').selectOption('scripted');
  await send(mendBug);
  await see('.request .diff');
  const tabs = await Promise.all(Array.from({ length: 6 }, () => context.newPage()));
  for (const tab of tabs) {
    await tab.goto(`${page.url()}#not-a-token`);
    await tab.locator('.request').waitFor();
  }
  await tabs[5].getByRole('button', { name: 'Allow', exact: true }).click();
  for (const tab of tabs) await tab.close();
  await see('.request .command');

  const stranger = await browser.newPage();
  await stranger.goto(page.url());
  await stranger.locator('#status', { hasText: 'No access' }).waitFor();
  await stranger.close();

  await askTest('stop the daemon');
  await see('#status', 'Disconnected');
  assert.equal(await page.locator('.request, .mark:visible, #stop:visible, #send:enabled').count(), 0);
}

async function reopenStored() {
  await find('#chats a', 'Look around.').click();
  await see('.assistant h2', 'Findings');
  await see('#status', 'Ready');
  await send('Still there?');
  await see('.turn[data-status=done]', 'I remember.');
}

/** @type {Record<string, (() => Promise<void>)[]>} */
const scenarios = {
  edit: [approveEdit, denyLongWrite, undoShellWrites],
  conversations: [readCommandAndMarkdown, keepPlaceWhileStreaming, stopOwnTurnAndCrash, goBetweenConversations],
  restarted: [reopenStored],
  control: [checkCards, denyAndAnswer, usePhone, stopDuringStart, useManyTabs],
};

try {
  await page.goto(address);
  await page.getByLabel('Agent').selectOption(agent);
  assert.equal(new URL(page.url()).hash, '', 'the token stayed in the address bar');
  for (const step of scenarios[scenario] ?? assert.fail(`no scenario ${scenario}`)) await step();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error('Faults:', faults, '\nThe page says:\n', await page.locator('body').innerText());
  throw error;
} finally {
  await browser.close();
}
