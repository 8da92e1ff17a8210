// What the scenarios of drive.mjs do to a page, and check of it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(join(process.env.AGENTRUNNER_REAL_CLI ?? '', 'package.json'));
/** @type {typeof import('playwright-core')} */
const { chromium, firefox } = require('playwright-core');
/** @type {{source: string}} */
const axe = require('axe-core');

const executablePath = process.env.BROWSER ?? '';
const isFirefox = executablePath.includes('firefox');
export const browser = await (isFirefox
  ? firefox.launch({ executablePath, channel: 'moz-firefox' })
  : chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-lcd-text'] }));

export const desktop = { width: 1120, height: 730 };
export const phone = { width: 390, height: 740 };
const folder = process.env.AGENTRUNNER_TEST_SCREENSHOTS;
export const context = await browser.newContext({ viewport: desktop, deviceScaleFactor: folder && !isFirefox ? 1.5 : 1 });
context.setDefaultTimeout(Number(process.env.AGENTRUNNER_TEST_PATIENCE ?? 60_000));
export const page = await context.newPage();

/** @type {string[]} Exceptions, and what the content security policy had to stop. */
export const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
page.on('console', (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()));

export const find = (/** @type {string} */ selector, /** @type {string} */ hasText = '') => page.locator(selector, { hasText }).first();
export const see = (/** @type {string} */ selector, /** @type {string} */ hasText = '') => find(selector, hasText).waitFor();
export const press = (/** @type {string} */ name) => page.getByRole('button', { name, exact: true }).last().click();

/** @param {string} text */
export async function send(text, button = 'Send') {
  await page.getByLabel('Message').fill(text);
  await press(button);
}

/** @param {string} request One of the test's own actions. */
export async function askTest(request) {
  console.log(request);
  await once(process.stdin.resume(), 'data');
  process.stdin.pause();
}

/** Checks that a reload brings back just what was on the page. */
export async function reload() {
  const read = () => page.locator('#turns, aside').allTextContents();
  await see('#status', 'Ready');
  const before = await read();
  await page.reload();
  await see('.turn');
  assert.deepEqual(await read(), before);
}

/**
 * Checks that all of an element is on the screen, with nothing over it.
 * @param {import('playwright-core').Locator} locator
 */
export async function wantInView(locator) {
  const inView = await locator.evaluate((element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
    return element.scrollWidth <= element.clientWidth + 1 && corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
  });
  assert(inView, `${locator} is cut off or out of view`);
}

/**
 * Checks the page's accessibility in both colour schemes, and takes pictures if that is asked for.
 * @param {string} name
 */
export async function inspect(name) {
  await page.mouse.move(0, 0);
  await page.evaluate(axe.source);
  for (const colorScheme of /** @type {const} */ (['dark', 'light']).slice(isFirefox ? 1 : 0)) { // Firefox cannot be told to change
    if (!isFirefox) await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
    if (folder) await page.screenshot({ caret: 'initial', path: join(folder, `${isFirefox ? 'firefox' : process.argv[4]}-${name}-${colorScheme}.png`) });
    const violations = await page.evaluate(`axe.run({ resultTypes: ['violations'] }).then((result) =>
      result.violations.map(({ id, nodes }) => id + ': ' + nodes[0].target + ': ' + nodes[0].failureSummary))`);
    faults.push(.../** @type {string[]} */ (violations).map((violation) => `${name}, ${colorScheme}: ${violation}`));
  }
}
