/**
 * Notices are the events of this account. A customer's id cannot begin with an underscore, so the two never collide.
 */
export const PLATFORM_ACCOUNT = '_platform';
