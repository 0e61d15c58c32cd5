// What a release had begun when it was replaced, today's build finishes.
import { describe, expect, test } from '@jest/globals';
import { launchNode, launchPod } from '../../demo/world/fixtures.ts';
import { leftovers, traceService } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Handovers, OFFICE } from '../adopt/fixture.ts';
import { Fixture } from '../reconcile/fixture.ts';
import { FORMATS_SINCE_2, situation } from './recording.ts';
import { replay } from './replay.ts';

const actions = ({ cloud }: World, pattern: RegExp) =>
  cloud.writes.map(({ action }) => action).filter((action) => pattern.test(action));

describe.each(FORMATS_SINCE_2)('after an upgrade from %s', (format) => {
  const open = (name: string) => replay(situation(format, name), Fixture);

  describe('bound Services', () => {
    const names = ['alone', 'beside', 'direct', 'shared', 'web'];
    const targetsIn = ({ cloud }: World, group: string) =>
      cloud.targetsOf(cloud.targetGroups.find(({ name }) => name === group)!.id);

    test('need no write, and go on following their nodes and pods', async () => {
      const world = await open('bound');
      const before = names.map((name) => targetsIn(world, `edge-${name}`));
      const hostnames = names.map((name) => world.cluster.hostname(name));
      await world.start();
      await world.clock.advance(20 * MINUTE);
      expect(world.cloud.writes).toEqual([]);

      const { instanceId } = launchNode(world);
      const { address } = launchPod(world, { name: 'web-2', labels: { app: 'web' } });
      await world.settle();
      expect(names.map((name) => targetsIn(world, `edge-${name}`))).toEqual(
        before.map((targets, index) => [...targets, names[index] === 'web' ? address : instanceId].sort()),
      );
      expect(names.map((name) => world.cluster.hostname(name))).toEqual(hostnames);
      expect(names.filter((name) => world.cluster.condition(name).reason !== 'Serving')).toEqual([]);
      world.expectServing('beside');
    });

    test("empty the groups that only their record names, and leave another's target", async () => {
      const world = await open('bound');
      const foreign = world.cloud.instances.all().at(-1)!.id;
      for (const name of names) {
        world.edit(name, { 'berth/target-groups': undefined, 'multi-cluster-target-group': undefined });
        world.cluster.delete(name);
      }
      await world.start();
      expect(names.flatMap((name) => targetsIn(world, `edge-${name}`))).toEqual([foreign]);
      expect([world.cluster.services(), leftovers(world.cloud), world.nodeRules()]).toEqual([[], [], []]);
    });

    test('finish emptying a dropped group, and then forget it', async () => {
      const world = await open('group-dropped');
      expect(targetsIn(world, 'edge-web')).toEqual(world.runningInstances());
      await world.start();
      expect(targetsIn(world, 'edge-web')).toEqual([]);
      expect(targetsIn(world, 'edge-next')).toEqual(world.runningInstances());
      expect(world.cluster.condition('web', 'berth/TargetGroups').message).not.toContain('edge-web');
    });
  });

  describe('a move', () => {
    const groupOf = ({ cloud }: World, type: string) =>
      cloud.targetGroups.find(({ targetType }) => targetType === type)!.id;

    test.each(['warming-on-listener', 'warming-on-standby'])('finishes from %s', async (name) => {
      const world = await open(name);
      const [old, successor, outages] = [groupOf(world, 'instance'), groupOf(world, 'ip'), world.outages()];
      world.launch();
      await world.clock.advance(10 * SECOND);
      expect([world.group().id, world.cloud.writes]).toEqual([old, []]);

      await world.clock.advance(7 * MINUTE);
      world.expectServing();
      expect(world.cloud.targetGroups.all().map(({ id }) => id)).toEqual([successor]);
      expect(world.cloud.listeners.all().map(({ port, forward }) => [port, forward.length])).toEqual([
        [80, 1],
      ]);
      expect([outages, actions(world, /^Create/), world.warnings('web')]).toEqual([[], [], []]);
    });

    test('keeps its age, so one that stalls is Blocked ten minutes after it began', async () => {
      const world = await open('warming-on-listener');
      for (const id of world.cloud.targetsOf(groupOf(world, 'ip'))) world.cloud.health.set(id, 'unhealthy');
      await world.clock.advance(10 * MINUTE);
      world.launch();
      await world.clock.advance(10 * SECOND);
      expect([world.cluster.condition('web').reason, world.group().targetType]).toEqual([
        'Blocked',
        'instance',
      ]);
    });

    test('drains the old group until the time in its tag, and no longer', async () => {
      const world = await open('draining');
      const old = groupOf(world, 'instance');
      const until = Date.parse(world.cloud.targetGroups.get(old)!.tags['berth/move']!.split(' ')[1]!);
      await world.workOffQueues();
      await world.sweep();
      await world.clock.advance(until - world.clock.now() - SECOND);
      expect(world.cloud.targetsOf(old)).toEqual(world.runningInstances());
      await world.clock.advance(5 * SECOND);
      expect(world.cloud.targetGroups.get(old)).toBeUndefined();
      world.expectServing();
    });

    test.each([
      ['takes the new subnet', false, 'spare'],
      ['returns to the old subnet if AWS refuses the new one', true, 'private-a'],
    ])('between subnets %s, with its Elastic IP', async (_, isRefused, expected) => {
      const world = await open('subnet-swap');
      const { subnets, unsupportedSubnets } = world.cloud;
      if (isRefused) unsupportedSubnets.add(subnets.find(({ tags }) => tags.Name === 'spare')!.id);
      await world.start();
      const mappings = world
        .nlb()
        .mappings.map(({ subnetId, allocationId }) => `${allocationId} ${subnets.get(subnetId)!.tags.Name}`);
      expect(mappings.sort()).toEqual([`eipalloc-a ${expected}`, 'eipalloc-b private-b']);
      expect(world.cluster.condition('web').reason).toBe(isRefused ? 'Invalid' : 'Serving');
      expect(actions(world, /^(Create|Delete)/)).toEqual([]);
    });
  });

  /** Both other controllers run, unless a hand-back needs one stopped. A client tries the NLB after every write. */
  async function openHandover(name: string) {
    const world = await replay(situation(format, name), Handovers);
    const { cloud, cluster } = world;
    const [{ id, hostname }] = cloud.loadBalancers.all() as [Handovers['nlb']];
    const status = { loadBalancer: { ingress: [{ hostname: hostname.toLowerCase() }] } };
    world.original = { ...cluster.service('web')!, status };
    const reaches = (from: string) =>
      traceService(world, { ...cluster.service('web')!, status }, { from }).ok;
    const stopWatching = cloud.intercept(async (call, proceed) => {
      const reply = await proceed();
      if (call.write && !reaches('198.51.100.9')) world.incidents.push(`${call.action} cuts a client off`);
      if (call.write && reaches('203.0.113.7')) world.incidents.push(`${call.action} lets a stranger in`);
      return reply;
    });
    world.provider.start();
    if (!name.includes('return')) world.controller.start();

    const expectServedBy = async (loadBalancerClass: string | undefined) => {
      expect([...(await world.faultsInFollowing()), ...world.incidents]).toEqual([]);
      expect(cloud.loadBalancers.all()).toMatchObject([
        { id, attributes: { 'deletion_protection.enabled': 'false' } },
      ]);
      const { spec } = cluster.service('web')!;
      expect([
        spec.type,
        spec.loadBalancerClass,
        spec.loadBalancerSourceRanges,
        spec.externalTrafficPolicy,
      ]).toEqual([
        'LoadBalancer',
        loadBalancerClass,
        [OFFICE],
        name.startsWith('provider') ? 'Local' : 'Cluster',
      ]);
      expect(cluster.hostname('web')).toBe(hostname.toLowerCase());
      expect(cluster.condition('web', 'berth/Handover')).toBeUndefined();
      stopWatching();
      expect(await world.leftAfterDeletion()).toEqual([]);
    };
    return { world, expectServedBy };
  }

  describe.each([
    ['provider', undefined],
    ['controller', 'service.k8s.aws/nlb'],
  ])('an NLB from the %s', (peer, peersClass) => {
    test('needs no write once it is adopted, and goes with its Service', async () => {
      const { world, expectServedBy } = await openHandover(`${peer}-adopted`);
      await world.start();
      await world.clock.advance(20 * MINUTE);
      expect(world.cloud.writes).toEqual([]);
      await expectServedBy('berth/nlb');
    });

    test.each(['requested', 'holding', 'returning'])('is left alone at %s', async (stage) => {
      const { world } = await openHandover(`${peer}-${stage}`);
      await world.start();
      await world.clock.advance(20 * MINUTE);
      expect([world.cluster.condition('web', 'berth/Handover').reason, world.cloud.writes]).toEqual([
        'Holding',
        [],
      ]);
    });

    test.each(['requested', 'holding', 'serving'])('is adopted by a second run from %s', async (stage) => {
      const { world, expectServedBy } = await openHandover(`${peer}-${stage}`);
      await world.start();
      expect((await world.run('adopt')).failure).toBeUndefined();
      await expectServedBy('berth/nlb');
    });

    test.each(['holding', 'serving', 'adopted', 'returning'])('can be handed back from %s', async (stage) => {
      const { world, expectServedBy } = await openHandover(`${peer}-${stage}`);
      await world.start();
      world.controller.stop();
      expect((await world.run('hand-back')).failure).toBeUndefined();
      world.controller.start();
      await world.clock.advance(20 * MINUTE);
      await expectServedBy(peersClass);
    });
  });

  test('the protection of an unfinished adoption goes with the Service, although no tag says whose it is', async () => {
    const { world } = await openHandover('provider-serving');
    await world.start();
    world.cluster.delete('web');
    await world.clock.advance(MINUTE);
    expect(world.left()).toEqual([]);
  });

  test('a hand-back at Returned keeps the node rules until the controller has its own, and then ends', async () => {
    const { world, expectServedBy } = await openHandover('controller-returned');
    await world.start();
    await world.clock.advance(20 * MINUTE);
    expect([world.cluster.condition('web', 'berth/Handover').reason, world.cloud.writes]).toEqual([
      'Returned',
      [],
    ]);
    world.controller.start();
    await world.clock.advance(20 * MINUTE);
    await expectServedBy('service.k8s.aws/nlb');
  });
});
