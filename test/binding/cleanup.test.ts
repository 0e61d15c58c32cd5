import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { sweepOnce } from '../../shared/commands/sweep/sweep.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { launchPod } from '../../demo/world/fixtures.ts';
import { addNlb, controllerNlb, OWNED } from '../../demo/world/other-controllers.ts';
import { addStranger, ownersGroup, setConsent } from '../../demo/world/owners.ts';
import { leftovers } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import type { Fixture } from '../reconcile/fixture.ts';
import {
  AT_ONCE,
  balancers,
  lastMetric,
  look,
  newWorld,
  remove,
  runtimeOf,
  teardown,
} from '../sweep/fixture.ts';
import { besideEdge, bound, labels, NODE_PORT } from './fixture.ts';

const sweepAndDelete = (world: World) =>
  world.clock.run(
    sweepOnce(runtimeOf(world, AT_ONCE), world.ctx, () => ({ until: world.clock.now() + MINUTE })),
  );

async function forceDeleted(annotations = {}) {
  const site = await besideEdge();
  await site.world.create('web', {}, { ...bound('80=edge-web'), ...annotations });
  await site.world.stop();
  site.world.cluster.forceDelete('web');
  return site;
}

test('berth sweep tells of the targets that a forced delete has left, and --delete deregisters them', async () => {
  const { world, arn, targets } = await forceDeleted();
  const stranger = addStranger(world, arn);
  await look(world);
  expect(world.logs.at(-1)!.message).toMatch(
    /default\/web was deleted. --delete would deregister i-.* from target group edge-web/,
  );
  await remove(world, undefined, { only: ['default/api'] });
  expect(targets()).toHaveLength(4);

  await remove(world);
  expect([targets(), leftovers(world.cloud), balancers(world)]).toEqual([[stranger], [], 1]);
});

test.each([
  ['is deleted', (world: Fixture) => world.cluster.delete('web')],
  ['drops the annotation', (world: Fixture) => world.edit('web', bound(undefined))],
])('with no controller, berth sweep --delete empties the group of a Service that %s', async (_, leave) => {
  const { world, targets } = await besideEdge();
  await world.create('web', NODE_PORT, bound('80=edge-web'));
  await world.stop();
  leave(world);
  await remove(world);
  expect([targets(), world.cluster.service('web')?.metadata.finalizers ?? []]).toEqual([[], []]);
});

test('a Service that comes back while a sweep reads keeps its targets', async () => {
  const { world, targets } = await forceDeleted();
  const stop = world.cloud.intercept((call, proceed) => {
    if (call.action === 'DescribeTargetHealth') {
      stop();
      world.cluster.apply({
        metadata: { name: 'web', namespace: 'default', annotations: bound('80=edge-web') },
        spec: { type: 'NodePort', ports: [{ port: 80 }] },
      });
    }
    return proceed();
  });
  await remove(world);
  expect(targets()).toEqual(world.runningInstances());
});

test("a teardown takes berth's rules away, and nothing of the owner's", async () => {
  const { world, edge, arn } = await forceDeleted();
  await teardown(world);
  const { loadBalancers, targetGroups, securityGroups } = world.cloud;
  expect([
    loadBalancers.get(edge.arn),
    targetGroups.get(arn),
    securityGroups.get(edge.groupId!),
  ]).not.toContain(undefined);
  expect([leftovers(world.cloud), world.nodeRules()]).toEqual([[], []]);
});

test("another controller's orphan is kept, whole, once one of its target groups has the consent tag", async () => {
  const world = newWorld();
  const { targetGroup } = controllerNlb(world, 'old');
  setConsent(world, targetGroup, 'green/default/web');
  const { findings } = await remove(world);
  await teardown(world);
  expect([world.cloud.writes, JSON.stringify(findings)]).toEqual([
    [],
    expect.stringContaining('has the tag berth/accepts'),
  ]);
});

test.each([
  ['another group', '80=edge-other'],
  ['no group', undefined],
])('a target that AWS does not list yet still leaves when the Service names %s', async (_, value) => {
  const { world, edge, targets } = await besideEdge({ targetType: 'ip' });
  ownersGroup(world, 'edge-other', { behind: edge, port: 81 });
  await world.create('web', NODE_PORT, bound('80=edge-web'));
  world.cloud.lag.elb = { newMs: 0, staleChance: 1, staleMs: 10 * SECOND };
  launchPod(world, { name: 'a', labels });
  await world.clock.until(() => targets().length > 0, MINUTE);
  await world.annotate('web', bound(value));
  expect(targets()).toEqual([]);
});

describe('berth sweep --delete says what it could not empty', () => {
  test.each([
    ['DeregisterTargets', 'edge-web'],
    ['DescribeTargetHealth', 'the bound target groups'],
  ])('when %s is denied', async (action, what) => {
    // With rules of berth's, the sweep would already fail on reading whom they serve.
    const { world, arn, targets } = await forceDeleted({ 'manage-backend-security-group-rules': 'false' });
    for (const id of world.runningInstances()) world.cloud.instances.update(id, { tags: OWNED });
    world.cloud.fail(action, accessDenied('elb', action), { times: Infinity });
    const { blockers } = await sweepAndDelete(world);
    expect(blockers).toContainEqual(
      expect.objectContaining({ id: what === 'edge-web' ? arn : '', what: expect.stringContaining(what) }),
    );
    expect(targets()).toEqual(world.runningInstances());
  });

  test('and keeps the finalizer while the targets stay', async () => {
    const { world } = await besideEdge();
    await world.create('web', NODE_PORT, bound('80=edge-web'));
    await world.stop();
    world.edit('web', bound(undefined));
    world.cloud.intercept((call, proceed) =>
      call.action === 'DeregisterTargets' ? Promise.resolve({}) : proceed(),
    );
    const { blockers } = await sweepAndDelete(world);
    expect(blockers).toMatchObject([{ why: expect.stringContaining('targets to leave edge-web') }]);
    expect(world.cluster.service('web')!.metadata.finalizers).toHaveLength(1);
  });
});

test('berth sweep --delete logs each deregistration under its Service, and warns of none', async () => {
  const { world } = await forceDeleted();
  const before = world.logs.length;
  const { blockers, failure } = await sweepAndDelete(world);
  const said = world.logs.slice(before).filter(({ message }) => message.includes('deregister'));
  expect([blockers, failure, said]).toMatchObject([[], undefined, [{ level: 'info', key: 'default/web' }]]);
});

test('a sweep of a cluster that EKS no longer has looks for no stranded targets', async () => {
  const world = newWorld({ eks: true });
  world.cloud.eksClusters.delete('prod');
  expect(await sweepAndDelete(world)).toMatchObject({ blockers: [], failure: undefined });
});

test('a sweep leaves the targets of a Service that is bound by a berth of another class', async () => {
  const { world, targets } = await besideEdge();
  await world.create('web', {}, bound('80=edge-web'));
  await world.stop();
  const old = addNlb(world, 'berth-old', {
    'berth/cluster': 'prod',
    'berth/cluster-uid': world.cluster.uid,
    'berth/service': 'default/web',
    'berth/service-uid': 'an-earlier-service',
    'berth/class': 'edge/nlb',
  });
  await remove(world, { ...AT_ONCE, loadBalancerClass: 'edge/nlb' });
  expect(world.cloud.loadBalancers.get(old)!.tags).toHaveProperty(['berth/retained']);
  expect(targets()).toEqual(world.runningInstances());
});

test.each(['prod/default/web-v2', 'prod/elsewhere/web'])(
  'no sweep empties a live group whose tag changes to %s',
  async (accepts) => {
    const { world, arn, targets } = await besideEdge();
    await world.create('web', {}, bound('80=edge-web'));
    setConsent(world, arn, accepts);
    await world.clock.advance(40 * MINUTE);
    await world.stop();
    await sweepAndDelete(world);
    expect(targets()).toEqual(world.runningInstances());
  },
);

test('stranded targets stay while the brake is on', async () => {
  const { world, targets } = await besideEdge();
  const others = Array.from({ length: 12 }, (_, index) => `api-${index}`);
  await world.create('web', {}, bound('80=edge-web'));
  for (const name of others) await world.create(name);
  await world.stop();
  for (const name of ['web', ...others]) world.cluster.forceDelete(name);
  await world.start();
  await world.sweep();
  expect([lastMetric(world, METRIC.brakeEngaged), targets()]).toEqual([1, world.runningInstances()]);
});
