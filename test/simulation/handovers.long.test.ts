import { expect, test } from '@jest/globals';
import { run } from './run.ts';
import { mishapsAtEveryWrite } from './scripted/handovers.ts';

test.each([
  'the cloud provider, with the policy Local',
  'the controller, with gated pods and no class or node port',
] as const)(
  'adoption from %s survives a crash after any write',
  async (start) => {
    const outcomes = [];
    for await (const { point, history } of mishapsAtEveryWrite(start, 'adopt', ['nothing else happens'])) {
      outcomes.push({ point, violation: (await run(history)).violation });
    }
    expect(outcomes.filter(({ violation }) => violation)).toEqual([]);
    expect(outcomes.length).toBeGreaterThan(25);
  },
  300_000,
);
