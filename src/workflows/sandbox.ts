/**
 * Loaded once into the workflow sandbox. The SDK takes a source-mapped stack trace for every promise, to fill the
 * Web UI's Call Stack tab, and that costs more than the rest of a delivery's workflow code together.
 */
Error.stackTraceLimit = 0;

export {};
