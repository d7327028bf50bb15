import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import type { WebDriver } from 'selenium-webdriver';
import inspectLog from 'selenium-webdriver/bidi/logInspector.js';
import firefox from 'selenium-webdriver/firefox.js';
import which from 'which';
import { type Receiver, startReceiver } from '../support/receiver.js';
import { Tab } from './tab.js';

/** Not UTC, so that a date field which ignored the zone would fail. */
export const TIME_ZONE = { name: 'Europe/Moscow', offset: '+03:00' };

function findProgram(names: string[], advice: string): string {
  const found = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!found) throw new Error(`These tests need ${names.join(' or ')} on PATH. ${advice}`);
  return found;
}

/** Firefox resolves no name, and sends whatever is not for loopback to a proxy that refuses it. */
const loopbackOnly = (proxyPort: number) => ({
  'network.proxy.type': 1,
  'network.proxy.http': '127.0.0.1',
  'network.proxy.http_port': proxyPort,
  'network.proxy.ssl': '127.0.0.1',
  'network.proxy.ssl_port': proxyPort,
  'network.proxy.no_proxies_on': '127.0.0.1',
  'network.proxy.failover_direct': false,
  'network.proxy.allow_bypass': false,
  'network.dns.disabled': true,
  'network.dns.disablePrefetch': true,
  'network.dns.native_https_query': false,
  'network.trr.mode': 5,
  'network.http.http3.enable': false,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'media.peerconnection.enabled': false,
  'dom.push.connection.enabled': false,
  'browser.region.network.url': '',
  'browser.safebrowsing.update.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'datareporting.healthreport.uploadEnabled': false,
  'datareporting.usage.uploadEnabled': false,
  'toolkit.telemetry.enabled': false,
  'toolkit.telemetry.unified': false,
  'app.normandy.enabled': false,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'app.update.disabledForTesting': true,
  'extensions.update.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'media.gmp-manager.updateEnabled': false,
});

/** Both programs are given by path, because Selenium would otherwise try to download them. */
async function launch(proxyPort: number): Promise<WebDriver> {
  const browser = findProgram(['firefox-esr', 'firefox'], "Install Debian's firefox-esr package.");
  const geckodriver = findProgram(
    ['geckodriver'],
    'Install it from conda-forge, or with `cargo install geckodriver`.',
  );
  const options = new firefox.Options().setBinary(browser).addArguments('-headless');
  options.enableBidi();
  for (const [name, value] of Object.entries(loopbackOnly(proxyPort))) options.setPreference(name, value);
  options.setPreference('intl.accept_languages', 'en-US');
  const service = new firefox.ServiceBuilder(geckodriver).setEnvironment({
    ...process.env,
    // The locale decides the order of the parts of a date field.
    LC_ALL: 'C.UTF-8',
    TZ: TIME_ZONE.name,
    // Firefox then aborts rather than connect to a public address, and obeys `services.settings.server`.
    MOZ_DISABLE_NONLOCAL_CONNECTIONS: '1',
    MOZ_CRASHREPORTER_DISABLE: '1',
  });
  const driver = firefox.Driver.createSession(options, service.build());
  await driver.manage().window().setRect({ width: 1180, height: 800 });
  return driver;
}

/**
 * Starts Firefox for one file of tests, and returns a function that opens an address in a new tab. After each test
 * its tabs are closed, and it fails if a page had an uncaught error.
 */
export function useFirefox(): (url: string) => Promise<Tab> {
  let proxy: Receiver;
  let driver: WebDriver | undefined;
  let firstTab: string;
  const uncaught: string[] = [];

  beforeAll(async () => {
    proxy = await startReceiver({ respond: (_request, response) => response.writeHead(403).end() });
    driver = await launch(proxy.port);
    firstTab = await driver.getWindowHandle();
    await (await inspectLog(driver)).onJavascriptException(({ text }) => uncaught.push(text));
  });
  afterEach(async () => {
    if (!driver) return;
    for (const tab of await driver.getAllWindowHandles()) {
      if (tab === firstTab) continue;
      await driver.switchTo().window(tab);
      await driver.close();
    }
    await driver.switchTo().window(firstTab);
    expect(uncaught.splice(0)).toEqual([]);
  });
  afterAll(() => Promise.all([driver?.quit(), proxy.close()]));

  return async (url) => {
    await driver!.switchTo().newWindow('tab');
    await driver!.get(url);
    return new Tab(driver!);
  };
}
