import { createHash, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf, type Reply } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
beforeAll(() => stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1', OLESA_LOG_LEVEL: 'info' }));
afterAll(() => stack.stop());

/** These add events, and change nothing. */
const NOT_CHANGES = [
  'search',
  'reportRun',
  'reportRuns',
  'reportEvent',
  'reportEvents',
  'previewReceiver',
  'sendTestEvent',
];

const staff = stack.as(stack.platformToken, { 'X-Olesa-Actor-Name': encodeURIComponent('Служба поддержки') });
const entries = async (query = '') =>
  (await bodyOf(200, stack.operator.get(`/v1/platform/audit-log?limit=200&${query}`))).data;
const lines = () => stack.logs().filter(({ msg }) => msg === 'trail');

type Step = [operation: string, action: string, call: () => Promise<Reply>, again?: 'is a new change'];

test('every route that changes something makes one entry and one log line, and a repeat makes none', async () => {
  const { account, hook } = await stack.customer(answering(500));
  const [{ api, id }, { url }] = [account, hook.server];
  const own = `/v1/platform/accounts/${id}`;
  const [run, event] = [await account.report(), await account.report()];
  const [failed] = await hook.holds(2, 'status=failed');
  const spare = await account.connect(await stack.endpoint());
  const { id: keyId } = await bodyOf(201, staff.post(`${own}/api-keys`, { scopes: ['agents'] }));
  const { id: holdId } = await bodyOf(201, staff.post('/v1/platform/holds', { reason: 'a', host: 'a.test' }));
  const other = await stack.customer(answering(500));
  await other.account.report();
  await other.hook.entry({ status: 'failed' });
  await bodyOf(200, other.account.api.post(`${other.hook.path}/pause`));
  const type = '/v1/platform/event-types/a.b';
  const imported = { account_id: id, id: randomUUID(), url, secret: hook.secret };
  const key = { scopes: ['agents'], key_sha256: createHash('sha256').update(id).digest('hex') };
  const everyone = { since: '2000-01-01T00:00:00Z', account_id: other.account.id };

  const steps: Step[] = [
    ['connectReceiver', 'receiver.created', () => api.post('/v1/webhooks', { url }), 'is a new change'],
    ['updateReceiver', 'receiver.updated', () => api.call('PATCH', hook.path, { kinds: ['research'] })],
    [
      'rotateSecret',
      'receiver.secret_rotated',
      () => api.post(`${hook.path}/rotate-secret`),
      'is a new change',
    ],
    ['pauseReceiver', 'receiver.paused', () => api.post(`${hook.path}/pause`)],
    ['redeliver', 'delivery.redelivered', () => api.post(`${hook.path}/deliveries/${failed.id}/redeliver`)],
    ['recoverReceiver', 'receiver.recovered', () => api.post(`${hook.path}/recover`)],
    [
      'recoverReceiver',
      'receiver.recovered',
      () => api.post(`${hook.path}/recover`, { from_receiver_id: spare.id }),
    ],
    ['resumeReceiver', 'receiver.resumed', () => api.post(`${hook.path}/resume`)],
    ['disableReceiver', 'receiver.disabled', () => api.delete(spare.path)],
    ['recoverAllReceivers', 'receiver.recovered', () => staff.post('/v1/platform/recover', everyone)],
    [
      'importReceivers',
      'receiver.imported',
      () => staff.post('/v1/platform/receivers/import', { receivers: [imported] }),
    ],
    ['createApiKey', 'api_key.created', () => staff.post(`${own}/api-keys`, key)],
    ['revokeApiKey', 'api_key.revoked', () => staff.delete(`${own}/api-keys/${keyId}`)],
    ['createPortalSession', 'link.created', () => staff.post(`${own}/portal-sessions`), 'is a new change'],
    ['endPortalSessions', 'links.ended', () => staff.delete(`${own}/portal-sessions`)],
    [
      'placeHold',
      'hold.placed',
      () => staff.post('/v1/platform/holds', { reason: 'hush', account_id: id }),
      'is a new change',
    ],
    ['liftHold', 'hold.lifted', () => staff.delete(`/v1/platform/holds/${holdId}`)],
    [
      'declareEventType',
      'event_type.declared',
      () => staff.call('PUT', type, { description: { en: 'a', ru: 'a' }, example: {} }),
    ],
    ['deleteEventType', 'event_type.deleted', () => staff.delete(type)],
    ['eraseRun', 'run.erased', () => staff.delete(`${own}/runs/${run.run_id}`)],
    ['eraseRun', 'run.erased', () => staff.delete(`${own}/runs/${holdId}`)],
    ['eraseEvent', 'event.erased', () => staff.delete(`${own}/events/${event.event_id}`)],
    ['eraseAccount', 'account.erased', () => staff.delete(own)],
  ];
  const { paths } = await bodyOf(200, stack.as().get('/openapi.json'));
  const changing = Object.values<any>(paths).flatMap(({ get, ...others }) => Object.values<any>(others));
  expect(new Set(changing.map(({ operationId }) => operationId))).toEqual(
    new Set([...NOT_CHANGES, ...steps.map(([operation]) => operation)]),
  );

  const lastId = async () => Number((await stack.sql('SELECT max(id) FROM audit_log'))[0].max);
  const addedBy = async (call: () => Promise<Reply>) => {
    const before = await lastId();
    await call();
    return (await stack.sql('SELECT action FROM audit_log WHERE id > $1', [before])).map(
      ({ action }) => action,
    );
  };
  for (const [operation, action, call, again] of steps) {
    expect([operation, await addedBy(call)]).toEqual([operation, [action]]);
    expect([operation, await addedBy(call)]).toEqual([operation, again ? [action] : []]);
    expect(await stack.sql('SELECT FROM unlogged_entries')).toEqual([]);
  }

  await eventually(() => expect(lines().at(-1)).toMatchObject({ action: 'account.erased', account_id: id }));
  expect(lines().map(({ number }) => number)).toEqual(lines().map((_, n) => n + 1));
  expect(JSON.stringify(lines())).not.toMatch(/hush|whsec_|https:/);
  expect(await entries(`account_id=${id}`)).toMatchObject([{ action: 'account.erased' }]);
});

test('the platform sees who of its staff acted and why, and the customer sees neither', async () => {
  const { account, hook } = await stack.customer();
  const since = new Date().toISOString();
  const { id } = await bodyOf(
    201,
    staff.post('/v1/platform/holds', { reason: 'unpaid', account_id: account.id }),
  );
  await bodyOf(
    200,
    staff.call('POST', `${hook.path}/pause`, undefined, { 'X-Olesa-Account-Id': account.id }),
  );

  const tokenId = createHash('sha256').update(stack.platformToken).digest('hex').slice(0, 8);
  const actor = { type: 'platform', id: tokenId, name: 'Служба поддержки' };
  expect(await entries(`since=${since}`)).toMatchObject([
    { action: 'receiver.paused', receiver_id: hook.id, actor },
    { action: 'hold.placed', account_id: account.id, subject_id: id, reason: 'unpaid', actor },
  ]);
  expect(await entries(`account_id=${account.id}&action=api_key.created&until=${since}`)).toHaveLength(1);

  const { data } = await bodyOf(200, account.api.get('/v1/audit-log'));
  expect(data.map(({ action }: any) => action)).toEqual([
    'receiver.paused',
    'hold.placed',
    'receiver.created',
  ]);
  expect(JSON.stringify(data)).not.toMatch(new RegExp(`unpaid|Служба|${tokenId}`));

  const tooLong = { 'X-Olesa-Actor-Name': 'x'.repeat(101) };
  await bodyOf(422, staff.call('DELETE', `/v1/platform/holds/${id}`, undefined, tooLong));
});

test('an entry whose process died before logging it is logged by another, and the latest number follows', async () => {
  const [{ last_number, generation }] = await stack.sql(
    'UPDATE audit_position SET last_number = last_number + 1 RETURNING *',
  );
  await stack.sql(
    `INSERT INTO unlogged_entries VALUES
       (-1, '{"action": "links.ended", "account_id": "numbered"}', $1, $2, now() - interval '1 minute'),
       (-2, '{"action": "links.ended", "account_id": "unnumbered"}', NULL, NULL, NULL)`,
    [generation, last_number],
  );
  const number = Number(last_number);
  await eventually(() =>
    expect(
      stack
        .logs()
        .filter(({ msg }) => msg.startsWith('trail'))
        .slice(-3),
    ).toMatchObject([
      { account_id: 'numbered', number },
      { account_id: 'unnumbered', number: number + 1 },
      { msg: 'trail position', number: number + 1 },
    ]),
  );
});
