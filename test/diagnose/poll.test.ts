import { expect, test } from '@jest/globals';
import { poll, type Round } from '../../shared/commands/status/poll.ts';
import { SECOND } from '../../shared/core/clock.ts';
import type { ServiceReport } from '../../shared/commands/status/status.ts';
import { Failure } from '../../shared/core/failure.ts';
import { VirtualClock } from '../../demo/world/clock.ts';

/** Each letter is a round, and the last repeats: `s`erved, `f`ailing, an API `e`rror, a `h`ang, or an `i`nterrupt. */
async function run(script: string, waitSeconds: number, count = 1) {
  const clock = new VirtualClock();
  const start = clock.now();
  const interrupt = new AbortController();
  const times: number[] = [];
  const look = async ({ deadline }: { deadline: number }): Promise<Round> => {
    const letter = script[times.length] ?? script.at(-1);
    const name = `round-${times.push((clock.now() - start) / SECOND)}`;
    if (letter === 'h') await clock.sleep(deadline - clock.now());
    if (letter === 'i') interrupt.abort();
    if (letter !== 's' && letter !== 'f') throw new Failure('transient', `no answer in ${name}`);
    return { services: [{ name, served: letter === 's' } as ServiceReport] };
  };
  const ctx = { clock, random: Math.random, deadline: Infinity, signal: interrupt.signal };
  const waitOptions = { wait: waitSeconds * SECOND, count, interval: 10 * SECOND };
  return { ...(await clock.run(poll(look, waitOptions, ctx, () => {}))), times };
}

test('without a wait it looks once, at once', async () => {
  expect(await run('s', 0)).toMatchObject({ passed: true, times: [0] });
  expect(await run('fs', 0)).toMatchObject({ passed: false, times: [0] });
});

test('it ends with the first success that completes the count', async () => {
  expect(await run('fs', 900, 3)).toMatchObject({ passed: true, successes: 3, times: [0, 10, 20, 30] });
});

test.each([
  ['a failure', 'ssfs'],
  ['an API error', 'sses'],
])('%s resets the count and does not end the run', async (_, script) => {
  expect(await run(script, 900, 3)).toMatchObject({ passed: true, rounds: 6 });
});

test('it fails only when the wait has run out, and looks a last time then', async () => {
  expect(await run('e', 25)).toMatchObject({
    passed: false,
    times: [0, 10, 20, 25],
    lastFailure: { error: 'no answer in round-4' },
  });
  expect(await run('fs', 5)).toMatchObject({ passed: true, times: [0, 5] });
});

test('it remembers what last failed when the successes after it are too few', async () => {
  expect(await run('ffs', 30, 3)).toMatchObject({
    passed: false,
    successes: 2,
    lastFailure: { services: [{ name: 'round-2' }] },
  });
});

test.each([
  ['hangs past the wait', 'fh'],
  ['is interrupted', 'fi'],
])('a round that %s does not hide the failure before it', async (_, script) => {
  expect(await run(script, 60)).toMatchObject({
    passed: false,
    times: [0, 10],
    lastFailure: { services: [{ name: 'round-1' }] },
  });
});
