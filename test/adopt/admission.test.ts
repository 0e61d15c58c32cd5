// Admission policies that refuse a part of the class change.
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { Handovers, RESTRICTED } from './fixture.ts';

function forbid({ cluster }: Handovers, field: string, value?: string, only?: 'UPDATE') {
  cluster.admission = ({ spec }, operation) =>
    (only ?? operation) === operation &&
    (field === 'type' || spec.type === 'LoadBalancer') &&
    spec[field] === value &&
    `no ${value}`;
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
    forbid(world, 'loadBalancerClass', 'berth/nlb', 'UPDATE');
    expect((await world.run('adopt')).failure?.message).toMatch(/no berth\/nlb.*handed back/);
    await world.clock.advance(MINUTE);
    expect(world.cluster.service('web')!.spec).toEqual(world.original.spec);
    expect([...(await world.faultsInFollowing()), ...world.incidents]).toEqual([]);
    expect(await world.leftAfterDeletion()).toEqual([]);
  },
);

test.each([
  ['adopt', 'provider', 'berth/nlb'],
  ['hand-back', 'provider', undefined],
  ['hand-back', 'controller', 'service.k8s.aws/nlb'],
] as const)('%s with the %s finds beforehand that the new class is forbidden', async (verb, peer, name) => {
  const world = await Handovers.open({ peer });
  if (verb === 'hand-back') await world.run('adopt');
  forbid(world, 'loadBalancerClass', name);
  const before = world.operatorsWrites();
  for (const dryRun of [true, false]) {
    expect((await world.run(verb, ['web'], { dryRun })).failure?.message).toMatch(
      /cannot get its new class.*Exempt/,
    );
  }
  expect(world.operatorsWrites()).toEqual(before);
});

test.each([
  ['provider', undefined],
  ['controller', 'service.k8s.aws/nlb'],
] as const)(
  "berth serves the Service again if the %s's class is forbidden, and no dry run could tell",
  async (peer, name) => {
    const world = await Handovers.open({ peer, spec: { ...RESTRICTED, externalTrafficPolicy: 'Local' } });
    await world.run('adopt');
    const { spec, metadata } = world.cluster.service('web')!;
    world.cluster.deniedToOperator.add('create services');
    forbid(world, 'loadBalancerClass', name);
    expect((await world.run('hand-back')).failure?.message).toMatch(
      /cannot get its new class.*it was adopted/,
    );
    await world.clock.advance(MINUTE);
    expect(world.cluster.service('web')).toMatchObject({
      spec,
      metadata: { finalizers: ['berth/load-balancer'] },
    });
    expect(world.cluster.service('web')!.metadata.annotations).toEqual(metadata.annotations);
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
