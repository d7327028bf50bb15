import { type Client, isGrpcServiceError } from '@temporalio/client';
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { NativeConnection } from '@temporalio/worker';
import type { Turn } from '../domain/delivery.js';

const FIELDS = {
  AccountId: 'accountId',
  ReceiverId: 'receiverId',
  EventId: 'eventId',
  RunUuid: 'runId',
} as const;
const NAMES = Object.keys(FIELDS);

const INDEXED_VALUE_TYPE_KEYWORD = 2;
const GRPC = { invalidArgument: 3, deadlineExceeded: 4, alreadyExists: 6, unavailable: 14 };

export class TemporalSetupError extends Error {
  override readonly name = 'TemporalSetupError';
}

export function searchAttributesOf(turn: Turn): SearchAttributePair[] {
  return Object.entries(FIELDS).map(([name, field]) => ({
    key: defineSearchAttributeKey(name, 'KEYWORD'),
    value: turn[field],
  }));
}

function hasCode(error: unknown, ...codes: number[]): boolean {
  const cause = error instanceof Error && !isGrpcServiceError(error) ? error.cause : error;
  return isGrpcServiceError(cause) && codes.includes(cause.code);
}

/** Asks by using the name in a query, since a hosted namespace lets no worker list its attributes. */
async function isRegistered(client: Client, name: string): Promise<boolean> {
  try {
    await client.workflow.count(`${name} = "none"`);
    return true;
  } catch (error) {
    if (hasCode(error, GRPC.invalidArgument)) return false;
    throw error;
  }
}

export async function registerSearchAttributes(client: Client, connection: NativeConnection): Promise<void> {
  const { namespace } = client.options;
  const missing: string[] = [];
  for (const name of NAMES) if (!(await isRegistered(client, name))) missing.push(name);
  if (missing.length === 0) return;

  const searchAttributes = Object.fromEntries(missing.map((name) => [name, INDEXED_VALUE_TYPE_KEYWORD]));
  try {
    await connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
  } catch (cause) {
    if (hasCode(cause, GRPC.alreadyExists)) return;
    if (hasCode(cause, GRPC.unavailable, GRPC.deadlineExceeded)) throw cause;
    const flags = missing.map((name) => `--name ${name} --type Keyword`).join(' ');
    throw new TemporalSetupError(
      `Temporal refused to register the search attributes. As an administrator, run: temporal operator search-attribute create --namespace ${namespace} ${flags}`,
      { cause },
    );
  }
}
