/** Also the service's version, because the two are released together. */
export const VERSION = '0.4.0';
