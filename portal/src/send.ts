import { type ApiError, newKey, request } from './http.js';
import { isLink, refuse, token } from './session.js';

const TIMEOUT_MS = 20_000;

/** The `Idempotency-Key` of each request whose outcome is not known, so that sending it again gets its first result. */
const unsettled = new Map<string, string>();

function noteRefusal(sent: string, { code }: ApiError): void {
  if (token.peek() !== sent) return;
  // The second is what the platform's own token gets.
  if (code === 'unauthorized' || code === 'account_required') refuse(isLink(sent) ? 'expired' : 'unknownKey');
  if (code === 'forbidden' && !isLink(sent)) refuse('noScope');
}

/** Calls the customers' API with this page's token. */
export async function send(
  method: string,
  path: string,
  fields?: object,
  changes = method !== 'GET',
): Promise<string> {
  const sent = token.peek() ?? '';
  const name = [sent, path, JSON.stringify(fields)].join(' ');
  const key = unsettled.get(name) ?? newKey();
  unsettled.delete(name);
  const headers = changes && method === 'POST' ? { 'Idempotency-Key': key } : undefined;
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
    if ((error as ApiError).code === 'unanswered') unsettled.set(name, key);
    noteRefusal(sent, error as ApiError);
    throw error;
  }
}
