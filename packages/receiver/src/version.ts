/** The service's too: the two are released together. */
export const VERSION = '0.3.0';
