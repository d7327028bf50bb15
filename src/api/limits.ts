/** The settings that replies show, or that requests are checked against. */
export class Limits {
  constructor(
    readonly maxAttempts: number,
    readonly maxConcurrent: number,
    readonly retentionDays: number,
  ) {}
}
