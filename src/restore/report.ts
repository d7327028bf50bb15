/** What a restore prints. Each function gives one paragraph or more, as lines. */
import type { StandingHold } from '../db/audit/restore-store.js';
import { formatTime } from '../domain/time.js';
import type { Plan, Step, Subject } from './plan.js';

/** A report that was under way at the backup may have been accepted a little before the backup's newest event. */
const REPORT_AGAIN_MARGIN_MS = 5 * 60_000;

/** A section with no items is left out. */
export function section(title: string, items: string[]): string[] {
  return items.length > 0 ? ['', title, ...items.map((item) => `  ${item}`)] : [];
}

const nameOf = ({ accountId, id }: Subject): string =>
  [id, accountId && `account ${accountId}`].filter(Boolean).join(' of ');

export const describeStep = (step: Step): string =>
  `${step.action} ${nameOf(step)}${step.until ? ` until ${step.until}` : ''}`;

export function leftForAPerson({ left }: Plan, lastAcceptedAt: Date | undefined): string[] {
  const from = lastAcceptedAt && formatTime(new Date(+lastAcceptedAt - REPORT_AGAIN_MARGIN_MS));
  return [
    ...section('These API keys are newer than the backup. Make them again:', left.keys.map(nameOf)),
    ...section(
      'These receivers are newer than the backup. Import them, or ask their customers to connect them again:',
      left.receivers.map(nameOf),
    ),
    ...section('These types of event were declared since. Declare them again:', left.types.map(nameOf)),
    ...section(
      'These receivers were changed since, and stay paused. Ask their customers to make the change again and to resume:',
      left.changed.map(nameOf),
    ),
    ...section(
      'These receivers took over from another. Ask their customers to do that again:',
      left.takeovers.map((each) => `${nameOf(each)}, from ${each.from}`),
    ),
    ...section(
      'Events were sent again to these receivers. That is not repeated, so their journals may show old failures:',
      left.redeliveries.map(nameOf),
    ),
    ...section(
      'These accounts were used again after their erasure. Leave finished_at out when you report their new runs again:',
      left.reused.map(nameOf),
    ),
    '',
    from
      ? `Report again all runs and declared events from ${from}`
      : 'The backup has no event. Report again all runs and declared events since it was taken.',
  ];
}

export function otherHolds(holds: StandingHold[], ownHoldId: string): string[] {
  const targetOf = ({ accountId, host }: StandingHold): string =>
    accountId ? `account ${accountId}` : host ? `host ${host}` : 'ALL sending';
  return section(
    'These other holds stand too. What they cover is not sent until you lift them:',
    holds
      .filter(({ id }) => id !== ownHoldId)
      .map((hold) => `${hold.id} on ${targetOf(hold)}: ${hold.reason}`),
  );
}

export const howToLift = (holdId: string): string[] => [
  '',
  `Nothing is sent until the hold is lifted: DELETE /v1/platform/holds/${holdId}`,
];
