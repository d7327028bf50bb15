import { UserError } from './user-error.js';

/** Explains why a server could not listen. `setting` is what the user changes to choose another port. */
export function listenError(error: unknown, where: { host: string; port: number; setting: string }): unknown {
  const { host, port, setting } = where;
  switch ((error as NodeJS.ErrnoException).code) {
    case 'EADDRINUSE':
      return new UserError(`Port ${port} is in use. Stop what holds it, or choose another with ${setting}.`);
    case 'EACCES':
      return new UserError(`This user may not listen on port ${port}. Choose another with ${setting}.`);
    case 'EADDRNOTAVAIL':
    case 'ENOTFOUND':
    case 'EAI_AGAIN':
      return new UserError(`HOST must be an address of this machine, which ${host} is not`);
    default:
      return error;
  }
}
