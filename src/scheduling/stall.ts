/** How long a job waits after a fault of ours. The delay grows with the time that the job has been stalled. */
export const stallDelayMs = (stalledMs: number): number => Math.min(Math.max(stalledMs / 10, 250), 10_000);
