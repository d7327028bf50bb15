/** A fault that the person at the terminal can mend. Its message is printed alone, on one line. */
export class UserError extends Error {
  override readonly name = 'UserError';
}

/** A command that was called wrongly, so that it did none of its work. It exits with 2. */
export class UsageError extends UserError {}
