import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** A database's address, with the environment whose `PG*` variables complete it. */
export interface DatabaseAddress {
  url: string;
  env: Record<string, string | undefined>;
}

interface Rule {
  /** The environment variable that is used when the URL lacks the parameter. */
  variable?: string;
  /** The supported values. They mean the same as in libpq. */
  accepts?: RegExp;
  /** The error message for any other value. */
  refusal?: string;
}

const ANY = /^/;
const NOT_EMPTY: Rule = { accepts: /./s, refusal: 'must not be empty' };
const WHOLE_NUMBER: Rule = { accepts: /^\d{1,6}$/, refusal: 'must be a whole number' };
const USE_SSLMODE: Rule = { refusal: 'is not supported; remove it, and set sslmode as for psql' };

const oneOf = (...values: string[]): Rule => ({
  accepts: new RegExp(`^(${values.join('|').replaceAll('.', '\\.')})$`),
  refusal: `must be ${values.length > 1 ? 'one of ' : ''}${values.join(', ')}`,
});

/** The service refuses to start with a parameter that is not listed here, or that has no `accepts`. */
const RULES = new Map<string, Rule>(
  Object.entries({
    host: NOT_EMPTY,
    port: WHOLE_NUMBER,
    dbname: NOT_EMPTY,
    user: NOT_EMPTY,
    password: NOT_EMPTY,
    options: { variable: 'PGOPTIONS', accepts: ANY },
    application_name: { accepts: ANY },
    fallback_application_name: { accepts: ANY },
    client_encoding: { accepts: /^utf-?8$/i, refusal: 'must be UTF8' },
    connect_timeout: WHOLE_NUMBER,
    keepalives: oneOf('0', '1'),
    keepalives_idle: WHOLE_NUMBER,
    sslmode: {
      variable: 'PGSSLMODE',
      ...oneOf('disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'),
    },
    sslrootcert: { variable: 'PGSSLROOTCERT', accepts: ANY },
    sslcert: { variable: 'PGSSLCERT', accepts: ANY },
    sslkey: { variable: 'PGSSLKEY', accepts: ANY },
    sslpassword: { accepts: ANY },
    sslnegotiation: oneOf('postgres', 'direct'),
    ssl_min_protocol_version: { variable: 'PGSSLMINPROTOCOLVERSION', ...oneOf('TLSv1.2', 'TLSv1.3') },
    // The driver binds only when the server offers to, and hands the password to one that asks for it outright.
    channel_binding: {
      variable: 'PGCHANNELBINDING',
      ...oneOf('disable', 'prefer'),
      refusal: 'cannot be required; remove it, and check the server with sslmode=verify-full',
    },
    gssencmode: { variable: 'PGGSSENCMODE', ...oneOf('disable', 'prefer') },
    target_session_attrs: { variable: 'PGTARGETSESSIONATTRS', ...oneOf('any') },

    // These choose the server or check it, so their variables must not be ignored either.
    hostaddr: { variable: 'PGHOSTADDR' },
    service: { variable: 'PGSERVICE' },
    sslcrl: { variable: 'PGSSLCRL' },
    sslcrldir: { variable: 'PGSSLCRLDIR' },
    require_auth: { variable: 'PGREQUIREAUTH' },
    requirepeer: { variable: 'PGREQUIREPEER' },

    ssl: USE_SSLMODE,
    uselibpqcompat: USE_SSLMODE,
  }),
);

/** A plus sign stays a plus sign, as in libpq. */
export function percentDecoded(text: string, what: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Error(`${what} has a % that encodes nothing; write it as %25`);
  }
}

/** A container's user may have neither `HOME` nor an entry in `/etc/passwd`. */
function usualRootOf(env: DatabaseAddress['env']): string | undefined {
  try {
    const path = join(env.HOME ?? homedir(), '.postgresql', 'root.crt');
    return existsSync(path) ? path : undefined;
  } catch {
    return undefined;
  }
}

/** The URL's parameters, completed from the environment. If a parameter is given twice, the last value counts. */
export function parametersOf({ url, env }: DatabaseAddress): Map<string, string> {
  const parameters = new Map<string, string>();
  for (const pair of /\?(.*)/s.exec(url)?.[1]?.split('&').filter(Boolean) ?? []) {
    const [name = '', ...value] = pair.split('=');
    if (value.length === 0) throw new Error(`the parameter ${name} has no value`);
    parameters.set(percentDecoded(name, name), percentDecoded(value.join('='), `${name}=`));
  }
  for (const [name, { variable }] of RULES) {
    if (variable && env[variable] && !parameters.has(name)) parameters.set(name, env[variable]);
  }
  const root = parameters.get('sslrootcert') ?? usualRootOf(env);
  if (root) parameters.set('sslrootcert', root);
  return parameters;
}

/** Throws for the first unsupported parameter. The message leaves out the value, which may be a secret. */
export function refuseUnsupported(parameters: Map<string, string>): void {
  for (const [name, value] of parameters) {
    const { variable, accepts, refusal = 'is not supported; remove it' } = RULES.get(name) ?? {};
    if (!accepts?.test(value)) throw new Error(`${name}${variable ? ` (or ${variable})` : '='} ${refusal}`);
  }
}
