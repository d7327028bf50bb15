import type { ChildProcess } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { sql } from '../support/database.js';
import { eventually } from '../support/wait.js';
import { pick } from './random.js';
import type { Arrival, Subscriber } from './subscriber.js';
import { SEND_TIMEOUT_MS, type World } from './world.js';

const TAKE_OVER_WITHIN_MS = 90_000;
const SHORTEST_FREEZE_MS = SEND_TIMEOUT_MS + 1_500;
/** The deadline for trying a receiver that has not failed, whatever has happened to other receivers. */
const TRIED_WITHIN_MS = 5_000;

/** A retry needs Temporal, and at an ordered receiver the later events must wait for it. */
const IS_BEHIND_A_RETRY = `EXISTS (
  SELECT FROM queue earlier JOIN receivers r ON r.id = earlier.receiver_id
  WHERE r.id = d.receiver_id AND r.is_ordered AND earlier.is_retry AND earlier.seq < job.seq
)`;

/** Breaks something, waits for `outage`, and repairs it. Resolves when the fault has ended. */
type Fault = (world: World, outage: () => Promise<void>, name: string) => Promise<void>;

function killing(exceptRole: string): Fault {
  return async (world, outage, name) => {
    const victim = pick(
      world.seed,
      name,
      world.processes.filter(({ role }) => role !== exceptRole),
    );
    if (victim.role !== 'api') world.blows.push(Date.now());
    await victim.service.stop('SIGKILL');
    await outage();
    victim.service = await world.serve(victim.role);
  };
}

function killingTemporal(options: { empty: boolean }): Fault {
  return async (world, outage) => {
    const killedAt = new Date();
    world.blows.push(+killedAt);
    await world.servers.temporal.stop('kill');
    const status = await world.report();
    if (status !== 202) world.violations.push(`Without Temporal a report got ${String(status)}, not 202`);
    await outage();
    if (world.setUp.firstAttempt === 'direct') {
      const unsent = await world.waitUntilNone(
        `status = 'pending' AND attempts = 0 AND NOT job.has_workflow AND created_at BETWEEN $1 AND $2 AND NOT ${IS_BEHIND_A_RETRY}`,
        [killedAt, new Date()],
        TAKE_OVER_WITHIN_MS,
      );
      if (unsent > 0) world.violations.push(`${unsent} first attempts waited for Temporal`);
    }
    await world.servers.startTemporal(options);
  };
}

/** Where another process sends too, the cut lasts until each event reported in the outage has had an attempt. */
function cuttingOffWorker(how: 'refuse' | 'blackHole'): Fault {
  return async (world, outage, name) => {
    world.workerNetwork[how]();
    const cutAt = new Date();
    world.blows.push(+cutAt);
    await Promise.all([outage(), world.report()]);
    if (world.processes.some(({ role }) => role === 'all')) {
      const pinned = await world.waitUntilNone(
        `status = 'pending' AND attempts = 0 AND created_at BETWEEN $1 AND $2`,
        [cutAt, new Date()],
        TAKE_OVER_WITHIN_MS,
      );
      if (pinned > 0) world.violations.push(`${pinned} deliveries were not taken over during: ${name}`);
    }
    world.workerNetwork.mend();
  };
}

/** Freezes the process that next sends to a steady receiver. The reply then waits in its socket past the send timeout. */
const freezingSender: Fault = async (world, outage) => {
  let struck: { victim: ChildProcess; from: number; subscriber: Subscriber; arrival: Arrival } | undefined;
  world.onArrival = (subscriber, arrival, role) => {
    const sender = world.processes.find((each) => each.role === role);
    if (struck || !sender || !world.steady.includes(subscriber)) return;
    sender.service.child.kill('SIGSTOP');
    struck = { victim: sender.service.child, from: Date.now(), subscriber, arrival };
  };
  const { victim, ...freeze } = await eventually(() => {
    if (!struck) throw new Error('No send has been under way');
    return struck;
  }, TAKE_OVER_WITHIN_MS).finally(() => (world.onArrival = undefined));
  await Promise.all([outage(), setTimeout(SHORTEST_FREEZE_MS)]);
  victim.kill('SIGCONT');
  const to = Date.now();
  world.freezes.push({ ...freeze, to });
  // Another process may have taken over a send that was under way, or one that goes out only now.
  world.blows.push(freeze.from, to);
};

/** Every account that has had a success goes down, so it looks like an outage of ours. A new account stays up. */
const stoppingReceivers: Fault = async (world, outage) => {
  const healthy = await world.subscribe(await world.stack.account());
  const before = world.egressProxy.refusals;
  world.blows.push(Date.now());
  const comebacks = await Promise.all(
    [...world.steady, ...world.unsteady, world.ordered].map((each) => each.goDown()),
  );
  try {
    await Promise.all(world.steady.map((subscriber) => world.report([subscriber])));
    await eventually(() => {
      if (world.egressProxy.refusals < before + world.steady.length)
        throw new Error('Too few sends have failed');
    }, TAKE_OVER_WITHIN_MS);
    await Promise.all([outage(), checkTriedOnTime(world, healthy)]);
    await checkTriedOnTime(world, healthy);
  } finally {
    await Promise.all(comebacks.map((comeBack) => comeBack()));
  }
};

async function checkTriedOnTime(world: World, healthy: Subscriber): Promise<void> {
  await world.report([healthy]);
  const { eventId } = world.acknowledged.findLast(({ owedTo }) => owedTo === healthy)!;
  await eventually(() => {
    if (healthy.arrivalsOf(eventId).length === 0) throw new Error('It has not arrived');
  }, TRIED_WITHIN_MS).catch(() =>
    world.violations.push(`${eventId} of a healthy account was held up while others' receivers were down`),
  );
}

function untilTrue(world: World, question: string, complaint: string): Promise<void> {
  return eventually(async () => {
    const [{ answer }] = await world.stack.sql(`SELECT (${question}) AS answer`);
    if (!answer) throw new Error(complaint);
  }, TAKE_OVER_WITHIN_MS);
}

export const FAULTS: Record<string, Fault> = {
  'kill -9 of an API': killing('worker'),
  'kill -9 of a worker': killing('api'),
  'kill -9 of Temporal': killingTemporal({ empty: false }),
  'Temporal restarted empty': killingTemporal({ empty: true }),
  "a worker's database refusing": cuttingOffWorker('refuse'),
  "a worker's database silent": cuttingOffWorker('blackHole'),
  'a sending process frozen': freezingSender,
  "several accounts' receivers down": stoppingReceivers,

  async 'our resolver down'(world, outage, name) {
    world.stack.dns.goDown(pick(world.seed, name, ['silent', 'servfail', 'refused'] as const));
    await eventually(async () => {
      const states = await Promise.all(
        world.processes.map(async ({ service }): Promise<any> =>
          (await fetch(`${service.url}/readyz`)).json(),
        ),
      );
      if (!states.some(({ resolver }) => resolver === 'down')) throw new Error('No process has noticed');
    });
    await outage();
    world.stack.dns.comeBack();
  },

  /** Lasts until every sender has noticed, because a sender that first checks after the repair would find no fault. */
  async 'our network dead'(world, outage) {
    await untilTrue(
      world,
      `SELECT count(DISTINCT account_id) = ${world.steady.length} FROM receivers JOIN receiver_health ON receiver_id = id
       WHERE last_success_at IS NOT NULL AND account_id LIKE 'account-%'`,
      'Some accounts have taken no delivery, and so have no recently working host',
    );
    world.egressProxy.hasRoute = false;
    await untilTrue(
      world,
      `SELECT bool_and(fault IS NOT DISTINCT FROM 'way_out') FROM processes WHERE is_sender AND expires_at > now()`,
      'Not every sender has noticed that its network is dead',
    );
    await outage();
    world.egressProxy.hasRoute = true;
  },

  /**
   * Sessions are ended so that the setting takes effect. Sessions opened during the fault stay read-only, and the
   * service must replace them.
   */
  async 'PostgreSQL read-only'(world, outage) {
    const { url } = world.servers.postgres;
    const database = new URL(world.stack.env.DATABASE_URL!).pathname.slice(1);
    const endSessions = () =>
      sql(url, 'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1', [database]);
    await sql(url, `ALTER DATABASE ${database} SET default_transaction_read_only = on`);
    world.blows.push(Date.now());
    await endSessions();
    const before = world.turnedAway;
    await outage();
    await eventually(() => {
      if (world.turnedAway === before) throw new Error('No report has got a 503');
    });
    await sql(url, `ALTER DATABASE ${database} RESET default_transaction_read_only`);
    // Behind a pooler, the sessions belong to the pooler, so they are ended here as a failover would end them.
    if (world.setUp.pgbouncer) await endSessions();
  },

  async 'PostgreSQL stopped in immediate mode'(world, outage) {
    world.blows.push(Date.now());
    await world.servers.postgres.stop('immediate');
    const report = world.report();
    await outage();
    await world.servers.startPostgres();
    const status = await report;
    if (status !== 503) world.violations.push(`Without PostgreSQL a report got ${String(status)}, not 503`);
  },

  async 'a switchover to a standby'(world, outage) {
    const before = world.turnedAway;
    await world.servers.switchOver(
      () => world.blows.push(Date.now()),
      async () => {
        await outage();
        await eventually(() => {
          if (world.turnedAway === before) throw new Error('No report has got a 503');
        });
      },
    );
  },

  async 'a receiver deleted'(world, outage, name) {
    const subscriber = await world.subscribe(pick(world.seed, name, world.steady).account);
    await outage();
    await eventually(async () => {
      if ((await subscriber.hook.journal('status=pending')).length > 0) return;
      await world.report();
      throw new Error('It has nothing pending to cancel');
    });
    await subscriber.hook.disable();
    subscriber.deletedAt = Date.now();
  },
};
