import { expect, test } from '@jest/globals';
import { crashAtEveryWrite } from './handovers.ts';

test.each([
  'the cloud provider, with the policy Local',
  'the controller, with gated pods and no class or node port',
] as const)(
  'adoption from %s survives a crash after any write',
  async (name) => {
    const outcomes = [];
    for await (const each of crashAtEveryWrite(name, 'adopt', { before: false })) outcomes.push(each);
    expect(outcomes.filter(({ faults }) => faults.length > 0)).toEqual([]);
    expect(outcomes.length).toBeGreaterThan(25);
  },
  300_000,
);
