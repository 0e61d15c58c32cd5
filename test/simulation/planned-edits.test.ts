import { expect, test } from '@jest/globals';
import { checkAdoptedPlans, checkPlans } from './plans/planned-edits.ts';

// Replay one with `npm run simulate -- --replay-plans SEED`.
test.each([
  ['own NLBs', checkPlans, 38],
  ['bound target groups', checkPlans, 17],
  ['an adopted NLB without security groups', checkAdoptedPlans, 1],
  ['an adopted NLB that is retained', checkAdoptedPlans, 29],
])('berth plan lists every write to %s', async (_, check, seed) => {
  const { unlisted, writes } = await check(seed);
  expect(unlisted).toEqual([]);
  expect(writes).toBeGreaterThan(4);
});
