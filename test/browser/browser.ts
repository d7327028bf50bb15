import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import axe from 'axe-core';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import which from 'which';

/** The pages poll with `setInterval`. Their clock and their other timers keep the real speed. */
const POLL_FASTER = `{
  const setRealInterval = setInterval;
  globalThis.setInterval = (callback, ms, ...args) => setRealInterval(callback, ms / 3, ...args);
}`;

/**
 * The Chromium on PATH. It can resolve no name, so nothing but loopback is in its reach. The headless shell is
 * preferred, because it uses less CPU.
 */
async function launch(): Promise<Browser> {
  const found = ['chromium-headless-shell', 'chromium', 'chromium-browser']
    .map((name) => which.sync(name, { nothrow: true }))
    .find(Boolean);
  if (!found) throw new Error('These tests need chromium on PATH.');
  return chromium.launch({
    executablePath: found,
    args: [
      // Without these two, Chromium emulates a graphics card, which is slow.
      '--disable-gpu',
      '--disable-software-rasterizer',
      '--disable-quic',
      '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}

/** Starts a browser for one file of tests, and returns a function that opens a tab. Tabs close after each test. */
export function useBrowser(): (name: string, options: BrowserContextOptions) => Promise<Tab> {
  let browser: Browser;
  beforeAll(async () => (browser = await launch()));
  afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
  afterAll(() => browser.close());
  return (name, options) => Tab.open(browser, name, options);
}

export class Tab {
  /** Console errors, uncaught errors and requests to other hosts. */
  readonly complaints: string[] = [];

  private constructor(
    readonly page: Page,
    private readonly name: string,
  ) {
    page.setDefaultTimeout(30_000);
    page.on('pageerror', (error) => this.complaints.push(error.message));
    page.on('console', (message) => message.type() === 'error' && this.complaints.push(message.text()));
    page.on(
      'request',
      (request) => new URL(request.url()).hostname !== '127.0.0.1' && this.complaints.push(request.url()),
    );
  }

  static async open(browser: Browser, name: string, options: BrowserContextOptions): Promise<Tab> {
    const context = await browser.newContext({
      permissions: ['clipboard-read', 'clipboard-write'],
      ...options,
    });
    await context.addInitScript(POLL_FASTER);
    return new Tab(await context.newPage(), name);
  }

  /** The button in the open dialog, if there is one. The choice is made at each try, since a dialog may be closing. */
  async press(name: string): Promise<void> {
    await this.page
      .locator('dialog[open], body:not(:has(dialog[open]))')
      .getByRole('button', { name, exact: true })
      .click();
  }

  async sees(text: string | RegExp): Promise<void> {
    await this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** The new secret that is on the screen, as opposed to a hint of one. */
  secret(): Promise<string> {
    return this.page.getByText(/^whsec_.{44}$/).innerText();
  }

  /** Chromium itself logs each refused request as an error. This accounts for the ones that a step provoked. */
  expectRefusals(status: number | string): void {
    const complaints = this.complaints.splice(0);
    expect(complaints.length).toBeGreaterThan(0);
    for (const complaint of complaints)
      expect(complaint).toMatch(new RegExp(`^Failed to load resource.*${status}`));
  }

  /** Checks a state of the page. With SCREENSHOTS set to a folder, it is also saved there. */
  async audit(state: string): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (folder) {
      mkdirSync(folder, { recursive: true });
      const fullPage = (await this.page.getByRole('dialog').count()) === 0;
      await this.page.screenshot({ path: join(folder, `${this.name}-${state}.png`), fullPage });
    }
    if (!(await this.page.evaluate(`'axe' in window`))) await this.page.evaluate(`${axe.source}; undefined`);
    const violations: axe.Result[] = await this.page.evaluate(
      `axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations)`,
    );
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    const overflow = await this.page.evaluate('document.documentElement.scrollWidth - innerWidth');
    expect({
      state,
      overflow,
      serious: serious.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)]),
    }).toEqual({
      state,
      overflow: 0,
      serious: [],
    });
  }
}
