/** What one process does. */
export const ROLES = ['all', 'api', 'worker'] as const;
export type Role = (typeof ROLES)[number];

/** Whether a delivery's first attempt runs in a workflow, or directly, with a workflow started only for retries. */
export const FIRST_ATTEMPTS = ['workflow', 'direct'] as const;
export type FirstAttempt = (typeof FIRST_ATTEMPTS)[number];
