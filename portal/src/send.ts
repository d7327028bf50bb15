import { type ApiError, request, type Request } from './http.js';
import { isLink, refusalOfLink, refuse, token } from './session.js';

const TIMEOUT_MS = 20_000;

export interface Terms {
  /** The `Idempotency-Key`. The request is carried out once, however often it is sent. */
  key?: string;
  /** The receiver's version that the customer saw. */
  version?: number;
  changes?: Request['changes'];
}

function noteRefusal(sent: string, { code }: ApiError): void {
  if (token.peek() !== sent) return;
  // The second error code is what the platform token gets.
  if (code === 'unauthorized' || code === 'account_required')
    refuse(isLink(sent) ? refusalOfLink(sent) : 'unknownKey');
  if (code === 'forbidden' && !isLink(sent)) refuse('noScope');
}

/** Calls the customers' API with this page's token. */
export async function send(
  method: string,
  path: string,
  fields?: object,
  { key, version, changes }: Terms = {},
): Promise<string> {
  const sent = token.peek() ?? '';
  const headers = { ...(key && { 'Idempotency-Key': key }), ...(version && { 'If-Match': `"${version}"` }) };
  try {
    return await request({
      method,
      url: `../v1/${path}`,
      token: sent,
      fields,
      headers,
      changes,
      timeoutMs: TIMEOUT_MS,
    });
  } catch (error) {
    noteRefusal(sent, error as ApiError);
    throw error;
  }
}
