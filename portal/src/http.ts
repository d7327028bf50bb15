import { writeJson } from '../../src/domain/json.js';
import type { FieldError, Problem, ProblemCode } from '../../src/domain/problem.js';

/**
 * `offline` means that a read got no answer. `unanswered` means that a change got no answer, but may have been made.
 */
export class ApiError extends Error {
  constructor(
    readonly code: ProblemCode | 'offline' | 'unanswered',
    readonly errors: FieldError[] = [],
    /** The service's own words, in English. */
    readonly detail = '',
  ) {
    super(code);
  }

  faultIn(name: string): FieldError | undefined {
    return this.errors.find(({ field }) => field.split('.')[0] === name);
  }

  /** Unlike `faultIn`, leaves out the faults in the field's parts. */
  faultAt(path: string): FieldError | undefined {
    return this.errors.find(({ field }) => field === path);
  }
}

export interface Request {
  method: string;
  url: string;
  token: string;
  fields?: object;
  headers?: Record<string, string>;
  /** Whether the request may change anything. By default, every method except GET may. */
  changes?: boolean;
  timeoutMs: number;
}

export const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join('-');

let clockOffsetMs = 0;

/** The service's time, as of its last reply, since a browser's clock may be wrong. It can be a second ahead. */
export const serverNow = (): number => Date.now() + clockOffsetMs;

/** Calls the API, and returns the reply's text. */
export async function request({
  method,
  url,
  token,
  fields,
  headers,
  changes = method !== 'GET',
  timeoutMs,
}: Request): Promise<string> {
  const [reply, text] = await fetch(url, {
    method,
    headers: {
      Authorization: `Bearer ${/[^!-~]/.test(token) ? encodeURIComponent(token) : token}`,
      'Content-Type': 'application/json',
      ...headers,
    },
    body: fields && writeJson(fields),
    cache: 'no-store',
    signal: AbortSignal.timeout(timeoutMs),
  })
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch(() => Promise.reject(new ApiError(changes ? 'unanswered' : 'offline')));
  // `Date` is in whole seconds.
  const date = reply.headers.get('Date');
  if (date && method === 'GET') clockOffsetMs = Date.parse(date) + 1_000 - Date.now();
  if (reply.ok) return text;

  // Any other reply comes from a proxy, which cannot know what the service has done.
  if (reply.headers.get('Content-Type') !== 'application/problem+json')
    throw new ApiError(changes ? 'unanswered' : 'internal_error');
  const { code, errors, detail } = JSON.parse(text) as ReturnType<Problem['toJSON']>;
  throw new ApiError(code, errors, detail);
}

/** People paste a token with its quotes, with the rest of a header or a setting, or in a whole link. */
export function tokenIn(pasted: string): string {
  const [issued] = /olesa_(key|link|view)_[\w-]{43,}/.exec(pasted) ?? [];
  // Platform tokens and imported keys have no fixed form, and a line break may have split a link.
  const [, inLink] = /#token=([^&?]*)/.exec(pasted) ?? [];
  const rest = pasted.replace(/^.*(bearer\s+|(export\s+\w+|\b(\w+_)?(token|key))=(?=['"]?[^\s'"=]))/i, '');
  return (issued ?? inLink ?? rest).replace(/[\s'"]/g, '');
}
