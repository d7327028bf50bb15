/**
 * Turns off stack traces in the workflow sandbox. The SDK takes a source-mapped trace for every promise, to fill the
 * Web UI's Call Stack tab, and that costs more than all the rest of a delivery's workflow code.
 */
Error.stackTraceLimit = 0;

export {};
