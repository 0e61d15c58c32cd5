import { expect, test } from '@jest/globals';
import type { Blocker } from '../../shared/orphans/delete/blockers.ts';
import type { Deleter } from '../../shared/orphans/delete/deleter.ts';
import { inRounds } from '../../shared/orphans/delete/loop.ts';
import { SECOND } from '../../shared/core/clock.ts';
import { Failure } from '../../shared/core/failure.ts';
import { EPOCH, VirtualClock } from '../../demo/world/clock.ts';

type Round = 'done' | 'progress' | 'passing' | 'stuck' | 'interrupt' | Error;

/** The last round repeats. Gives the second at which each began, those at which the wait was told of, and the end. */
async function play(rounds: Round[], seconds = 60, interruptAt?: number) {
  const [clock, interruption, deleter] = [new VirtualClock(), new AbortController(), { progress: 0 }];
  const second = () => (clock.now() - EPOCH) / SECOND;
  const [began, told]: number[][] = [[], []];
  if (interruptAt) clock.after(interruptAt * SECOND, () => interruption.abort());
  const round = async (): Promise<Blocker[]> => {
    const now = rounds[began!.length] ?? rounds.at(-1);
    if (began!.push(second()) > 20) throw new RangeError('too many rounds');
    if (now instanceof Error) throw now;
    if (now === 'interrupt') interruption.abort();
    if (now === 'progress' || now === 'interrupt') deleter.progress++;
    return now === 'done' ? [] : [{ id: 'x', what: 'x', why: 'x', passing: now !== 'stuck' }];
  };
  const ctx = { clock, random: Math.random, deadline: Infinity, signal: interruption.signal };
  const wait = { until: EPOCH + seconds * SECOND, onWait: () => void told!.push(second()) };
  const end = await clock.run(inRounds(ctx, deleter as Deleter, wait, round)).then(
    ({ length }) => length,
    ({ message }) => message,
  );
  return { began, told, end };
}

test('the pauses double up to 15 seconds, the last round comes at the end, and all but the first wait are told of', async () => {
  expect(await play(['passing'])).toEqual({
    began: [0, 1, 3, 7, 15, 30, 45, 60],
    told: [1, 3, 7, 15, 30, 45],
    end: 1,
  });
});

test('a pause is cut short at the end', async () => {
  expect((await play(['passing'], 5)).began).toEqual([0, 1, 3, 5]);
});

test('progress is followed at once by another round, and starts the pauses anew', async () => {
  expect((await play(['passing', 'passing', 'progress', 'passing', 'done'])).began).toEqual([0, 1, 3, 3, 4]);
});

test('a refusal gets one second look', async () => {
  expect(await play(['stuck'])).toEqual({ began: [0, 1], told: [], end: 1 });
});

test('a failed reading is tried again only if it may pass, and only until the time is up', async () => {
  expect(await play([new Failure('throttled', 'slow')], 3)).toMatchObject({ began: [0, 1, 3], end: 'slow' });
  expect(await play([new Failure('blocked', 'denied')])).toMatchObject({ began: [0], end: 'denied' });
  expect(await play([new TypeError('bug')])).toMatchObject({ began: [0], end: 'bug' });
});

test('an interruption, in a round or in a pause, ends it', async () => {
  expect((await play(['interrupt'])).began).toEqual([0]);
  expect((await play(['passing'], 60, 2)).began).toEqual([0, 1]);
});
