import { randomUUID } from 'node:crypto';
import type { Settings } from '../settings.js';
import { DEMO_ACCOUNT } from './demo-api.js';
import type { DevState } from './state.js';

export interface BannerFacts {
  url: string;
  settingsLink: string;
  dataDir: string;
  settings: Settings;
  state: DevState;
}

function curl(url: string, token: string, body?: object): string {
  const data = body ? ` -H 'Content-Type: application/json' -d '${JSON.stringify(body)}'` : '';
  return `  curl -s ${url} -H 'Authorization: Bearer ${token}'${data}`;
}

/** Lists the addresses, the keys and commands to paste. A token that came from the environment is not printed. */
export function banner({ url, settingsLink, dataDir, settings, state }: BannerFacts): string {
  const { apiKey = '', receiver } = state;
  const isOurs = settings.tokens.platform.includes(state.platformToken);
  const platformToken = isOurs ? state.platformToken : `'"$OLESA_PLATFORM_TOKEN"'`;
  const operatorIsOurs = settings.tokens.operator.includes(state.operatorToken);
  const report = {
    account_id: DEMO_ACCOUNT,
    run_id: randomUUID(),
    kind: 'report',
    status: 'succeeded',
    output: 'Done.',
  };

  return `
olesa-webhooks is running. Ctrl-C stops it.
${
  settings.egress.allowLoopback
    ? 'Loopback receivers are allowed in this mode, on any port and over http. --strict forbids them.'
    : 'Strict mode: loopback receivers are forbidden, so no demo receiver runs.'
}

  Settings page    ${settingsLink}
                   (the link lasts an hour; after that, paste the API key there)
  Console          ${url}/console  (paste the operator or the platform token)
  API              ${url}
  API docs         ${url}/docs
  Temporal Web UI  ${settings.temporalUiUrl}
  Temporal         ${settings.temporal.connection.address ?? ''}
  Data             ${dataDir}

  Platform token   ${isOurs ? state.platformToken : 'as in OLESA_PLATFORM_TOKEN'}
  Operator token   ${operatorIsOurs ? state.operatorToken : 'as in OLESA_OPERATOR_TOKEN'}
  API key          ${apiKey}  (account "${DEMO_ACCOUNT}")

Report a run, as the platform:
${curl(`${url}/v1/platform/runs`, platformToken, report)}

List the receivers${receiver ? ' and read the journal' : ''}, as the customer:
${curl(`${url}/v1/webhooks`, apiKey)}
${receiver ? `${curl(`${url}/v1/webhooks/${receiver.id}/deliveries`, apiKey)}\n` : ''}`;
}
