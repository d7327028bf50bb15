/** Jest loads this before each test file. In the end-to-end tests, it holds every reply to the OpenAPI document. */
import { expect } from '@jest/globals';
import { Api, type ReplyCheck } from './api.js';

let check: Promise<ReplyCheck> | undefined;

async function load(baseUrl: string): Promise<ReplyCheck> {
  const [{ replyCheck }, reply] = await Promise.all([
    import('./reply-check.js'),
    fetch(`${baseUrl}/openapi.json`),
  ]);
  return replyCheck(await reply.text());
}

if (/\/test\/e2e\/[^/]+$/.test(expect.getState().testPath ?? '')) {
  Api.checkFor = (baseUrl) =>
    (check ??= load(baseUrl).catch((error: unknown) => {
      check = undefined;
      throw error;
    }));
}
