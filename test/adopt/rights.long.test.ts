import { describe, expect, test } from '@jest/globals';
import { HANDOVER_READS, HANDOVER_WRITES } from '../../shared/commands/handover/rights.ts';
import { deny, readyFor, STARTS, stateOf } from './rights.ts';

const IN_CLUSTER = [
  ...['services', 'pods'].map((each) => `get ${each}`),
  ...['services', 'pods', 'nodes', 'endpointslices', 'targetgroupbindings', 'leases'].flatMap((each) => [
    `list ${each}`,
    `list ${each} across namespaces`,
  ]),
  ...['services', 'services/status', 'pods/status', 'targetgroupbindings'].map((each) => `patch ${each}`),
  'delete targetgroupbindings',
  'list events',
];

describe.each(['adopt', 'hand-back'] as const)('%s', (verb) => {
  test.each(Object.keys(STARTS))('with %s, it never stops midway for lack of a right', async (name) => {
    let world = await readyFor(verb, STARTS[name]!);
    const midway: string[] = [];
    for (const right of [...HANDOVER_WRITES[verb], ...HANDOVER_READS[verb], ...IN_CLUSTER]) {
      const [before, restore] = [stateOf(world), deny(world, right)];
      const { proposal, failure } = await world.run(verb);
      restore();
      // Only a refusal has no proposal.
      if (!proposal && stateOf(world) === before) continue;
      if (failure) midway.push(right);
      await world.stop();
      world = await readyFor(verb, STARTS[name]!);
    }
    expect(midway).toEqual([]);
  });
});
