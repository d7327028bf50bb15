import { describe, expect, test } from '@jest/globals';
import { type Outcome, outcomeOfStatus } from '../../src/domain/outcome.js';
import { type EndedAttempt, endingOf, type ReceiverState } from '../../src/scheduling/ending.js';
import { nextRecoveryAt, noticeAt, noticesDue, trialDue } from '../../src/scheduling/health.js';
import { dead, HOUR, MINUTE, NEW_HEALTH, NOW, RULES, SECOND, timed, TIMEOUT } from './scheduling-fixtures.js';

const [OK, BROKEN] = [outcomeOfStatus(204), outcomeOfStatus(500)];
const LAST = { backoffMs: null };
const { retry } = RULES;

const at = (afterMs: number, autoRecover = true) => ({ now: NOW + afterMs, retry, autoRecover });

/** A receiver whose attempts end at the times given, counted from `NOW`. */
function receiver(autoRecover = true, throttle: ReceiverState['throttle'] = null) {
  const state: ReceiverState = { health: NEW_HEALTH, throttle };
  const ends = (afterMs: number, outcome: Outcome, changes: Partial<EndedAttempt> = {}) => {
    const attempt = {
      outcome: timed(outcome, NOW + afterMs, 0),
      backoffMs: MINUTE,
      previousError: null,
      isOvertaken: false,
      isTest: false,
      isCancelled: false,
    };
    const ending = endingOf({ ...attempt, ...changes }, state, at(afterMs, autoRecover));
    Object.assign(state, { health: ending.health, throttle: ending.throttle });
    return ending;
  };
  return { state, ends };
}

test.each<[string, Outcome, Partial<EndedAttempt>]>([
  ['succeeded', OK, {}],
  ['succeeded', OK, { isCancelled: true }],
  ['pending', BROKEN, {}],
  ['failed', BROKEN, LAST],
  ['cancelled', BROKEN, { ...LAST, isCancelled: true }],
])('a delivery is %s after %j with %j', (status, outcome, changes) => {
  expect(receiver().ends(0, outcome, changes).status).toBe(status);
});

test("a busy receiver's health changes once a minute", () => {
  const { ends } = receiver();
  const { health } = ends(0, OK);
  expect(ends(59 * SECOND, OK).health).toEqual(health);
  expect(ends(MINUTE, OK).health.lastSuccessAt).toBe(NOW + MINUTE);
});

test('an event that times out again counts against its receiver only if nothing has been answered since', () => {
  const again = { previousError: 'timeout' } as const;
  const { ends } = receiver();
  ends(0, TIMEOUT);
  expect(ends(MINUTE, TIMEOUT, again).throttle?.streak).toMatchObject({ timeouts: 2, events: 1 });
  const { throttle } = ends(2 * MINUTE, OK);
  expect(ends(3 * MINUTE, TIMEOUT, again).throttle).toEqual(throttle);
  expect(ends(4 * MINUTE, TIMEOUT, { previousError: 'http_status' }).throttle?.streak).toMatchObject({
    events: 0,
  });
});

test('a timeout slows nothing if a later send has been answered', () => {
  expect(receiver().ends(0, TIMEOUT, { isOvertaken: true }).throttle).toBeNull();
});

describe('a test event', () => {
  test('changes no health, but shows that the receiver answers', () => {
    const ending = receiver().ends(0, BROKEN, { ...LAST, isTest: true });
    expect(ending).toMatchObject({ health: { ...NEW_HEALTH, lastAnswerAt: NOW }, notices: [] });
  });

  test('that times out brings no cooldown, which would delay the notice', () => {
    const { state, ends } = receiver();
    for (const minute of [0, 1, 2]) ends(minute * MINUTE, TIMEOUT, { isTest: true });
    expect(state.throttle).toBeNull();
  });

  test('that is answered ends a streak', () => {
    expect(receiver(true, dead()).ends(0, OK, { isTest: true }).throttle?.streak).toBeUndefined();
  });
});

describe('receiver.failing', () => {
  test('needs three failures, however long two have lasted, and comes once', () => {
    const { ends } = receiver();
    const notices = [0, 1, 2, 3].map((hour) => ends(hour * HOUR, BROKEN).notices);
    expect(notices).toEqual([[], [], ['receiver.failing'], []]);
  });

  test('needs three minutes, and then falls due with no further attempt', () => {
    const { state, ends } = receiver();
    for (const second of [0, 1, 2]) expect(ends(second * SECOND, BROKEN).notices).toEqual([]);
    expect(noticeAt(state.health, retry)).toBe(NOW + 3 * MINUTE);
    const { notices, health } = noticesDue(state.health, at(3 * MINUTE));
    expect([notices, noticeAt(health, retry)]).toEqual([['receiver.failing'], null]);
  });

  test('is followed by receiver.recovered, which comes after nothing else', () => {
    const { ends } = receiver();
    ends(0, BROKEN);
    expect(ends(SECOND, OK).notices).toEqual([]);
    for (const hour of [1, 2, 3]) ends(hour * HOUR, BROKEN);
    expect([ends(4 * HOUR, OK).notices, ends(5 * HOUR, OK).notices]).toEqual([['receiver.recovered'], []]);
  });
});

test('receiver.events_undelivered gathers failures for five seconds, and then waits for the hour to end', () => {
  const { state, ends } = receiver();
  for (const at of [0, 4 * SECOND]) expect(ends(at, BROKEN, LAST).notices).toEqual([]);
  expect(noticeAt(state.health, retry)).toBe(NOW + 5 * SECOND);
  expect(ends(5 * SECOND, BROKEN, LAST).notices).toEqual(['receiver.events_undelivered']);
  expect(ends(MINUTE, BROKEN, LAST).notices).toEqual([]);
  expect(ends(2 * MINUTE, OK).notices).toEqual([]);
  expect(noticeAt(state.health, retry)).toBe(NOW + 5 * SECOND + HOUR);
});

describe('auto_recover', () => {
  test.each([
    [true, LAST, { recoverAt: NOW + HOUR, recoverSince: NOW }],
    [true, {}, { recoverAt: null }],
    [false, LAST, { recoverAt: null }],
  ])('is %s, and a success follows a failure with %j', (autoRecover, changes, expected) => {
    const { ends } = receiver(autoRecover);
    ends(0, BROKEN, changes);
    expect(ends(HOUR, OK).health).toMatchObject({ ...expected, trialAt: null });
  });

  test('that is still owed keeps its period through a second outage', () => {
    const { ends } = receiver();
    ends(0, BROKEN, LAST);
    ends(MINUTE, OK);
    ends(2 * MINUTE, BROKEN, LAST);
    expect(ends(3 * MINUTE, OK).health.recoverSince).toBe(NOW);
  });

  test('probes each hour for three days, and names no probe that it will not make', () => {
    let { health } = receiver().ends(0, BROKEN, LAST);
    expect(trialDue(health, at(HOUR, false)).isWanted).toBe(false);
    const hours: number[] = [];
    while (health.trialAt !== null) {
      hours.push((health.trialAt - NOW) / HOUR);
      const due = trialDue(health, at(health.trialAt - NOW));
      expect(due.isWanted).toBe(true);
      health = due.health;
    }
    expect(hours).toEqual(Array.from({ length: 71 }, (_, n) => n + 1));
  });

  test('names no probe when the first delivery is given up after those three days', () => {
    const { ends } = receiver();
    ends(0, TIMEOUT);
    expect(ends(80 * HOUR, TIMEOUT, LAST).health.trialAt).toBeNull();
  });

  test.each([
    [{ trialAt: 1, recoverAt: null, hasRecoverable: true }, true, 1],
    [{ trialAt: 1, recoverAt: null, hasRecoverable: false }, true, null],
    [{ trialAt: 1, recoverAt: 2, hasRecoverable: false }, true, 2],
    [{ trialAt: 1, recoverAt: 2, hasRecoverable: true }, false, null],
  ])('with %j, set to %s, shows next_recovery_at %s', (facts, autoRecover, expected) => {
    expect(nextRecoveryAt(facts, autoRecover)).toBe(expected);
  });
});
