import type { SecuritySchemeObject } from '@nestjs/swagger';
import { type Access, ACCOUNT_HEADER } from '../auth/authenticator.js';

const bearer = (description: string): SecuritySchemeObject => ({
  type: 'http',
  scheme: 'bearer',
  description,
});

export const SECURITY_SCHEMES = {
  apiKey: bearer("An account's API key, or the token of a link to its settings page."),
  platformToken: bearer(`Opens every route. On an account's routes, also send ${ACCOUNT_HEADER}.`),
  operatorToken: bearer('Opens only the look-ups, the status and the metrics.'),
};

/** The security schemes for each access level. A caller needs only one of them. */
export const SCHEMES_FOR: Record<Access, (keyof typeof SECURITY_SCHEMES)[]> = {
  public: [],
  account: ['apiKey', 'platformToken'],
  operator: ['operatorToken', 'platformToken'],
  platform: ['platformToken'],
};
