/** Notices are this account's events. No customer's id can begin with an underscore. */
export const PLATFORM_ACCOUNT = '_platform';
