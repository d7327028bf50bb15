/**
 * Turns a plan into calls to an earlier release's API, because this release's stores cannot write to that schema. It
 * does no I/O.
 */
import { REPEATED_HOLD_REASON } from './apply.js';
import type { Plan, Step, StepAction } from './plan.js';

export type EarlierRelease = '0.2.0' | '0.3.0';

const account = ({ accountId }: Step): string => `/v1/platform/accounts/${accountId}`;

const ROUTES: Record<StepAction, (step: Step) => [method: string, path: string]> = {
  'api_key.revoked': (step) => ['DELETE', `${account(step)}/api-keys/${step.id}`],
  'links.ended': (step) => ['DELETE', `${account(step)}/portal-sessions`],
  'receiver.disabled': ({ id }) => ['DELETE', `/v1/webhooks/${id}`],
  'receiver.paused': ({ id }) => ['POST', `/v1/webhooks/${id}/pause`],
  'receiver.resumed': ({ id }) => ['POST', `/v1/webhooks/${id}/resume`],
  'run.erased': (step) => ['DELETE', `${account(step)}/runs/${step.id}`],
  'event.erased': (step) => ['DELETE', `${account(step)}/events/${step.id}`],
  'account.erased': (step) => ['DELETE', account(step)],
  'event_type.deleted': ({ id }) => ['DELETE', `/v1/platform/event-types/${id}`],
};

const NO_ROUTE: Record<EarlierRelease, StepAction[]> = {
  '0.2.0': ['links.ended', 'run.erased', 'event.erased'],
  '0.3.0': [],
};

function curl(method: string, path: string, accountId?: string, body?: object): string {
  return [
    `curl -gfsS -o /dev/null -X ${method} "$OLESA${path}" -H "Authorization: Bearer $OLESA_PLATFORM_TOKEN"`,
    ...(accountId ? [`-H 'X-Olesa-Account-Id: ${accountId}'`] : []),
    ...(body ? [`-H 'Content-Type: application/json' -d '${JSON.stringify(body)}'`] : []),
  ].join(' ');
}

function callOf(step: Step): string {
  const actsForAccount = step.action.startsWith('receiver.');
  const body = step.until ? { until: step.until } : undefined;
  return curl(...ROUTES[step.action](step), actsForAccount ? step.accountId : undefined, body);
}

export interface Calls {
  commands: string[];
  /** The steps for which that release has no route. */
  impossible: Step[];
  /** The holds that can be written to the database at once, under their own ids. */
  holdsToPlace: Plan['holdsToPlace'];
}

export function callsFor({ steps, holdsToPlace }: Plan, release: EarlierRelease): Calls {
  const erased = new Set(
    steps.filter(({ action }) => action === 'account.erased').map((step) => step.accountId),
  );
  const hasRoute = ({ action }: Step): boolean => !NO_ROUTE[release].includes(action);
  // 0.2.0 has no declared types, so it has none to delete.
  const needed = steps.filter(({ action }) => release !== '0.2.0' || action !== 'event_type.deleted');
  // An erasure deletes its account's holds, so a hold that came after it must wait for its call.
  const followsErasure = ({ accountId }: { accountId: string | null }): boolean =>
    erased.has(accountId ?? '');
  return {
    commands: [
      ...needed.filter(hasRoute).map(callOf),
      ...holdsToPlace.filter(followsErasure).map(({ accountId }) =>
        curl('POST', '/v1/platform/holds', undefined, {
          reason: REPEATED_HOLD_REASON,
          account_id: accountId,
        }),
      ),
    ],
    impossible: needed.filter((step) => !hasRoute(step) && !erased.has(step.accountId)),
    holdsToPlace: holdsToPlace.filter((hold) => !followsErasure(hold)),
  };
}
