// The command is killed, and stays so for a while.
import { expect, test } from '@jest/globals';
import { AWS_PREFIX } from '../../demo/world/fixtures.ts';
import { openSnapshot } from '../../shared/cluster/snapshot.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { assessCluster } from '../../shared/engine/assess-cluster.ts';
import { decodeService } from '../../shared/kube/decode.ts';
import { directRuleDescription } from '../../shared/model/names.ts';
import { readIntents } from '../../shared/sources/intents.ts';
import { Handovers, OFFICE, RESTRICTED } from './fixture.ts';

type Moment = (world: Handovers) => unknown;

const web = ({ cluster }: Handovers) => cluster.service('web')!;
const MOMENTS = {
  'its first tag': ({ cloud }) => cloud.targetGroups.find(({ tags }) => 'berth/adopted-from' in tags),
  'type: external': (world) => web(world).metadata.annotations![`${AWS_PREFIX}type`] === 'external',
  'the type NodePort': (world) => web(world).spec.type === 'NodePort',
  "berth's class": (world) => web(world).spec.loadBalancerClass === 'berth/nlb',
  "the cloud provider's rules": ({ cloud }) =>
    cloud.securityGroups
      .get(cloud.layout.nodeGroupId)!
      .ingress.some(({ description }) => description?.includes('nlb/client')),
  'the stage Returned': ({ cluster }) => cluster.condition('web', 'berth/Handover')?.reason === 'Returned',
} satisfies Record<string, Moment>;

async function killedAt(peer: 'provider' | 'controller', verb: 'adopt' | 'hand-back', moment: Moment) {
  const world = await Handovers.open({ peer, spec: RESTRICTED }, { eks: true });
  if (verb === 'hand-back') {
    await world.run('adopt');
    world.controller.stop();
  }
  let isDead = false;
  const gate = <T>({ caller }: { caller: string }, proceed: () => Promise<T>) =>
    caller === 'operator' && (isDead ||= !!moment(world)) ? new Promise<T>(() => {}) : proceed();
  const gates = [world.cloud.intercept(gate), world.cluster.intercept(gate)];
  void world.command(verb);
  await world.clock.until(() => isDead, 30 * MINUTE);
  expect(isDead).toBe(true);
  return Object.assign(world, { revive: () => gates.forEach((remove) => remove()) });
}

test.each(['adopt', 'hand-back'] as const)(
  'berth says at once how to finish the class change of %s',
  async (verb) => {
    const world = await killedAt('provider', verb, MOMENTS['the type NodePort']);
    await world.clock.advance(3 * SECOND);
    expect(world.cluster.store.all('events')).toContainEqual(
      expect.objectContaining({
        type: 'Warning',
        reason: 'ClassChangeUnfinished',
        message: expect.stringContaining(`"berth ${verb} default/web"`),
      }),
    );
  },
);

test('a reconcile that read the Services before an adoption began leaves its rules', async () => {
  const world = await killedAt('provider', 'adopt', MOMENTS['the type NodePort']);
  // ELB may go on showing the NLB without berth's tags for a while.
  world.nlb.tags = {};
  const snapshot = await world.clock.run(openSnapshot(world.runtime, world.ctx, false));
  Object.assign(snapshot, { services: async () => [decodeService(world.original)] });
  const { plan } = await world.clock.run(readIntents(snapshot).then((all) => assessCluster(snapshot, all)));
  expect(plan.steps.filter(({ kind }) => kind === 'revoke')).toEqual([]);
});

test('source ranges that the user removes after the class has changed do not come back', async () => {
  const world = await killedAt('controller', 'adopt', MOMENTS["berth's class"]);
  world.cluster.edit('web', ({ spec }) => delete spec.loadBalancerSourceRanges);
  world.revive();
  expect(await world.run('adopt')).toMatchObject({ done: expect.stringMatching(/^adopted/) });
  expect(web(world).spec.loadBalancerSourceRanges).toBeUndefined();
  expect(web(world).metadata.annotations).toEqual(world.original.metadata.annotations);
});

test.each([
  ['provider', 'adopt', 'its first tag', 'delete'],
  ['provider', 'adopt', 'type: external', 'delete'],
  ['controller', 'adopt', 'the type NodePort', 'delete'],
  ['controller', 'adopt', 'the type NodePort', 'forceDelete'],
  ['provider', 'hand-back', "the cloud provider's rules", 'delete'],
  ['controller', 'hand-back', 'the type NodePort', 'delete'],
  ['controller', 'hand-back', 'the stage Returned', 'forceDelete'],
] as const)('with the %s, nothing is left if %s dies at %s and a %s follows', async (peer, verb, at, how) => {
  const world = await killedAt(peer, verb, MOMENTS[at]);
  world.cluster[how]('web');
  await world.clock.advance(MINUTE);
  if (how === 'forceDelete') {
    await world.sweep();
    await world.clock.advance(world.runtime.settings.graceSeconds * SECOND);
  }
  await world.sweep();
  expect(world.left()).toEqual([]);
});

test("an NLB that is retained midway loses the other controller's tags, so that a later Service can have it", async () => {
  const world = await killedAt('controller', 'adopt', MOMENTS['the type NodePort']);
  world.cluster.edit('web', ({ metadata }) => (metadata.annotations!['berth/deletion-policy'] = 'retain'));
  world.cluster.delete('web');
  await world.clock.advance(MINUTE);
  expect(Object.keys(world.nlb.tags).filter((key) => /k8s|retained/.test(key))).toEqual(['berth/retained']);
});

test("an NLB stays if the other controller's tags name another Service than the deleted one", async () => {
  const world = await killedAt('controller', 'adopt', MOMENTS['the type NodePort']);
  const { id, tags } = world.nlb;
  world.cloud.loadBalancers.update(id, { tags: { ...tags, 'service.k8s.aws/stack': 'default/api' } });
  world.cluster.delete('web');
  await world.clock.advance(MINUTE);
  expect([world.cluster.services(), world.cloud.loadBalancers.size]).toEqual([[], 1]);
});

test('the rule for a port that was added just before a hand-back stays, since the controller may have seen it', async () => {
  const world = await killedAt('controller', 'hand-back', MOMENTS['the type NodePort']);
  const { securityGroups, layout } = world.cloud;
  const rules = () => securityGroups.get(layout.nodeGroupId)!.ingress;
  const description = directRuleDescription({ name: 'prod', uid: world.cluster.uid });
  const added = { protocol: 'tcp', from: 31443, to: 31443, peer: OFFICE, description };
  securityGroups.update(layout.nodeGroupId, { ingress: [...rules(), added] });
  world.cluster.edit('web', ({ spec }) => {
    spec.ports = [
      { ...spec.ports[0], name: 'http' },
      { name: 'https', port: 443, nodePort: 31443 },
    ];
  });
  await world.sweep();
  expect(rules()).toContainEqual(added);

  world.cluster.edit('web', ({ metadata }) => metadata.finalizers!.push('example.com/slow'));
  world.cluster.delete('web');
  await world.clock.advance(MINUTE);
  await world.sweep();
  expect(rules()).not.toContainEqual(added);
});
