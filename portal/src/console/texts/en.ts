import type { Traffic } from '../../../../src/domain/traffic.js';

export const en = {
  title: 'Webhooks console',
  lost: 'The console cannot reach the service, so it shows no figures. It keeps trying.',
  onlyNewest: (count: number) => `Only the ${count} newest are shown.`,
  signIn: {
    title: 'Open the console',
    text: 'The operator token looks. The platform token also acts. It is kept in this tab only.',
    token: 'Token',
    refused: 'This is neither the operator token nor the platform token.',
    submit: 'Continue',
  },
  verdicts: {
    looking: 'Looking…',
    unknown: 'The service answers, but its figures cannot be read.',
    well: 'All is well.',
    theirs: (count: number) =>
      `The service is well, but ${count === 1 ? 'one receiver is' : `${count} receivers are`} failing.`,
    allHeld: 'The service is well, but a hold stops all sending.',
    postgres: {
      unreachable: 'The fault is ours: PostgreSQL cannot be reached, so reports are turned away.',
      read_only: 'The fault is ours: PostgreSQL is read-only, so reports are turned away.',
      disk_full: 'The fault is ours: PostgreSQL’s disk is full, so reports are turned away.',
    },
    temporal: 'The fault is ours: Temporal cannot be used, so deliveries that need it wait.',
    noSender: 'The fault is ours: no process that sends is running, so deliveries wait.',
    resolver: 'The fault is ours: our DNS resolver is down, so deliveries wait.',
    wayOut: 'The fault is ours: our way out is down, so deliveries wait.',
    someSenders: 'The fault is ours: some of our processes cannot get out, and the others send for them.',
    late: (minutes: number) => `The delay is ours: a delivery has been due for ${minutes} min.`,
  },
  dependencies: { title: 'Dependencies', up: 'Up', down: 'Down', wayOut: 'Way out', senders: 'Senders' },
  backlog: {
    title: 'Backlog',
    due: 'Due now',
    oldest_due_seconds: 'Longest wait, s',
    oldest_unsent_seconds: 'Longest wait for a first attempt, s',
    sending: 'Being sent',
    waiting_retry: 'Awaiting a retry',
    held: 'Paused, held or slowed',
  },
  chart: 'Deliveries in the last 24 hours',
  lastHour: ({ accepted, succeeded, failed }: Traffic) =>
    `In the last hour: events accepted ${accepted}, delivered ${succeeded}, failed ${failed}.`,
  failing: {
    title: 'Failing receivers',
    none: 'No receiver is failing.',
    since: (time: string) => `Failing since ${time}.`,
    tell: (advice: string) => `For the customer: “${advice}”`,
  },
  receivers: { title: 'Receivers', none: 'There is no active receiver.' },
  runs: {
    title: 'Latest runs',
    none: 'The platform has reported no run within the retention period.',
    one: 'What became of this event',
    accepted: 'Accepted',
    toNoOne: 'Sent to no one',
    workflow: 'Open its workflow in Temporal',
  },
  fates: {
    succeeded: (host: string, time: string, status: number | null) =>
      `The event was delivered to ${host} on ${time}, and your server answered ${status ?? '2xx'}.`,
    doubtful: (host: string, time: string) => `The event was sent to ${host} on ${time}.`,
    pending: (host: string) => `The event has not reached ${host} yet.`,
    failed: (host: string, attempts: number) =>
      `The event did not reach ${host} in ${attempts === 1 ? 'one attempt' : `${attempts} attempts`}.`,
    cancelled: (host: string) => `The delivery to ${host} was cancelled.`,
    retry: (time: string) => `We will try again on ${time}.`,
    waitingFor: {
      turn: 'It will be sent in its turn.',
      resume: 'The receiver is paused, and the event will be sent when you resume it.',
      hold: 'We have stopped sending to it for now, and the event is kept.',
      rate_limit: 'It is waiting within your server’s rate limit.',
      service: 'A fault on our side holds it up, and it will be sent once that is mended.',
    },
    canBeTakenOver:
      'That receiver is disabled. To get it, use “Recover events” on an active one, and choose the old one under “Missed by”.',
    recoverable: 'To get it, use “Recover events” on the settings page.',
    erased: 'It has been erased, and cannot be sent again.',
    skipped: (host: string) => `The event was not sent to ${host}.`,
    because: {
      disabled: 'That receiver had been disabled.',
      connected_after_run: 'That receiver was added after the run had ended.',
      event_type_filtered: 'That receiver does not ask for events of this type.',
      kind_filtered: 'That receiver does not ask for this kind of agent.',
    },
    noReceiver: 'The event was sent nowhere, as the account had no receiver for it.',
  },
  search: {
    label: 'Account, run or event ID, or host',
    title: 'Search',
    secret: 'That looks like a secret or a token, so it was not searched for.',
    nothing: (term: string) =>
      `No account, run, event or host matches “${term}”. A run may never have been reported, or be past its retention. An account’s ID is case-sensitive.`,
  },
  hold: {
    title: 'Holds',
    none: 'No hold is in force.',
    action: 'Place a hold',
    text: 'Nothing is sent there until the hold is lifted, to later receivers too. Events wait, and use up no attempts.',
    scope: 'Stop sending to',
    scopes: { account_id: 'Account', host: 'Host', all: 'Everyone' },
    name: 'Its ID or name',
    badName: 'This is no account ID or host name.',
    reason: 'Reason',
    touches: (count: string) => `Active receivers that this touches: ${count}`,
  },
  lift: { action: 'Lift', text: 'What has waited is sent at once, unless a pause or another hold stops it.' },
  recover: {
    action: 'Recover for everyone',
    text: 'Every active receiver gets again the events that failed or were cancelled in the period. What an operator cancelled is left out.',
    period: 'Period',
    periods: { 1: 'The last hour', 6: 'The last 6 hours', 24: 'The last 24 hours', custom: 'Since…' },
    since: 'Since',
    would: (events: string, receivers: string) => `Events to be sent: ${events}. Receivers: ${receivers}.`,
    done: (events: string, receivers: string) => `Events queued: ${events}. Receivers: ${receivers}.`,
  },
};

export type ConsoleTexts = typeof en;
