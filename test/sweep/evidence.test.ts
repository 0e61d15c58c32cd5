import { beforeEach, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { accessDenied, serverError } from '../../demo/world/cloud.ts';
import { FakeCluster, refusal } from '../../demo/world/cluster.ts';
import { instanceOf, serviceManifest } from '../../demo/world/fixtures.ts';
import type { World } from '../../demo/world/world.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { AT_ONCE, contents, entryFor, look, remove, served } from './fixture.ts';

let world: World;

/** Each of the three controllers has an orphan, which any sweep that has its evidence deletes at once. */
async function strand(eks = false) {
  world = await served(['own'], { settings: AT_ONCE, eks });
  world.cluster.forceDelete('own');
  peers.controllerNlb(world, 'api');
  peers.providerClassic(world, 'web');
}

/** The writes of the scheduled sweep and of the command. */
async function writesOfBoth() {
  const before = world.cloud.writes.length;
  await world.sweep();
  const error = await remove(world).then((report) => report.error, String);
  return { error, writes: world.cloud.writes.slice(before) };
}

function retagNodes(tags: Record<string, string>) {
  for (const node of world.cluster.nodes()) world.cloud.instances.update(instanceOf(node)!, { tags });
}

describe('nothing is deleted', () => {
  beforeEach(() => strand());

  test('unless all is well', async () => {
    await writesOfBoth();
    expect(world.cloud.loadBalancers.size + world.cloud.classicLoadBalancers.size).toBe(0);
  });

  test.each([
    [403, /403/],
    [503, /503/],
    ['refused', /did not answer/],
  ] as const)('when the cluster gives %s', async (outage, message) => {
    world.cluster.outage(outage);
    expect(await writesOfBoth()).toEqual({ writes: [], error: expect.stringMatching(message) });
  });

  test('when the list of Services times out', async () => {
    world.cluster.intercept(async (request, proceed) => {
      if (!request.path.includes('/services')) return proceed();
      await world.clock.sleep(20_000);
      throw new Error('the server was silent for 20 s');
    });
    expect(await writesOfBoth()).toEqual({ writes: [], error: expect.stringMatching(/silent/) });
  });

  test('when the second page of Services fails', async () => {
    for (const name of ['a', 'b', 'c']) peers.addService(world, name);
    world.cluster.pageSize = 2;
    world.cluster.intercept((request, proceed) =>
      request.path.includes('continue=') ? refusal(500) : proceed(),
    );
    expect(await writesOfBoth()).toEqual({ writes: [], error: expect.stringMatching(/500/) });
  });

  test('when the second page of load balancers fails', async () => {
    world.cloud.pageSize = 1;
    world.cloud.intercept((call, proceed) => (call.input.Marker ? Promise.reject(serverError()) : proceed()));
    expect(await writesOfBoth()).toEqual({ writes: [], error: expect.any(String) });
  });

  test.each([
    ['has no nodes', () => undefined, /no node/],
    [
      'has its nodes in another VPC',
      () => {
        const { id, zone, address } = world.cloud.addInstance({
          subnetId: world.cloud.addVpc('prod').privateSubnets[0],
          tags: peers.OWNED,
        });
        world.cluster.addNode({ name: 'far', instanceId: id, zone, address });
      },
      /none of its nodes is an instance in vpc-/,
    ],
    [
      'shares the VPC under another name',
      () => {
        const { id, zone, address } = world.cloud.addInstance({
          tags: { 'kubernetes.io/cluster/dev': 'owned' },
        });
        world.cluster.addNode({ name: 'near', instanceId: id, zone, address });
      },
      /tagged for dev/,
    ],
  ])('with the kubeconfig of a cluster that %s', async (_, arrange, reason) => {
    world.cluster = new FakeCluster(world.clock, { seed: 1 });
    arrange();
    expect((await writesOfBoth()).writes).toEqual([]);
    const report = await look(world);
    expect(entryFor(report, 'api')).toMatchObject({
      verdict: 'unknown',
      evidence: expect.stringMatching(reason),
    });
    expect(entryFor(report, 'own')).toMatchObject({
      verdict: 'unknown',
      evidence: expect.stringMatching(/another cluster/),
    });
  });

  test('for a cluster that EKS does not know', async () => {
    world.runtime.connector = async () => undefined;
    await world.clock.advance(60 * MINUTE);
    expect((await writesOfBoth()).writes).toEqual([]);
    expect(entryFor(await look(world), 'web')?.evidence).toMatch(/name alone proves nothing.*berth teardown/);
  });
});

describe("other controllers' orphans stay, and berth's own go,", () => {
  const expectOnlyOwnGone = () => {
    expect(contents(world).filter((line) => line.includes('berth-'))).toEqual([]);
    expect(world.cloud.loadBalancers.size + world.cloud.classicLoadBalancers.size).toBe(2);
  };

  test("when the nodes do not have the cluster's tag", async () => {
    await strand();
    retagNodes({});
    expect(entryFor(await remove(world), 'web')?.evidence).toContain('kubernetes.io/cluster/prod');
    expectOnlyOwnGone();
  });

  test('when the instances cannot be read', async () => {
    await strand();
    world.cloud.fail('DescribeInstances', accessDenied('ec2', 'DescribeInstances'), { times: Infinity });
    expect((await remove(world)).error).toMatch(/Unauthorized/);
    expectOnlyOwnGone();
  });

  test('when EKS has the cluster in another VPC', async () => {
    await strand(true);
    world.cloud.addEksCluster('prod', { vpcId: 'vpc-0123456789abcdef0' });
    expect(entryFor(await remove(world), 'web')?.evidence).toContain('vpc-0123456789abcdef0');
    expectOnlyOwnGone();
  });
});

test("on EKS, EKS's word on the endpoint stands in for the nodes' tags", async () => {
  await strand(true);
  retagNodes({});
  expect((await remove(world)).totals.removed.loadBalancers).toBe(3);
});

test('a Service that comes back between the reading and the deletion keeps everything', async () => {
  await strand();
  const before = contents(world);
  const stop = world.cloud.intercept((call, proceed) => {
    if (call.action === 'DescribeTargetHealth') {
      stop();
      world.cluster.apply(serviceManifest('own'));
      for (const name of ['api', 'web']) peers.addService(world, name);
    }
    return proceed();
  });
  expect((await remove(world)).blockers).toEqual([]);
  expect(contents(world)).toEqual(before);
});

test('so does a load balancer that somebody tags as retained meanwhile', async () => {
  await strand();
  const { id } = world.cloud.classicLoadBalancers.all()[0]!;
  world.cloud.intercept((call, proceed) => {
    if (call.action === 'DescribeTargetHealth') {
      world.cloud.classic.AddTags({ LoadBalancerNames: [id], Tags: [{ Key: 'berth/retained', Value: '' }] });
    }
    return proceed();
  });
  expect(entryFor(await remove(world), 'web')?.verdict).toBe('kept');
  expect(world.cloud.classicLoadBalancers.size).toBe(1);
});

test('each deletion is logged with its evidence and its resources', async () => {
  await strand();
  const { id } = world.cloud.classicLoadBalancers.all()[0]!;
  await remove(world);
  expect(world.logs).toContainEqual(
    expect.objectContaining({
      level: 'info',
      key: 'default/web',
      evidence: 'the cluster answers that Service default/web does not exist',
      resources: expect.arrayContaining([id]),
    }),
  );
});
