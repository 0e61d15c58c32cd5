import { beforeEach, describe, expect, test } from '@jest/globals';
import {
  arnInDeletionEvent,
  doubtAboutIdentity,
  evidenceFromEks,
} from '../../shared/orphans/read-identity.ts';
import { openSnapshot } from '../../shared/cluster/snapshot.ts';
import { readTargets } from '../../shared/orphans/read-traffic.ts';
import { resourceSets } from '../../shared/orphans/resource-sets.ts';
import { accessDenied, serverError } from '../../demo/world/cloud.ts';
import { launchPod } from '../../demo/world/fixtures.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { newWorld } from './fixture.ts';

let world: World;
beforeEach(() => void (world = newWorld()));

const aws = () => ({ ...world.ctx, ...world.runtime.clients });
const snapshot = () => openSnapshot(world.runtime, world.ctx, true);

describe('the cluster that answers', () => {
  const doubt = async (described?: object) => doubtAboutIdentity(await snapshot(), described as never);
  const retag = (...tags: Record<string, string>[]) =>
    world.cloud.instances
      .all()
      .map(({ id }, index) => world.cloud.instances.update(id, { tags: tags[index] ?? {} }));

  test('is proven by one tagged node, beside untagged ones and one that is no instance', async () => {
    retag({ ...peers.OWNED, 'kubernetes.io/cluster/dev': 'shared' });
    world.cluster.addNode({ name: 'fargate' });
    expect(await doubt()).toBeUndefined();
  });

  test("is not, if another node is only another cluster's", async () => {
    retag(peers.OWNED, {}, { 'kubernetes.io/cluster/dev': 'owned' });
    expect(await doubt()).toMatch(/tagged for dev$/);
  });

  test('is not proven by an EKS cluster of the name that is somewhere else', async () => {
    retag();
    expect(await doubt(world.cloud.addEksCluster('prod'))).toMatch(/none of its nodes has the tag/);
  });

  test('is not proven by nodes that are no instances', async () => {
    world = newWorld({ nodes: 0 });
    world.cluster.addNode({ name: 'fargate' });
    expect(await doubt()).toMatch(/no node that is an EC2 instance/);
  });
});

test.each([
  ['arn:aws:eks:us-east-1:111122223333:cluster/prod', 'absent', /does not exist/],
  [
    'arn:aws:eks:eu-west-1:111122223333:cluster/prod',
    'unknown',
    /^the cluster does not answer, and its cluster is in eu-west-1/,
  ],
  [undefined, 'unknown', /not known to be in EKS/],
])('of %s, EKS says %s', async (arn, state, text) => {
  expect(await evidenceFromEks({ name: 'prod', arn }, undefined, aws())).toMatchObject({
    state,
    text: expect.stringMatching(text),
  });
});

test.each<[object, boolean]>([
  [{}, true],
  [{ 'detail-type': 'EKS Cluster Deletion Succeeded' }, true],
  [{ detail: { arn: 'arn:aws:eks:us-east-1:999999999999:cluster/prod' } }, false],
  [{ 'detail-type': 'EKS Cluster Deletion Started Badly' }, false],
  [{ 'detail-type': 'No EKS Cluster Deletion Started' }, false],
])("an event with %j is EKS's word: %s", async (change, counts) => {
  const arn = world.cloud.arn('eks', 'cluster/prod');
  const event = {
    source: 'aws.eks',
    'detail-type': 'EKS Cluster Deletion Started',
    detail: { note: 'x:cluster/prod', arn },
    ...change,
  };
  expect(await arnInDeletionEvent(event, aws(), 'prod')).toBe(counts ? arn : undefined);
});

describe('a target', () => {
  async function targets() {
    const proven = await snapshot();
    const [set] = resourceSets(await proven.inventory.resources());
    return (await world.clock.run(readTargets(proven.inventory, set!, proven))).map(
      ({ health, own }) => `${health}${own ? ' own' : ''}`,
    );
  }
  const machine = (health?: 'healthy' | 'unhealthy', state?: 'stopped') => {
    const { id } = world.cloud.addInstance();
    if (health) world.cloud.health.set(id, health);
    return { id, stop: () => state && world.cloud.instances.update(id, { state }) };
  };

  test.each([peers.controllerNlb, peers.providerClassic])(
    'is own, healthy, running or dead (%#)',
    async (make) => {
      const machines = [machine('healthy'), machine('unhealthy'), machine('healthy', 'stopped')];
      make(world, 'web', { targets: [world.cloud.instances.all()[0]!.id, ...machines.map(({ id }) => id)] });
      for (const { stop } of machines) stop();
      expect(await targets()).toEqual(['running own', 'healthy', 'running', 'dead']);
      expect(world.cluster.requests.filter(({ path }) => path.includes('/pods'))).toEqual([]);
    },
  );

  test('that EC2 does not list is healthy if ELB says so, and one that has stopped is not', async () => {
    const ids = [machine().id, machine().id];
    peers.controllerNlb(world, 'web', { targets: ids });
    world.cloud.instances.update(ids[0]!, { managed: true });
    world.cloud.instances.update(ids[1]!, { state: 'stopped' });
    const TargetHealthDescriptions = ids.map((Id) => ({
      Target: { Id },
      TargetHealth: { State: 'unavailable' },
    }));
    world.cloud.intercept(async ({ action }, proceed) =>
      action === 'DescribeTargetHealth' ? { TargetHealthDescriptions } : proceed(),
    );
    expect(await targets()).toEqual(['healthy', 'dead']);
  });

  test('that is draining, or in a group or behind a Classic that has gone meanwhile, does not count', async () => {
    const { id } = machine('healthy');
    const { targetGroup } = peers.controllerNlb(world, 'web', { targets: [id] });
    world.cloud.elb.DeregisterTargets({ TargetGroupArn: targetGroup, Targets: [{ Id: id }] });
    expect(await targets()).toEqual([]);
    world.cloud.fail(
      'DescribeTargetHealth',
      Object.assign(accessDenied('elb', ''), { name: 'TargetGroupNotFoundException' }),
    );
    expect(await targets()).toEqual([]);
    expect(world.cluster.requests.filter(({ path }) => path.includes('/nodes'))).toEqual([]);

    world = newWorld();
    peers.providerClassic(world, 'web', { targets: [machine('healthy').id] });
    world.cloud.fail(
      'DescribeInstanceHealth',
      Object.assign(accessDenied('elb', ''), { name: 'AccessPointNotFoundException' }),
    );
    expect(await targets()).toEqual(['running']);
  });

  test('behind a Classic whose health cannot be read is an error, unless that is for lack of permission', async () => {
    peers.providerClassic(world, 'web', { targets: [machine().id] });
    world.cloud.fail('DescribeInstanceHealth', serverError(), { times: Infinity });
    await expect(targets()).rejects.toThrow(/InternalFailure/);
  });

  test("is the cluster's own address if any interface of a node, or any pod that has not finished, has it", async () => {
    const instanceId = world.cloud.instances.all()[0]!.id;
    world.cloud.addInterface({ instanceId, deviceIndex: 1, prefixes: ['10.0.97.0/28', '10.0.97.16/28'] });
    world.cluster.addNode({ name: 'fargate' });
    const { address } = launchPod(world, {
      name: 'new',
      labels: {},
      groupIds: [world.cloud.layout.nodeGroupId],
    });
    const pod = world.cluster.pod('new')!;
    world.cluster.put('pods', {
      ...pod,
      metadata: { namespace: 'default', name: 'old' },
      status: { ...pod.status, phase: 'Failed' },
    });
    const addresses = ['10.0.97.20', address, '10.0.97.40'];
    for (const each of addresses) world.cloud.health.set(each, 'healthy');
    peers.controllerNlb(world, 'web', { targets: addresses });
    expect(await targets()).toEqual(['healthy own', 'healthy own', 'healthy']);
    const asked = world.cloud.calls
      .filter(({ action }) => action === 'DescribeInstances')
      .flatMap(({ input }) => input.Filters[1].Values);
    expect(asked.map(String).toSorted()).toEqual(
      world.cloud.instances
        .all()
        .map(({ id }) => id)
        .toSorted(),
    );
  });
});
