/** Lists each route's possible errors in the OpenAPI document. */
import type { OperationObject, ResponseObject } from '@nestjs/swagger';
import { type ProblemCode, PROBLEMS } from '../../domain/problem.js';
import type { Access } from '../auth/authenticator.js';
import { refTo } from './named-schemas.js';
import { isApiRoute } from './paths.js';
import { PROBLEM_JSON } from './problem-filter.js';
import { problemReply } from './schemas.js';

/** `@Route` stores a route's error codes under this key. `describeErrors` later turns them into responses. */
export const ERROR_CODES = 'x-error-codes';

const ANYWHERE: ProblemCode[] = ['bad_request', 'request_timeout', 'headers_too_large', 'internal_error'];
const WITH_TOKEN: ProblemCode[] = [...ANYWHERE, 'unauthorized', 'database_unavailable', 'overloaded'];

export const ERRORS_FOR: Record<Access, ProblemCode[]> = {
  public: ANYWHERE,
  operator: WITH_TOKEN,
  platform: [...WITH_TOKEN, 'forbidden'],
  account: [...WITH_TOKEN, 'forbidden', 'account_required', 'validation_failed', 'rate_limited'],
};

export const IDEMPOTENCY_ERRORS: ProblemCode[] = [
  'validation_failed',
  'idempotency_key_reused',
  'receiver_disabled',
  'account_erased',
];

/** Every API route can return these, because the query and body are checked even if the handler uses neither. */
const INPUT_ERRORS: ProblemCode[] = [
  'invalid_json',
  'body_too_large',
  'unsupported_media_type',
  'validation_failed',
  'overloaded',
];

export const RETRY_AFTER: ResponseObject['headers'] = {
  'Retry-After': { description: 'Seconds to wait.', required: true, schema: { type: 'integer' } },
};

function codesOf(path: string, operation: OperationObject): ProblemCode[] {
  const places = (operation.parameters ?? []).flatMap((each) => ('in' in each ? each.in : []));
  return [
    ...(Reflect.get(operation, ERROR_CODES) as ProblemCode[]),
    ...(isApiRoute(path) ? INPUT_ERRORS : []),
    ...(places.includes('path') ? (['not_found'] as const) : []),
  ];
}

/** Adds one response for each error status, with a list of that status's error codes. */
export function describeErrors(path: string, operation: OperationObject): void {
  const codes = [...new Set(codesOf(path, operation))];
  Reflect.deleteProperty(operation, ERROR_CODES);
  for (const status of new Set(codes.map((code) => PROBLEMS[code][0]))) {
    operation.responses[status] = {
      description: codes
        .filter((code) => PROBLEMS[code][0] === status)
        .map((code) => `- \`${code}\`: ${PROBLEMS[code][1]}`)
        .join('\n'),
      ...([429, 503].includes(status) && { headers: RETRY_AFTER }),
      content: { [PROBLEM_JSON]: { schema: refTo(problemReply) } },
    };
  }
}
