/** What one process does. */
export const ROLES = ['all', 'api', 'worker'] as const;
export type Role = (typeof ROLES)[number];

/** Whether a delivery's first attempt is made in its workflow, or by a sender that starts one only for a retry. */
export const FIRST_ATTEMPTS = ['workflow', 'direct'] as const;
export type FirstAttempt = (typeof FIRST_ATTEMPTS)[number];
