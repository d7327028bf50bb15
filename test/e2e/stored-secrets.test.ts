import { randomBytes, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Keyring } from '../../src/crypto/keyring.js';
import { Database } from '../../src/db/connection/database.js';
import { PurgeStore } from '../../src/db/retention/purge-store.js';
import { type Api, bodyOf } from '../support/api.js';
import { connectionTo, dumpOf, restoredCopyOf, sql } from '../support/database.js';
import { runCli } from '../support/process.js';
import { answering, Stack } from '../support/stack.js';

const stack = new Stack();
let client_certificate: { certificate: string; private_key: string };
beforeAll(async () => {
  await stack.start();
  const { cert, key } = await stack.authority.issue(['client.example.test']);
  client_certificate = { certificate: cert, private_key: key };
});
afterAll(() => stack.stop());

/** Nothing is sent to these hosts: their receivers get no events. */
const [url, elsewhere] = [
  'https://a.example.test/HIDDEN-path?t=HIDDEN-query',
  'https://b.example.test/HIDDEN-path',
];
const shownOAuth = { token_url: 'https://auth.example.test/HIDDEN-token', client_id: 'client', scope: 'a b' };
const oauth = { ...shownOAuth, client_secret: 'SECRET-client' };
const headers = { 'X-Token': 'SECRET-header' };
const allOptions = () => ({
  url,
  headers,
  template: { t: 'HIDDEN-template' },
  oauth,
  client_certificate,
  asymmetric: true,
});

/** Matches what nobody may read back. `"d"` is the private part of a JWK. */
const WRITE_ONLY = /SECRET-|PRIVATE KEY|"d\\?":/;
/** Also matches what only the customer may read. */
const CONFIDENTIAL = new RegExp(`HIDDEN-|${WRITE_ONLY.source}`);

async function connect(fields: object = allOptions()) {
  const account = await stack.account();
  const receiver = await bodyOf(201, account.api.post('/v1/webhooks', fields));
  const path = `/v1/webhooks/${receiver.id}`;
  return { account, receiver, path, patch: (body: object) => account.api.call('PATCH', path, body) };
}

const refusedFields = async (call: ReturnType<Api['call']>) =>
  (await bodyOf(422, call)).errors.map(({ field }: any) => field);

const auditOf = async (api: Api) => (await bodyOf(200, api.get('/v1/audit-log'))).data;

async function importOne(item: object, overwrite = false) {
  const call = stack.platform.post('/v1/platform/receivers/import', { receivers: [item], overwrite });
  return (await bodyOf(200, call)).results[0];
}

async function linkTo(accountId: string, read_only: boolean): Promise<Api> {
  const sessions = `/v1/platform/accounts/${accountId}/portal-sessions`;
  return stack.as((await bodyOf(201, stack.platform.post(sessions, { read_only }))).url.split('#token=')[1]);
}

/** An account that has a value in every sealed column, and a journal. */
async function fillEverything() {
  const server = await stack.endpoint((_, reply) => reply.writeHead(400).end('HIDDEN-reply'));
  const account = await stack.account();
  const hook = await account.connect({ ...server, url: `${server.url}/HIDDEN-path?t=HIDDEN-query` });
  const delivery = await bodyOf(202, account.api.post(`${hook.path}/test`));
  await hook.entry({ status: 'failed' });
  server.respond = answering(204);
  const run = await account.report({ output: 'PLAIN-output' });
  await hook.entry({ status: 'succeeded' });

  const options = {
    ...allOptions(),
    url: undefined,
    description: 'PLAIN-description',
    filter: { 'data.kind': 'PLAIN-filter' },
  };
  const once = { 'Idempotency-Key': randomUUID() };
  const replies = [
    await bodyOf(200, account.api.call('PATCH', hook.path, options)),
    await bodyOf(200, account.api.call('POST', `${hook.path}/rotate-secret`, { grace_seconds: 600 }, once)),
  ];
  return { account, hook, delivery, run, replies };
}

test('the database and the log hold no path, query, template, header value, client secret or private key', async () => {
  const { hook, replies } = await fillEverything();
  const dump = await dumpOf(stack.env.DATABASE_URL!);
  for (const text of [dump, stack.service.output]) {
    expect(text).not.toMatch(CONFIDENTIAL);
    for (const secret of [hook.secret, replies[1].secret]) expect(text).not.toContain(secret.slice(6));
  }
  for (const plain of ['PLAIN-output', 'PLAIN-filter', 'PLAIN-description', 'X-Token', hook.server.name])
    expect(dump).toContain(plain);
});

test('on every route that reads, each caller sees only what it may', async () => {
  const { account, hook, delivery, run, replies } = await fillEverything();
  const { paths } = await bodyOf(200, stack.as().get('/openapi.json'));
  const ids: Record<string, string> = {
    id: hook.id,
    delivery_id: delivery.id,
    account_id: account.id,
    hold_id: (
      await bodyOf(201, stack.platform.post('/v1/platform/holds', { reason: 'Why', host: 'elsewhere.test' }))
    ).id,
    ...run,
  };
  const routes = Object.keys(paths).filter((path) => paths[path].get);

  const opened = new Set<string>();
  async function seenBy(api: Api): Promise<string> {
    const bodies = [];
    for (const route of routes) {
      const path = route.replace('events/{id}', 'events/{event_id}').replace('holds/{id}', 'holds/{hold_id}');
      const reply = await api.get(path.replace(/{(\w+)}/g, (_, name) => ids[name] ?? name));
      if (reply.status === 200) opened.add(route);
      bodies.push(reply.body);
    }
    return JSON.stringify(bodies);
  }

  const readOnly = await linkTo(account.id, true);
  const [byReadOnly, byOperator] = [await seenBy(readOnly), await seenBy(stack.operator)];
  expect(byReadOnly + byOperator).not.toMatch(CONFIDENTIAL);
  expect(byReadOnly).toContain('PLAIN-output');
  expect(byOperator).not.toContain('PLAIN-output');
  expect(await bodyOf(200, readOnly.get(hook.path))).toMatchObject({
    url: new URL(hook.server.url).origin,
    oauth: { token_url: 'https://auth.example.test' },
  });

  const acting = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': account.id });
  for (const api of [account.api, await linkTo(account.id, false), acting]) {
    const seen = await seenBy(api);
    expect(seen + JSON.stringify(replies)).not.toMatch(WRITE_ONLY);
    expect(seen).not.toContain(replies[1].secret);
    for (const shown of ['path', 'query', 'template', 'token', 'reply'])
      expect(seen).toContain(`HIDDEN-${shown}`);
    expect(seen).toContain('PLAIN-output');
  }
  expect(routes.filter((route) => !opened.has(route))).toEqual([]);
});

test('rekey covers every sealed column of the schema', async () => {
  await fillEverything();
  const copy = await restoredCopyOf(stack.env.DATABASE_URL!);
  const [oldKey, newKey] = [stack.env.OLESA_ENCRYPTION_KEYS!, randomBytes(32).toString('base64')];
  const [old, renewed] = [oldKey, newKey].map((key) => new Keyring([Buffer.from(key, 'base64')]));
  // These make several batches.
  const ids = Array.from({ length: 450 }, () => randomUUID());
  await sql(
    copy,
    `INSERT INTO receivers (id, account_id, origin, sealed_url, disabled_at)
     SELECT id, 'many', 'https://a.example.test', sealed, now() FROM unnest($1::uuid[], $2::text[]) given (id, sealed)`,
    [ids, ids.map((id) => old!.seal(url, id))],
  );
  await sql(copy, 'DELETE FROM processes');

  const owners: Record<string, string> = { receivers: 'id', stored_replies: 'key', attempts: 'delivery_id' };
  const columns = await sql(
    copy,
    `SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public' AND column_name ~ 'sealed'`,
  );
  async function readWith(keyring: Keyring) {
    const values: Record<string, string[]> = {};
    for (const { table_name, column_name } of columns) {
      const query = `SELECT ${owners[table_name]} AS owner, ${column_name} AS sealed FROM ${table_name} WHERE ${column_name} IS NOT NULL`;
      values[column_name] = (await sql(copy, query))
        .map(({ sealed, owner }) => keyring.open(sealed, owner))
        .sort();
    }
    return values;
  }

  const before = await readWith(old!);
  // A new sealed column fails here, until fillEverything gives it a value.
  expect(Object.keys(before).filter((column) => before[column]!.length === 0)).toEqual([]);
  expect(
    await runCli(['rekey'], { DATABASE_URL: copy, OLESA_ENCRYPTION_KEYS: `${newKey},${oldKey}` }),
  ).toEqual({
    code: 0,
    output: expect.stringContaining(`re-encrypted: ${Object.values(before).flat().length}.`),
  });
  expect(await readWith(renewed!)).toEqual(before);
  expect(await dumpOf(copy)).not.toContain(`v1.${old!.currentKeyId}.`);
});

test('disabling a receiver removes its secrets, keys and credentials', async () => {
  const { account, hook } = await fillEverything();
  await hook.disable();
  const [row] = await stack.sql('SELECT * FROM receivers WHERE id = $1', [hook.id]);
  const kept = Object.keys(row).filter((column) => column.includes('sealed') && row[column] !== null);
  expect(kept.sort()).toEqual(['sealed_template', 'sealed_url']);
  expect(await bodyOf(200, account.api.get(hook.path))).toMatchObject({
    public_key: null,
    oauth: null,
    client_certificate: null,
  });
});

test('the purge takes expired links, stored replies and replaced keys, and audit entries after a year', async () => {
  const [old, recent] = [await fillEverything(), await fillEverything()];
  for (const [{ account, hook }, ago, age] of [
    [old, '1 second', '367 days'],
    [recent, '-1 minute', '364 days'],
  ] as const) {
    await linkTo(account.id, false);
    await stack.sql(`
      UPDATE receivers SET grace_ends_at = now() - interval '${ago}' WHERE id = '${hook.id}';
      UPDATE portal_sessions SET expires_at = now() - interval '${ago}' WHERE account_id = '${account.id}';
      UPDATE stored_replies SET expires_at = now() - interval '${ago}' WHERE '${hook.id}' = ANY (receiver_ids);
      UPDATE audit_log SET at = now() - interval '${age}' WHERE account_id = '${account.id}'`);
  }
  const db = await Database.open(await connectionTo(stack.env.DATABASE_URL!));
  await new PurgeStore(db, 30).purgeBatch().finally(() => db.close());

  const leftOf = async ({ hook }: typeof old) => {
    const query = `
      SELECT previous_sealed_secret IS NOT NULL AS secret, previous_sealed_signing_key IS NOT NULL AS key,
        EXISTS (SELECT FROM portal_sessions WHERE account_id = r.account_id) AS link,
        EXISTS (SELECT FROM stored_replies WHERE r.id = ANY (receiver_ids)) AS reply,
        EXISTS (SELECT FROM audit_log WHERE account_id = r.account_id) AS audit
      FROM receivers r WHERE id = $1`;
    return Object.values((await stack.sql(query, [hook.id]))[0]);
  };
  expect([await leftOf(old), await leftOf(recent)]).toEqual([Array(5).fill(false), Array(5).fill(true)]);
});

test('oauth is refused beside an Authorization header, whichever comes first', async () => {
  const authorization = { authorization: 'Basic abc' };
  const [withOAuth, withHeader] = [
    await connect({ url, oauth }),
    await connect({ url, headers: authorization }),
  ];
  const both = { url, oauth, headers: authorization };
  expect(await refusedFields(withOAuth.account.api.post('/v1/webhooks', both))).toEqual(['oauth']);
  expect(await refusedFields(withOAuth.patch({ headers: authorization }))).toEqual(['headers']);
  expect(await refusedFields(withHeader.patch({ oauth }))).toEqual(['oauth']);
  await bodyOf(200, withOAuth.patch({ headers: authorization, oauth: null }));
  await bodyOf(200, withHeader.patch({ headers: {}, oauth }));
});

test('a move to another host must give the credentials again, also in an import', async () => {
  const credentials = { headers, client_certificate, oauth };
  const { account, receiver, patch } = await connect();
  expect(await bodyOf(200, patch({ url: `${url}2` }))).toMatchObject({ oauth: shownOAuth });
  expect(await refusedFields(patch({ url: elsewhere }))).toEqual(Object.keys(credentials));
  expect(await bodyOf(200, patch({ url: elsewhere, ...credentials, oauth: null }))).toMatchObject({
    client_certificate: receiver.client_certificate,
    oauth: null,
  });

  const item = { account_id: account.id, id: randomUUID(), secret: `whsec_${randomUUID()}`, url };
  await importOne({ ...item, ...credentials });
  const { error } = await importOne({ ...item, url: elsewhere }, true);
  expect(error.errors.map(({ field }: any) => field)).toEqual(Object.keys(credentials));
  const moved = await importOne({ ...item, url: elsewhere, ...credentials }, true);
  expect(moved).toMatchObject({ url: elsewhere, oauth: shownOAuth, header_names: ['X-Token'] });
  expect((await auditOf(account.api))[0]).toMatchObject({ action: 'receiver.imported', fields: ['url'] });
});

test("a token_url is refused for the same reasons as a receiver's URL", async () => {
  const { patch } = await connect({ url });
  const refusal = async (body: object) => (await bodyOf(422, patch(body))).errors;
  for (const bad of [
    '',
    'a.example.test',
    'http://a.example.test/',
    'https://a.example.test:8443/',
    'https://u:p@a.example.test/',
    `${url}#x`,
  ]) {
    const [ofUrl] = await refusal({ url: bad });
    expect(await refusal({ oauth: { ...oauth, token_url: bad } })).toEqual([
      { ...ofUrl, field: 'oauth.token_url' },
    ]);
  }
});

test('a PATCH that repeats the stored values changes nothing, and makes no entry', async () => {
  const { account, receiver, patch } = await connect();
  const { secret, ...before } = receiver;
  const entries = await auditOf(account.api);
  expect(await bodyOf(200, patch(allOptions()))).toEqual(before);
  expect(await auditOf(account.api)).toEqual(entries);

  await bodyOf(
    200,
    patch({ ...allOptions(), headers: { 'X-Token': 'new' }, oauth: { ...oauth, client_secret: 'new' } }),
  );
  expect((await auditOf(account.api))[0].fields).toEqual(['headers', 'oauth']);
});

test('null removes a credential and is otherwise as if absent, and [] is an empty object', async () => {
  const { receiver, patch } = await connect();
  const inOneFile = { certificate: Object.values(client_certificate).join(''), private_key: null };
  expect(
    await bodyOf(
      200,
      patch({ asymmetric: null, oauth: { ...oauth, scope: null }, client_certificate: inOneFile }),
    ),
  ).toMatchObject({
    public_key: receiver.public_key,
    oauth: { scope: null },
    client_certificate: receiver.client_certificate,
  });
  for (const field of ['oauth', 'client_certificate'])
    expect(await refusedFields(patch({ [field]: [] }))).toEqual(await refusedFields(patch({ [field]: {} })));
  expect(
    await bodyOf(200, patch({ asymmetric: false, oauth: null, client_certificate: null, headers: [] })),
  ).toMatchObject({
    public_key: null,
    oauth: null,
    client_certificate: null,
    header_names: [],
  });
});

test('an imported receiver inherits runs only from a receiver with the same whole URL', async () => {
  const account = await stack.account();
  const itemAt = (url: string) => ({
    account_id: account.id,
    id: randomUUID(),
    secret: `whsec_${randomUUID()}`,
    url,
    paused: true,
  });
  const hoursAgo = (hours: number) => new Date(Date.now() - hours * 3_600_000);
  const items = [{ ...itemAt(url), created_at: hoursAgo(2) }, itemAt(url), itemAt(`${url}2`)];
  for (const item of items) await importOne(item);
  await account.report({ finished_at: hoursAgo(1) });
  const owed = await stack.sql('SELECT receiver_id FROM deliveries WHERE account_id = $1', [account.id]);
  expect(new Set(owed.map((row) => row.receiver_id))).toEqual(new Set([items[0]!.id, items[1]!.id]));
});

test('restore pauses a receiver whose security options changed after the backup', async () => {
  const changes = [{ oauth }, { client_certificate }, { asymmetric: true }, { asymmetric: false }];
  const connected = await Promise.all(changes.map(() => connect({ url })));
  const DATABASE_URL = await restoredCopyOf(stack.env.DATABASE_URL!);
  for (const [n, change] of changes.entries()) await bodyOf(200, connected[n]!.patch(change));
  // A change that is logged after the others shows that their lines have been read.
  await stack.service.printed(new RegExp((await stack.account()).id));

  const restored = await runCli(
    ['restore', '--log', '-'],
    { ...stack.env, DATABASE_URL },
    stack.service.output,
  );
  expect(restored).toMatchObject({ code: 0 });
  const paused = await sql(DATABASE_URL, 'SELECT id FROM receivers WHERE paused_at IS NOT NULL');
  expect(connected.map(({ receiver }) => paused.some(({ id }) => id === receiver.id))).toEqual([
    true,
    true,
    true,
    false,
  ]);
});
