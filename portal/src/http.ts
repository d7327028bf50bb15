import type { FieldError, ProblemCode } from '../../src/domain/problem.js';
import { isLink, refuse, token } from './session.js';

const TIMEOUT_MS = 20_000;

/** `offline` is a read that got no answer, and `unanswered` a change, which may have been made all the same. */
export class ApiError extends Error {
  constructor(
    readonly code: ProblemCode | 'offline' | 'unanswered',
    readonly errors: FieldError[] = [],
  ) {
    super(code);
  }

  faultIn(name: string): FieldError | undefined {
    return this.errors.find(({ field }) => field.split('.')[0] === name);
  }
}

/** The `Idempotency-Key` of each request whose outcome is not known, so that sending it again gets its first result. */
const unsettled = new Map<string, string>();

function keyFor(request: string): string {
  const key = unsettled.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
  unsettled.set(request, key);
  return key;
}

function refusalOf(sent: string, text: string): ApiError {
  const { code, errors } = JSON.parse(text) as { code: ProblemCode; errors?: FieldError[] };
  if (token.peek() === sent) {
    // The second is what the platform's own token gets.
    if (code === 'unauthorized' || code === 'account_required')
      refuse(isLink(sent) ? 'expired' : 'unknownKey');
    if (code === 'forbidden' && !isLink(sent)) refuse('noScope');
  }
  return new ApiError(code, errors);
}

/** Calls the public API, and returns the reply's text. */
export async function send(
  method: string,
  path: string,
  fields?: object,
  changes = method !== 'GET',
): Promise<string> {
  const [sent = '', body] = [token.peek(), JSON.stringify(fields)];
  const request = [sent, path, body].join(' ');
  const headers = {
    Authorization: `Bearer ${/[^!-~]/.test(sent) ? encodeURIComponent(sent) : sent}`,
    'Content-Type': 'application/json',
    ...(changes && method === 'POST' && { 'Idempotency-Key': keyFor(request) }),
  };
  const [reply, text] = await fetch(`../v1/${path}`, {
    method,
    headers,
    body,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch(() => Promise.reject(new ApiError(changes ? 'unanswered' : 'offline')));

  if (reply.status < 500) unsettled.delete(request);
  if (reply.ok) return text;
  // Anything else is from a proxy of ours.
  const isProblem = reply.headers.get('Content-Type') === 'application/problem+json';
  throw isProblem ? refusalOf(sent, text) : new ApiError('internal_error');
}
