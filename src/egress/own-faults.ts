/** Our own faults use up no attempt, and do not count against the receiver. */

export class ResolverDownError extends Error {
  override readonly name = 'ResolverDownError';
}

export class NetworkDownError extends Error {
  override readonly name = 'NetworkDownError';
}

export class FrozenError extends Error {
  override readonly name = 'FrozenError';
}
