import type { Client } from '@temporalio/client';
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { NativeConnection } from '@temporalio/worker';
import type { Lease } from '../domain/delivery.js';
import { GRPC, hasCode, NoAnswerError, within } from './grpc.js';

const FIELDS = {
  AccountId: 'accountId',
  ReceiverId: 'receiverId',
  EventId: 'eventId',
  RunUuid: 'runId',
} as const;
const NAMES = Object.keys(FIELDS);

const INDEXED_VALUE_TYPE_KEYWORD = 2;
const REGISTER_TIMEOUT_MS = 10_000;

/**
 * The timeout for a call that may need the visibility store. It is short, since workflows can start without that store.
 */
const VISIBILITY_TIMEOUT_MS = 1_000;

export class TemporalSetupError extends Error {
  override readonly name = 'TemporalSetupError';
}

/** The service cannot work with this Temporal, and waiting will not help. */
export class TemporalUnfitError extends TemporalSetupError {}

export function searchAttributesOf(lease: Lease): SearchAttributePair[] {
  return Object.entries(FIELDS).flatMap(([name, field]) => {
    const value = lease[field];
    return value === null ? [] : { key: defineSearchAttributeKey(name, 'KEYWORD'), value };
  });
}

/** Uses the attribute in a query, because a hosted namespace does not let a worker list its attributes. */
async function lookUp(
  client: Client,
  connection: NativeConnection,
  name: string,
): Promise<'registered' | 'missing' | 'unknown'> {
  try {
    await within(VISIBILITY_TIMEOUT_MS, connection, () => client.workflow.count(`${name} = "none"`));
    return 'registered';
  } catch (error) {
    return hasCode(error, GRPC.invalidArgument) ? 'missing' : 'unknown';
  }
}

async function add(
  connection: NativeConnection,
  namespace: string,
  names: string[],
  timeoutMs: number,
): Promise<void> {
  const searchAttributes = Object.fromEntries(names.map((name) => [name, INDEXED_VALUE_TYPE_KEYWORD]));
  await within(timeoutMs, connection, () =>
    connection.operatorService.addSearchAttributes({ namespace, searchAttributes }),
  );
}

/**
 * The attributes that exist with another type. If listing is not allowed, a refused query for a string reveals them.
 */
async function ofWrongType(
  client: Client,
  connection: NativeConnection,
  aliases: string[],
): Promise<string[]> {
  const { namespace } = client.options;
  try {
    const { customAttributes } = await within(VISIBILITY_TIMEOUT_MS, connection, () =>
      connection.operatorService.listSearchAttributes({ namespace }),
    );
    return NAMES.filter(
      (name) => name in customAttributes && Number(customAttributes[name]) !== INDEXED_VALUE_TYPE_KEYWORD,
    );
  } catch (error) {
    if (!hasCode(error, GRPC.permissionDenied)) return [];
    const listed = NAMES.filter((name) => aliases.includes(name));
    const answers = await Promise.all(listed.map((name) => lookUp(client, connection, name)));
    return listed.filter((_, index) => answers[index] === 'missing');
  }
}

/**
 * Throws only for an attribute that is known to be missing or of another type. `aliases` are the names in the
 * namespace's own record, which can be read without the visibility store. With Elasticsearch, the attributes belong to
 * the cluster, and may not be in that record.
 */
export async function registerSearchAttributes(
  client: Client,
  connection: NativeConnection,
  aliases: string[],
): Promise<void> {
  const { namespace } = client.options;
  const wrong = await ofWrongType(client, connection, aliases);
  if (wrong.length > 0) {
    throw new TemporalUnfitError(
      `In Temporal's namespace ${namespace}, the search attribute ${wrong.join(', ')} is not of type Keyword. Remove it, or give TEMPORAL_NAMESPACE another namespace.`,
    );
  }
  const unlisted = NAMES.filter((name) => !aliases.includes(name));
  const answers = await Promise.all(unlisted.map((name) => lookUp(client, connection, name)));
  const wanted = unlisted.filter((_, index) => answers[index] !== 'registered');
  if (wanted.length === 0) return;

  if (!answers.includes('missing')) {
    // The attributes probably exist. If not, Temporal refuses a workflow's start, and this check then runs again.
    await add(connection, namespace, wanted, VISIBILITY_TIMEOUT_MS).catch(() => undefined);
    return;
  }
  try {
    await add(connection, namespace, wanted, REGISTER_TIMEOUT_MS);
  } catch (cause) {
    if (hasCode(cause, GRPC.alreadyExists)) return;
    if (cause instanceof NoAnswerError || hasCode(cause, GRPC.unavailable, GRPC.deadlineExceeded))
      throw cause;
    const flags = wanted.map((name) => `--name ${name} --type Keyword`).join(' ');
    throw new TemporalSetupError(
      `Temporal refused to register the search attributes. On Temporal Cloud, add them to the namespace in its UI. Elsewhere, as an administrator, run: temporal operator search-attribute create --namespace ${namespace} ${flags}`,
      { cause },
    );
  }
}
