import { expect, test } from '@jest/globals';
import { answersWhileInitial } from './questions.ts';
import type { Site } from './site.ts';

/** A target that is `initial` for the first ten polls, behind an NLB that forwards from the poll `from` on. */
function ask(from: number, first = 'initial') {
  let polls = 0;
  const site = { aws: { clock: { sleep: async () => polls++ } } } as unknown as Site;
  return answersWhileInitial(
    site,
    async () => (polls < 10 ? first : 'unhealthy'),
    async () => polls >= from,
  );
}

test('traffic counts only if it arrives while the target is initial', async () => {
  expect([await ask(5), await ask(15)]).toEqual([true, false]);
});

test('nothing follows from a path that never works, or from a target that was never initial', async () => {
  await expect(ask(Infinity)).rejects.toThrow('waited too long');
  await expect(ask(0, 'healthy')).rejects.toThrow('was healthy at once');
});
