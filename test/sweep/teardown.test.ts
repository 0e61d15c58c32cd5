import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Failure } from '../../shared/core/failure.ts';
import { planTeardown } from '../../shared/commands/teardown/plan.ts';
import { accessDenied } from '../../demo/world/aws/errors.ts';
import { throttled } from '../../demo/world/cloud.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode, launchPod, serviceManifest, terminateNode } from '../../demo/world/fixtures.ts';
import { refusal } from '../../demo/world/kube/api-server.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { leftovers, serves } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import {
  contents,
  newWorld,
  plan,
  protect,
  runtimeOf,
  served,
  teardown,
  terminateInstances,
} from './fixture.ts';

const EMPTY = contents(newWorld());

/** Load balancers of every controller, and a cluster that has stopped answering. */
async function abandoned() {
  const world = await served(['own']);
  peers.controllerNlb(world, 'a');
  peers.providerNlb(world, 'b', { healthPort: 10256 });
  peers.providerNlb(world, 'c', { healthPort: 10256, managed: true });
  peers.providerClassic(world, 'd');
  terminateInstances(world);
  world.cluster.outage('refused');
  return world;
}

test('with the API server down, everything goes, and the interfaces are waited for', async () => {
  const world = await abandoned();
  world.cloud.timing.interfacesLingerMs = 5 * MINUTE;
  expect((await teardown(world)).blockers).toEqual([]);
  expect(contents(world)).toEqual(EMPTY);
  expect(world.cloud.ec2.DescribeNetworkInterfaces({}).NetworkInterfaces).toEqual([]);
  expect(world.cloud.gaps).toEqual([]);
});

test('it outlasts a minute of throttling, and says so if the time is up first', async () => {
  const world = await abandoned();
  const throttle = () => {
    const stop = world.cloud.fail('DescribeTargetGroups', throttled('elb'), { times: Infinity });
    world.clock.after(MINUTE, stop);
  };
  expect((await teardown(world, { timeout: 30 * SECOND }, throttle)).failure?.kind).toBe('throttled');
  await world.clock.advance(MINUTE);
  expect(await teardown(world, {}, throttle)).toMatchObject({ blockers: [] });
  expect(contents(world)).toEqual(EMPTY);
});

test('the plan writes nothing, and does not wait long for an API server that hangs', async () => {
  const world = await abandoned();
  world.cluster.outage('hang');
  const [began, writes] = [world.clock.now(), world.cloud.writes.length];
  expect((await plan(world)).note).toMatch(/does not answer/);
  expect(world.clock.now() - began).toBeLessThanOrEqual(15 * SECOND);
  expect(world.cloud.writes).toHaveLength(writes);
});

test("without includeForeign, berth's own go and the others are named", async () => {
  const world = await abandoned();
  const { blockers } = await teardown(world, { includeForeign: false });
  expect(leftovers(world.cloud)).toEqual([]);
  expect(blockers.filter(({ what }) => what.startsWith('load balancer')).map(({ why }) => why)).toEqual(
    Array(4).fill(expect.stringContaining('--include-foreign')),
  );
});

test('interrupted after any write, it finishes when run again', async () => {
  for (let allowed = 1, cut = true; cut; allowed++) {
    const world = await abandoned();
    const interruption = new AbortController();
    let writes = 0;
    world.cloud.intercept((call, proceed) => {
      if (call.write && ++writes === allowed) interruption.abort();
      return proceed();
    });
    await teardown(world, { signal: interruption.signal });
    cut = interruption.signal.aborted;
    expect((await teardown(world)).blockers).toEqual([]);
    expect(contents(world)).toEqual(EMPTY);
  }
});

test('when the time is up it names the interfaces, and a second run still waits for them', async () => {
  const world = newWorld();
  world.cloud.timing.interfacesLingerMs = 10 * MINUTE;
  const { name } = peers.providerNlb(world, 'web');
  const began = world.clock.now();
  const { blockers } = await teardown(world, { timeout: MINUTE });
  expect(blockers).toEqual(
    Array(3).fill(
      expect.objectContaining({ id: expect.stringMatching(/^eni-/), why: expect.stringContaining(name) }),
    ),
  );
  expect((await teardown(world)).blockers).toEqual([]);
  expect(world.clock.now() - began).toBeGreaterThanOrEqual(10 * MINUTE);
});

test('what is retained, protected or not for a Service stays and is named; strangers are only mentioned', async () => {
  const world = await served(['own'], {}, { 'berth/deletion-policy': 'retain' });
  world.cluster.outage('refused');
  protect(world, peers.providerNlb(world, 'safe').arn);
  peers.autoModeNlb(world, 'auto');
  peers.addNlb(world, 'site', { 'elbv2.k8s.aws/cluster': 'prod', 'ingress.k8s.aws/stack': 'site' });
  peers.addNlb(world, 'database', { team: 'data' });
  const before = contents(world);
  const { blockers, others } = await teardown(world, { force: true });
  expect(contents(world)).toEqual(before);
  expect(others).toEqual(['database']);
  for (const reason of [/deletion-policy/, /protection/, /Auto Mode/, /Ingress/]) {
    expect(blockers.map(({ why }) => why)).toContainEqual(expect.stringMatching(reason));
  }
});

test('what appears after the list was confirmed is named, not removed', async () => {
  const world = await abandoned();
  const { blockers } = await teardown(world, {}, () => peers.providerClassic(world, 'late'));
  expect(blockers).toEqual([expect.objectContaining({ why: expect.stringContaining('not on the list') })]);
  expect(world.cloud.classicLoadBalancers.size).toBe(1);
});

describe('while the cluster answers', () => {
  test('it refuses for live Services of any controller, unless forced', async () => {
    const world = await served(['own']);
    peers.addService(world, 'web');
    peers.providerClassic(world, 'web');
    expect((await plan(world)).refusal).toMatch(/default\/own, default\/web.*--force/);
    await teardown(world, { force: true });
    expect(contents(world)).toEqual(EMPTY);
  });

  test('it refuses if the cluster will not list its Services', async () => {
    const world = await served(['own']);
    world.cluster.outage(403);
    expect((await plan(world)).refusal).toMatch(/403.*--force/);
  });

  test('it goes on if the Services are terminating', async () => {
    const world = await served(['own']);
    world.cluster.delete('own');
    await teardown(world);
    expect(contents(world)).toEqual(EMPTY);
  });

  test('it refuses for a Service of a stack with another class', async () => {
    const world = await served(['own']);
    const planned = await world.clock.run(
      planTeardown(runtimeOf(world, { loadBalancerClass: 'other/nlb' }), world.ctx, {}),
    );
    expect(planned.refusal).toMatch(/live: default\/own/);
    expect(planned.findings.map(({ decision }) => decision.action)).toEqual(['keep', 'keep']);
  });

  test('it refuses if it may not list the nodes, which leaves the cluster unproven', async () => {
    const world = newWorld();
    peers.controllerNlb(world, 'web', { targets: [] });
    world.cluster.intercept(async ({ path }, proceed) =>
      path.includes('/nodes') ? refusal(403) : proceed(),
    );
    expect((await plan(world)).refusal).toMatch(/403.*--force/);
  });

  test('it removes what serves only its own nodes and pods, and names the target that keeps the rest', async () => {
    const world = await served(['own']);
    world.cluster.forceDelete('own');
    const { address } = world.cloud.addInstance();
    peers.controllerNlb(world, 'pods', { targets: [launchPod(world, { name: 'a', labels: {} }).address] });
    const { name } = peers.controllerNlb(world, 'theirs', { targets: [address] });
    const { blockers } = await teardown(world);
    expect(world.cloud.loadBalancers.all().map((each) => each.name)).toEqual([name]);
    expect(blockers[0]?.why).toMatch(new RegExp(`${address} is healthy.*--force`));

    await teardown(world, { force: true });
    expect(contents(world)).toEqual(EMPTY);
  });

  test('it keeps what a Service has claimed since the list was confirmed', async () => {
    const world = await served(['own']);
    world.cluster.forceDelete('own');
    const before = contents(world);
    await teardown(world, {}, () => world.cluster.apply(serviceManifest('own')));
    expect(contents(world)).toEqual(before);
  });

  test('it keeps the NLB of a terminating Service that asked too late for it to be retained', async () => {
    const world = await served(['own']);
    world.cluster.apply(serviceManifest('own', {}, { 'berth/deletion-policy': 'retain' }));
    world.cluster.delete('own');
    expect((await teardown(world)).blockers[0]?.why).toContain('deletion-policy');
  });

  test('on EKS it goes on once the nodes and the Services are gone, as before "eksctl delete cluster"', async () => {
    const world = await served(['own'], { eks: true });
    peers.providerClassic(world, 'web');
    for (const { metadata } of world.cluster.nodes()) terminateNode(world, metadata.name);
    world.cluster.delete('own');
    expect((await teardown(world)).blockers).toEqual([]);
    expect(contents(world)).toEqual(EMPTY);
  });

  test('an unrelated cluster in the kubeconfig is not taken for this one', async () => {
    const world = await served(['own']);
    world.cluster = new FakeCluster(world.clock, { seed: 1 });
    world.cluster.apply(serviceManifest('own'));
    expect(await plan(world)).toMatchObject({
      refusal: expect.stringMatching(/is healthy.*--force/),
      note: expect.stringMatching(/not known to be this one/),
    });
  });
});

describe('when two clusters share the name', () => {
  async function twins() {
    const world = await served(['old']);
    const old = world.cluster.uid;
    terminateInstances(world);
    world.cluster = new FakeCluster(world.clock, { seed: 1 });
    world.cloud.instances.update(launchNode(world).instanceId, { tags: peers.OWNED });
    world.cluster.apply(serviceManifest('new'));
    await (await world.start()).stop();
    return { world, old };
  }

  test('it asks which, and offers both', async () => {
    const { world, old } = await twins();
    await expect(plan(world)).rejects.toThrow(
      new RegExp(`--cluster-uid[^]*${old}[^]*${world.cluster.uid}  answers now`),
    );
    await expect(plan(world, { clusterUid: 'typo' })).rejects.toThrow(
      /Nothing is tagged with the cluster uid typo/,
    );
  });

  test("it removes only that one's, and nothing that names no uid", async () => {
    const { world, old } = await twins();
    peers.providerClassic(world, 'whose');
    await teardown(world, { clusterUid: old });
    expect(leftovers(world.cloud, { 'berth/cluster-uid': old })).toEqual([]);
    expect(serves(world, 'new')).toBe(true);
    expect(world.cloud.classicLoadBalancers.size).toBe(1);
  });
});

describe('a cluster that cannot be asked is not a dead cluster', () => {
  const WAYS: [string, (world: World) => unknown][] = [
    ['an endpoint that is silent', (world) => world.cluster.outage('refused')],
    [
      "another cluster's kubeconfig",
      (world) =>
        (world.runtime.connector = async () => ({
          transport: new FakeCluster(world.clock, { seed: 1 }).transport,
        })),
    ],
    [
      'no credentials',
      (world) => (world.runtime.connector = () => Promise.reject(new Failure('blocked', 'Log in'))),
    ],
  ];

  test.each(WAYS)(
    'with %s it refuses while EKS has the cluster, although no target is healthy',
    async (_, cut) => {
      const world = await served(['own'], { eks: true });
      terminateInstances(world);
      cut(world);
      expect(await plan(world)).toMatchObject({
        note: expect.stringContaining('EKS reports the cluster as ACTIVE'),
        refusal: expect.stringContaining('--force'),
      });
      expect((await plan(world, { force: true })).refusal).toBeUndefined();

      world.cloud.addEksCluster('prod', { status: 'DELETING' });
      expect((await plan(world)).refusal).toBeUndefined();
      const denied = world.cloud.fail('DescribeCluster', accessDenied('eks', 'DescribeCluster'), {
        times: Infinity,
      });
      expect((await plan(world)).refusal).toMatch(/Nor could EKS be asked/);
      denied();

      // As after "terraform destroy" has deleted the cluster.
      world.cloud.eksClusters.delete('prod');
      await teardown(world);
      expect(contents(world)).toEqual(EMPTY);
    },
  );

  test.each([peers.providerNlb, peers.providerClassic])(
    'outside EKS it refuses while a node is healthy behind a load balancer',
    async (make) => {
      const world = newWorld();
      const targets = [world.cloud.instances.all()[0]!.id];
      make(world, 'web', { targets });
      world.cluster.outage('refused');
      world.cloud.fail('DescribeCluster', accessDenied('eks', 'DescribeCluster'), { times: Infinity });
      expect((await plan(world)).refusal).toContain(`${targets[0]} is healthy`);
      world.cloud.health.set(targets[0]!, 'unhealthy');
      await teardown(world);
      expect(contents(world)).toEqual(EMPTY);
    },
  );

  test("without the right to read a Classic load balancer's health, it fails before it deletes anything", async () => {
    const world = newWorld();
    const { id } = world.cloud.addInstance();
    world.cloud.health.set(id, 'unhealthy');
    peers.providerClassic(world, 'web', { targets: [id] });
    peers.providerClassic(world, 'dead');
    world.cluster.outage('refused');
    world.cloud.fail('DescribeInstanceHealth', accessDenied('elb', 'DescribeInstanceHealth'), {
      times: Infinity,
    });
    await expect(teardown(world)).rejects.toMatchObject({ code: 'AccessDenied' });
    expect(world.cloud.writes).toEqual([]);
  });
});
