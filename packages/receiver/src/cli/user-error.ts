/** An error that the user can fix. Only its message is printed, on one line. */
export class UserError extends Error {
  override readonly name = 'UserError';
}

/** The command was called wrongly and did nothing. The exit code is 2. */
export class UsageError extends UserError {}
