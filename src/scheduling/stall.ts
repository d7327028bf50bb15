/** After a fault of ours, a delivery is offered again in a tenth of the time that it has been stalled, within bounds. */
export const stallDelayMs = (stalledMs: number): number => Math.min(Math.max(stalledMs / 10, 250), 10_000);
