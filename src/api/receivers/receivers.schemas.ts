import { z } from 'zod';
import { SECRET_PREFIX } from '#receiver/signing.js';
import type { Keyring } from '../../crypto/keyring.js';
import type { Receiver } from '../../db/entities.js';
import { customHeaders } from '../../domain/custom-headers.js';
import { typeName } from '../../domain/declared-event.js';
import { NOTICE_TYPES } from '../../domain/event.js';
import { NOT_AN_OBJECT, oneOf, printable, time, wholeNumber, yesOrNo } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import { nextRecoveryAt } from '../../scheduling/health.js';
import { optionalBody, pageParameters, parameter, timeReply } from '../http/schemas.js';

const url = z
  .string('Give the URL as a string, such as "https://example.com/hooks".')
  .describe('https, port 443, a public host; no user name, password or fragment.');

const MAX_DESCRIPTION = 1_000;
const DESCRIPTION_MESSAGE = `Give text of at most ${MAX_DESCRIPTION} characters with no control characters, or null.`;

const description = z
  .string(DESCRIPTION_MESSAGE)
  .trim()
  .refine(
    (text) => Array.from(text).length <= MAX_DESCRIPTION && !/(?![\t\r\n])[\p{Cc}\p{Cs}]/u.test(text),
    DESCRIPTION_MESSAGE,
  )
  .meta({ maxLength: MAX_DESCRIPTION })
  .nullish();

const TYPES_MESSAGE = 'Give a list of one or more of the names that GET /v1/event-types has.';

const event_types = z
  .array(typeName, TYPES_MESSAGE)
  .max(1_000, TYPES_MESSAGE)
  .min(1, TYPES_MESSAGE)
  .transform((types) => [...new Set(types)])
  .describe(
    `By default the three types of runs. Only the platform's own account has ${NOTICE_TYPES.join(', ')}.`,
  )
  .optional();

const KINDS_MESSAGE = 'Give a list of 1 to 50 kinds, or null for all.';

const kinds = z
  .array(printable(1, 128), KINDS_MESSAGE)
  .min(1, KINDS_MESSAGE)
  .max(50, KINDS_MESSAGE)
  .transform((given) => [...new Set(given)])
  .nullish()
  .describe('Only runs of these kinds, compared exactly.');

export const newReceiver = z
  .strictObject(
    {
      url,
      description,
      event_types,
      kinds,
      headers: customHeaders
        .nullish()
        .describe('Sent with every POST. Replaced as a whole, and never shown.'),
      max_per_minute: wholeNumber(1, 60_000).nullish().describe('Sends are evenly spaced.'),
      max_concurrent: wholeNumber(1, 10_000, "Give a whole number from 1 to the service's cap.")
        .nullish()
        .describe("Sends under way at once, up to the service's cap."),
      auto_recover: yesOrNo.optional().describe('Redeliver what failed, once the receiver is back.'),
    },
    NOT_AN_OBJECT,
  )
  .meta({ id: 'NewReceiver' });
export type ConnectRequest = z.output<typeof newReceiver>;

export const receiverPatch = optionalBody(newReceiver.partial().shape).meta({ id: 'ReceiverPatch' });
export type ReceiverPatch = z.output<typeof receiverPatch>;

const MAX_GRACE_SECONDS = 7 * 86_400;
const GRACE_MESSAGE = `Give a whole number of seconds from 0 to ${MAX_GRACE_SECONDS}, which is seven days.`;

export const rotation = optionalBody({
  grace_seconds: wholeNumber(0, MAX_GRACE_SECONDS, GRACE_MESSAGE).default(0),
  keep_previous: yesOrNo
    .default(false)
    .describe('Replace only the current secret. The one in grace stays so.'),
})
  .refine(({ grace_seconds, keep_previous }) => !keep_previous || grace_seconds === 0, {
    path: ['grace_seconds'],
    error: 'Leave this out beside keep_previous, which keeps the grace period as it is.',
  })
  .meta({ id: 'SecretRotation' });
export type Rotation = z.output<typeof rotation>;

export const pause = optionalBody({
  until: time.refine((moment) => moment.getTime() > Date.now(), 'Give a time in the future.').nullish(),
}).meta({ id: 'Pause' });
export type Pause = z.output<typeof pause>;

export const receiversQuery = z.strictObject({
  status: parameter(oneOf(['active', 'disabled', 'all']).default('active')),
  ...pageParameters,
});
export type ReceiversQuery = z.output<typeof receiversQuery>;

/** The fields of a receiver that operators may also see. */
export const conditionReply = z.object({
  last_success_at: timeReply.nullable(),
  last_failure_at: timeReply.nullable(),
  failing_since: timeReply.nullable().describe('The first failure since the last success.'),
  paused_at: timeReply.nullable(),
  paused_until: timeReply.nullable(),
  held: z.boolean().describe('Whether the platform has stopped all sending to it.'),
});

export const receiverReply = z
  .object({
    id: z.guid(),
    url: z.string(),
    status: z.enum(['active', 'disabled']),
    created_at: timeReply,
    disabled_at: timeReply.nullable(),
    description: z.string().nullable(),
    event_types: z.array(z.string()),
    kinds: z.array(z.string()).nullable(),
    header_names: z.array(z.string()),
    version: z.int().describe('For If-Match. It changes with the settings or the secret.'),
    secret_hint: z.string().nullable().describe('The start of the secret that signs.'),
    previous_secret_hint: z.string().nullable().describe('The same for the one in grace.'),
    grace_ends_at: timeReply.nullable().describe('Until then the previous secret signs too.'),
    max_per_minute: z.int().nullable(),
    max_concurrent: z.int().nullable(),
    auto_recover: z.boolean(),
    next_recovery_at: timeReply
      .nullable()
      .describe('When auto_recover next acts. Null if only a person can now recover.'),
    ...conditionReply.shape,
  })
  .meta({ id: 'Receiver' });
export type ReceiverReply = z.output<typeof receiverReply>;

const secret = z.string().describe('Shown only this once.');

export const rotatedReply = z
  .object({ secret, grace_ends_at: timeReply.nullable() })
  .meta({ id: 'RotatedSecret' });
export type RotatedReply = z.output<typeof rotatedReply>;

export const connectedReply = receiverReply.extend({ secret }).meta({ id: 'ConnectedReceiver' });
export type ConnectedReply = z.output<typeof connectedReply>;

export function presentCondition(receiver: Receiver): z.output<typeof conditionReply> {
  return {
    last_success_at: formatTime(receiver.lastSuccessAt),
    last_failure_at: formatTime(receiver.lastFailureAt),
    failing_since: formatTime(receiver.failingSince),
    paused_at: formatTime(receiver.isPaused ? receiver.pausedAt : null),
    paused_until: formatTime(receiver.isPaused ? receiver.pausedUntil : null),
    held: receiver.isHeld,
  };
}

/** Shows too few characters to help anyone guess the secret. Returns null if this process lacks the encryption key. */
function hintOf(sealed: string | null, owner: string, keyring: Keyring): string | null {
  if (!sealed || !keyring.hasKeyOf(sealed)) return null;
  const rest = keyring.open(sealed, owner).slice(SECRET_PREFIX.length);
  return SECRET_PREFIX + rest.slice(0, rest.length < 32 ? 2 : 4);
}

export function presentReceiver(receiver: Receiver, keyring: Keyring): ReceiverReply {
  const { graceEndsAt, recovery, autoRecover, disabledAt } = receiver;
  const isInGrace = graceEndsAt !== null && graceEndsAt > new Date();
  const recoveryAt = recovery && nextRecoveryAt(recovery, autoRecover && !disabledAt);
  return {
    id: receiver.id,
    url: receiver.url,
    status: receiver.disabledAt ? 'disabled' : 'active',
    created_at: formatTime(receiver.createdAt),
    disabled_at: formatTime(receiver.disabledAt),
    description: receiver.description,
    event_types: receiver.eventTypes,
    kinds: receiver.kinds,
    header_names: receiver.headerNames,
    version: receiver.version,
    secret_hint: hintOf(receiver.sealedSecret, receiver.id, keyring),
    previous_secret_hint: hintOf(isInGrace ? receiver.previousSealedSecret : null, receiver.id, keyring),
    grace_ends_at: formatTime(isInGrace ? graceEndsAt : null),
    max_per_minute: receiver.maxPerMinute,
    max_concurrent: receiver.maxConcurrent,
    auto_recover: receiver.autoRecover,
    next_recovery_at: formatTime(recoveryAt === null ? null : new Date(recoveryAt)),
    ...presentCondition(receiver),
  };
}
