/** A fault that the person at the terminal can mend. Its message is printed alone, on one line. */
export class UserError extends Error {
  override readonly name = 'UserError';
}
