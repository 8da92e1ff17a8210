// Uses the page in headless Chromium as a person would, for browser_test.go:
//
//	node drive.mjs SCENARIO ADDRESS AGENT
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/** @type {typeof import('playwright-core')} */
const { chromium } = createRequire(join(process.env.AGENTRUNNER_REAL_CLI ?? '', 'package.json'))('playwright-core');
const [scenario = '', address = '', agent = ''] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-lcd-text'],
});
const page = await browser.newPage({ viewport: { width: 1120, height: 730 }, deviceScaleFactor: 1.5 });
page.setDefaultTimeout(90_000);

/** @type {string[]} Exceptions, and what the content security policy had to stop. */
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
page.on('console', (message) => /Content Security Policy|Trusted/i.test(message.text()) && faults.push(message.text()));

const see = (/** @type {string} */ selector, /** @type {string} */ hasText = '') => page.locator(selector, { hasText }).first().waitFor();
const press = (/** @type {string} */ name) => page.getByRole('button', { name, exact: true }).click();

/** @param {string} text */
async function send(text, button = 'Send') {
  await page.getByLabel('Message').fill(text);
  await press(button);
}

/** Checks that a reload brings back just what was on the page. */
async function reload() {
  const read = () => page.locator('main, aside').allTextContents();
  const before = await read();
  await page.reload();
  await see('.turn');
  assert.deepEqual(await read(), before);
}

/** @param {string} name */
async function photograph(name) {
  const folder = process.env.AGENTRUNNER_TEST_SCREENSHOTS;
  if (!folder) return;
  await page.mouse.move(0, 0);
  for (const colorScheme of /** @type {const} */ (['dark', 'light'])) {
    await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
    await page.screenshot({ path: join(folder, `${agent}-${name}-${colorScheme}.png`) });
  }
}

const mendBug = "slug('Hello, World!') gives hello--world-. Can you fix it?";
const fix = '[^a-z0-9]+';

/** @type {Record<string, () => Promise<void>>} */
const scenarios = {
  async edit() {
    await send(mendBug);
    await see('.request .diff .added', fix);
    await page.reload(); // the approval still waits
    await see('.request .diff .added', fix);
    assert(!readFileSync('slug.js', 'utf8').includes(fix), 'the file changed before it was allowed');
    await press('Allow');
    await see('.tool .diff .added', fix);
    await see('#changes', 'slug.js+2−2');
    await see('.request .command', 'node slug.test.js');
    await photograph('approval');
    await send('Keep it short', 'Steer');
    await see('.user', 'Keep it short');
    await press('Allow');
    await see('.tool .output', 'ok hello-world');
    await see('.turn[data-status=done] .assistant', 'all three tests pass');
    await see('.thinking', 'lacks a quantifier');
    await see('#usage', 'Tokens out');
    await reload();

    // The agent now puts this prompt's markup in its thinking, a command, a diff and its answer.
    const markup = process.env.MARKUP ?? '';
    await send(markup);
    await see('.request .command', markup);
    await press('Allow');
    await see('.request .diff', markup);
    await page.getByLabel('say why').fill('not that file');
    await press('Deny');
    for (const place of ['.user', '.thinking', '.tool .subject', '.tool .output', '.turn[data-status=done] .assistant']) await see(place, markup);
    await see('.badge', 'denied');
    await reload();
    assert.equal(await page.locator('main img, main script, main a').count(), 0);
    assert.equal(await page.title(), 'agentrunner');
  },

  async control() {
    // A request says where it runs and why it is asked, as text.
    const cautions = await page.evaluate(async ([module, markup]) => {
      const { showRequests } = await import(module);
      const root = document.createElement('div');
      showRequests(root, [
        { id: 'here', permission: { command: 'make', dir: '/project' } },
        { id: 'there', permission: { command: 'make', dir: '/other\u202e', leavesSandbox: true, rule: markup } },
      ], '/project', () => {});
      return [...root.querySelectorAll('.caution')].map((line) => line.textContent);
    }, ['/requests.js', process.env.MARKUP ?? '']);
    assert.deepEqual(cautions, ['It runs in /other\\u{202e}', 'It runs outside the sandbox.', `This setting asks first: ${process.env.MARKUP}`]);

    await see('#hints', 'No agent is installed');
    await photograph('welcome');
    await send(mendBug);
    await see('.request .diff');
    await see('#plan .in_progress', 'Find and fix the bug');
    await send('Keep it short', 'Steer');
    await see('.user', 'Keep it short');
    await photograph('steer');
    await press('Stop');
    await see('.ending', 'Stopped.');
    await see('#status', 'Ready');
    assert.equal(await page.locator('.request').count(), 0);

    await send('And accents?');
    await page.getByLabel('Keep them').check();
    await photograph('question');
    await press('Answer');
    await see('.tool .assistant', 'Only routes.js calls it.');
    await see('.turn[data-status=done] .assistant', 'I am only a script');
    await page.locator('summary', { hasText: 'accented letters' }).click();
    await see('.tool .output', 'Keep them');
    await photograph('subagent');
    await reload();

    await press('New conversation');
    await see('#welcome');
    assert.equal(await page.locator('.turn').count(), 0);

    const stranger = await browser.newPage();
    await stranger.goto(new URL(address).origin);
    await stranger.locator('#status', { hasText: 'No access' }).waitFor();
  },
};

try {
  await page.goto(address);
  await page.getByLabel('Agent').selectOption(agent);
  assert.equal(new URL(page.url()).hash, '', 'the token stayed in the address bar');
  await (scenarios[scenario] ?? assert.fail(`no scenario ${scenario}`))();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error('Faults:', faults, '\nThe page says:\n', await page.locator('body').innerText());
  throw error;
} finally {
  await browser.close();
}
