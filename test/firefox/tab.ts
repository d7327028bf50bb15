import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { By, Key, type WebDriver, type WebElement } from 'selenium-webdriver';
import { eventually } from '../support/wait.js';

const WAIT_MS = 20_000;

/** While a dialog is open, a user can reach nothing outside it. */
const REACHABLE = `(document.querySelector('dialog[open]') ?? document.body)`;

const FIND_BY_TEXT = `
  const [selector, text] = arguments;
  return [...${REACHABLE}.querySelectorAll(selector)].find(
    (element) => element.checkVisibility() && !element.disabled && element.innerText.trim() === text,
  );`;

/** WebDriver does not scroll the page around a frame, and a click outside the window is lost without an error. */
const SCROLL_INTO_WINDOW = `
  const [element, done] = arguments;
  element.scrollIntoView({ block: 'nearest' });
  const observer = new IntersectionObserver((entries) => {
    if (entries.at(-1).intersectionRatio < 0.9) return;
    observer.disconnect();
    requestAnimationFrame(() => requestAnimationFrame(() => done()));
  }, { threshold: 0.9 });
  observer.observe(element);`;

/** What a user does in a tab. Each step waits until it can be done, and uses real clicks and keys. */
export class Tab {
  constructor(readonly driver: WebDriver) {}

  evaluate<T>(expression: string): Promise<T> {
    return this.driver.executeScript<T>(`return ${expression}`);
  }

  /** The visible text of the open dialog, or else of the page. */
  text(): Promise<string> {
    return this.evaluate(`${REACHABLE}.innerText`);
  }

  sees(text: string | RegExp): Promise<void> {
    return eventually(async () => expect(await this.text()).toMatch(text), WAIT_MS);
  }

  seesNoDialog(): Promise<void> {
    return eventually(
      async () => expect(await this.driver.findElements(By.css('dialog[open]'))).toHaveLength(0),
      WAIT_MS,
    );
  }

  /** The new secret that is on the screen, as opposed to a hint of one. */
  async secret(): Promise<string> {
    const pattern = /whsec_\S{44}/;
    await this.sees(pattern);
    return pattern.exec(await this.text())![0];
  }

  /** Clicks a button, a link or the title of a folded section. */
  press(name: string): Promise<void> {
    return eventually(async () => this.clickOn(await this.find('button, a, summary', name)), WAIT_MS);
  }

  click(selector: string): Promise<void> {
    return eventually(async () => this.clickOn(await this.driver.findElement(By.css(selector))), WAIT_MS);
  }

  field(label: string): Promise<WebElement> {
    return eventually(
      async () =>
        this.driver.executeScript<WebElement>('return arguments[0].control', await this.find('label', label)),
      WAIT_MS,
    );
  }

  /** Types over whatever the field holds. */
  async fill(label: string, ...keys: string[]): Promise<void> {
    await this.clickOn(await this.field(label));
    await this.typeWithControl('a');
    await this.type(...keys);
  }

  async choose(label: string, value: string): Promise<void> {
    await (await this.field(label)).findElement(By.css(`option[value="${value}"]`)).click();
  }

  /** Sends keys to whatever has the focus. */
  type(...keys: string[]): Promise<void> {
    return this.driver
      .actions()
      .sendKeys(...keys)
      .perform();
  }

  typeWithControl(key: string): Promise<void> {
    return this.driver.actions().keyDown(Key.CONTROL).sendKeys(key).keyUp(Key.CONTROL).perform();
  }

  /** Later steps happen in the page's only frame. */
  async enterFrame(): Promise<void> {
    await this.driver.switchTo().frame(0);
  }

  async leaveFrame(): Promise<void> {
    await this.driver.switchTo().defaultContent();
  }

  /** Checks that neither the page nor its dialog scrolls sideways. With SCREENSHOTS set to a folder, the state is saved there. */
  async checkLayout(state: string): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (folder) {
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `firefox-${state}.png`), await this.driver.takeScreenshot(), 'base64');
    }
    const overflow = await this.evaluate(
      `Math.max(...[...document.querySelectorAll('html, dialog[open]')].map((box) => box.scrollWidth - box.clientWidth))`,
    );
    expect({ state, overflow }).toEqual({ state, overflow: 0 });
  }

  private async clickOn(element: WebElement): Promise<void> {
    await this.driver.executeAsyncScript(SCROLL_INTO_WINDOW, element);
    await element.click();
  }

  private async find(selector: string, text: string): Promise<WebElement> {
    const element = await this.driver.executeScript<WebElement | null>(FIND_BY_TEXT, selector, text);
    if (!element) throw new Error(`No "${selector}" says "${text}". The page says:\n${await this.text()}`);
    return element;
  }
}
