// Admission policies that refuse a part of the class change.
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { Handovers, RESTRICTED } from './fixture.ts';

function forbid({ cluster }: Handovers, field: string, value: string) {
  cluster.admission = ({ spec }) => spec[field] === value && `no ${value}`;
}

test.each(['adopt', 'hand-back'] as const)('%s finds beforehand that NodePort is forbidden', async (verb) => {
  const world = await Handovers.open({ peer: 'provider' });
  if (verb === 'hand-back') await world.run('adopt');
  forbid(world, 'type', 'NodePort');
  const before = world.operatorsWrites();
  for (const dryRun of [true, false]) {
    expect((await world.run(verb, ['web'], { dryRun })).failure?.message).toMatch(
      /by way of the type NodePort.*no NodePort/,
    );
  }
  expect(world.operatorsWrites()).toEqual(before);
});

test('with IP targets the Service goes by way of ClusterIP, and keeps its node port and its policy', async () => {
  const spec = { ...RESTRICTED, externalTrafficPolicy: 'Local' };
  const world = await Handovers.open({ peer: 'controller', spec, annotations: { 'nlb-target-type': 'ip' } });
  forbid(world, 'type', 'NodePort');
  expect((await world.run('adopt')).failure).toBeUndefined();
  expect(world.cluster.service('web')!.spec).toEqual({
    ...world.original.spec,
    loadBalancerClass: 'berth/nlb',
  });
  expect(world.incidents).toEqual([]);
});

test.each(['provider', 'controller'] as const)(
  "the %s gets the Service back if berth's class is forbidden",
  async (peer) => {
    const world = await Handovers.open({ peer, spec: RESTRICTED });
    forbid(world, 'loadBalancerClass', 'berth/nlb');
    expect((await world.run('adopt')).failure?.message).toMatch(/no berth\/nlb.*handed back/);
    await world.clock.advance(MINUTE);
    expect(world.cluster.service('web')!.spec).toEqual(world.original.spec);
    expect([...(await world.faultsInFollowing()), ...world.incidents]).toEqual([]);
    expect(await world.leftAfterDeletion()).toEqual([]);
  },
);

test('a dry run without the right to patch says what it could not check', async () => {
  const world = await Handovers.open({ peer: 'provider' });
  world.cluster.deniedToOperator.add('patch services');
  const { proposal } = await world.run('adopt', ['web'], { dryRun: true });
  expect(proposal?.notes.join()).toMatch(/cannot tell whether an admission policy/);
});
