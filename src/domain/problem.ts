/** Every error code of the API, with its HTTP status and title. The codes are stable. */
export const PROBLEMS = {
  bad_request: [400, 'The request is malformed'],
  invalid_json: [400, 'The body is not valid JSON'],
  account_required: [400, 'The platform token needs an account to act for'],
  unauthorized: [401, 'The key is missing, unknown or revoked'],
  forbidden: [403, 'The key does not open this route'],
  not_found: [404, 'Not found'],
  method_not_allowed: [405, 'The route does not take this method'],
  request_timeout: [408, 'The request was sent too slowly'],
  receiver_limit_reached: [409, 'The account has too many active receivers'],
  receiver_disabled: [409, 'The receiver is disabled'],
  delivery_pending: [409, 'The event is already being delivered'],
  status_conflict: [409, 'The run was already reported with another status'],
  event_conflict: [409, 'The key was already used with other data'],
  already_exists: [409, 'The id or key is taken'],
  import_conflict: [409, 'The receiver exists with another URL or secret'],
  cursor_expired: [410, 'The cursor has expired'],
  account_erased: [410, 'The account was erased'],
  event_erased: [410, 'The event was erased'],
  receiver_changed: [412, 'The receiver has changed'],
  body_too_large: [413, 'The body is too large'],
  unsupported_media_type: [415, 'The body must be application/json'],
  validation_failed: [422, 'A field is not valid'],
  idempotency_key_reused: [422, 'The Idempotency-Key was used for another request'],
  rate_limited: [429, 'Too many requests'],
  headers_too_large: [431, 'The headers are too large'],
  internal_error: [500, 'The service failed'],
  overloaded: [503, 'The process has too much in hand'],
  database_unavailable: [503, 'The database is unavailable'],
} as const;
export type ProblemCode = keyof typeof PROBLEMS;

export interface FieldError {
  field: string;
  message: string;
  /** A stable code for what is wrong with a URL, for clients that write their own message. */
  reason?: string;
}

/** A refusal that the caller can act on. Its message says what to change. */
export class Problem extends Error {
  override readonly name = 'Problem';

  constructor(
    readonly code: ProblemCode,
    detail: string,
    readonly extras: { errors?: FieldError[]; retryAfterSeconds?: number } = {},
  ) {
    super(detail);
  }

  get status(): number {
    return PROBLEMS[this.code][0];
  }

  /** The RFC 9457 form. */
  toJSON(): Record<'type' | 'title' | 'detail', string> & {
    status: number;
    code: ProblemCode;
    errors?: FieldError[];
  } {
    const { code, message: detail, extras } = this;
    const [status, title] = PROBLEMS[code];
    return { type: `urn:olesa:problem:${code}`, status, title, detail, code, errors: extras.errors };
  }
}

export function notFound(thing: string): Problem {
  return new Problem('not_found', `There is no such ${thing}. Check its id, and the account it belongs to.`);
}

export const accountErased = (detail: string): Problem => new Problem('account_erased', detail);

export const eventErased = (): Problem =>
  new Problem('event_erased', 'The platform has erased this event for good.');

export function invalid(...errors: FieldError[]): Problem {
  const detail = errors.map(({ field, message }) => `${field}: ${message}`).join(' ');
  return new Problem('validation_failed', detail, { errors });
}

interface SchemaIssue {
  message: string;
  path?: readonly unknown[];
  /** The unknown fields that a strict object refused. */
  keys?: string[];
}

const MOST_ERRORS = 20;
const LONGEST_FIELD_NAME = 100;

/** A 422 from a schema's issues. It stays small however large the input was. */
export function invalidInput(issues: readonly SchemaIssue[]): Problem {
  const errors = issues.flatMap(({ message, path = [], keys }) =>
    keys
      ? keys.map((key) => ({
          field: key.slice(0, LONGEST_FIELD_NAME),
          message: 'Remove this unknown field.',
        }))
      : [{ field: path.join('.') || 'body', message }],
  );
  return invalid(...errors.slice(0, MOST_ERRORS));
}
