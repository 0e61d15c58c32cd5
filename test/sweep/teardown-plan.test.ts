// What teardown tells the person who confirms, and when it refuses.
import { describe, expect, test } from '@jest/globals';
import { SECOND } from '../../shared/core/clock.ts';
import { accessDenied, serverError } from '../../demo/world/cloud.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import { addIngress, controllerAlb } from '../../demo/world/ingresses.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { after, balancers, newWorld, plan, served, teardown, terminateInstances } from './fixture.ts';

const always = { times: Infinity };
const actions = async (...args: Parameters<typeof plan>) =>
  (await plan(...args)).findings.map(({ decision }) => decision.action);
const unrelated = (world: World) => (world.cluster = new FakeCluster(world.clock, { seed: 1 }));

test.each<[string, (world: World) => unknown, RegExp, boolean]>([
  ['answers', () => {}, /^The cluster answers, and no live Service/, false],
  ['answers 401', (world) => world.cluster.outage(401), /^The cluster is there, but/, true],
  [
    'is silent',
    (world) => world.cluster.outage('refused'),
    /^The cluster does not answer .*in use\.$/,
    false,
  ],
  [
    'is not in EKS',
    (world) => (world.runtime.connector = async () => undefined),
    /^EKS has no cluster prod, so/,
    false,
  ],
  ['is another', unrelated, /^The kubeconfig's cluster is not known/, false],
  [
    'is silent and in EKS',
    (world) => (world.cluster.outage('refused'), world.cloud.addEksCluster('prod')),
    /as ACTIVE\.$/,
    true,
  ],
  [
    'is silent, and EKS has the name elsewhere',
    (world) => (
      world.cluster.outage('refused'),
      world.cloud.addEksCluster('prod', { vpcId: 'vpc-0123456789abcdef0' })
    ),
    /in use\.$/,
    false,
  ],
  [
    'is silent, as is EKS',
    (world) => (world.cluster.outage('refused'), world.cloud.fail('DescribeCluster', serverError(), always)),
    /Nor could EKS/,
    true,
  ],
])('a cluster that %s', async (_, arrange, note, refuses) => {
  const world = newWorld();
  peers.addNlb(world, 'kept', peers.OWNED);
  arrange(world);
  expect((await plan(world)).refusal).toBeUndefined();
  peers.providerClassic(world, 'web');
  const planned = await plan(world);
  expect([planned.note, planned.refusal?.startsWith(planned.note) ?? false]).toEqual([
    expect.stringMatching(note),
    refuses,
  ]);
});

test('a plan leaves no timer behind, and fails if a set cannot be read', async () => {
  const world = newWorld();
  peers.controllerNlb(world, 'web');
  await plan(world);
  expect(world.clock.pendingTimers).toBe(0);
  world.cloud.fail('DescribeTargetHealth', accessDenied('elb', 'DescribeTargetHealth'), always);
  await expect(plan(world)).rejects.toThrow('DescribeTargetHealth');
});

test('a slow cluster is still heard', async () => {
  const world = newWorld();
  world.cluster.intercept(async ({ signal }, proceed) => {
    await world.clock.sleep(14 * SECOND, signal);
    signal?.throwIfAborted();
    return proceed();
  });
  expect((await plan(world)).note).toMatch(/^The cluster answers/);
});

describe('a live Service', () => {
  test("of berth's makes it refuse even before it has a load balancer, and another's does not", async () => {
    const world = newWorld();
    peers.addService(world, 'theirs');
    peers.addService(world, 'new', { loadBalancerClass: 'service.k8s.aws/nlb' });
    peers.backendGroup(world);
    expect((await plan(world)).refusal).toBeUndefined();
    world.cluster.apply(serviceManifest('own'));
    expect((await plan(world)).refusal).toMatch(/these Services are live: default\/own\./);
  });

  test('does not make it refuse for what would stay anyway', async () => {
    const world = await served(['own']);
    world.cluster.forceDelete('own');
    peers.addService(world, 'web');
    peers.providerClassic(world, 'web');
    expect((await plan(world, { includeForeign: false })).refusal).toBeUndefined();
    world.cluster.forceDelete('web');
    peers.addService(world, 'shared');
    peers.providerClassic(world, 'shared', { tags: { 'kubernetes.io/cluster/dev': 'owned' } });
    expect((await plan(world)).refusal).toBeUndefined();
  });

  test("of another class makes it refuse for berth's own, with or without includeForeign", async () => {
    const world = await served(['own']);
    world.runtime.settings.loadBalancerClass = 'other/nlb';
    peers.addService(world, 'web');
    peers.providerClassic(world, 'web');
    controllerAlb(world, 'shop/ui');
    addIngress(world, 'shop/ui');
    expect((await plan(world, { includeForeign: false })).refusal).toMatch(
      /Services are live: default\/own\./,
    );
    expect((await plan(world, { includeIngress: true })).refusal).toMatch(
      /objects are live: default\/own, shop\/ui, default\/web\./,
    );
  });

  test('of the proven cluster counts whatever it publishes', async () => {
    const world = newWorld();
    peers.providerClassic(world, 'web');
    peers.addService(world, 'web', { type: 'ClusterIP' });
    expect(await actions(world)).toEqual(['keep']);
  });

  test.each<[string, (world: World, ids: string[]) => unknown, string]>([
    ['waits for an address', () => {}, 'keep'],
    ['publishes this one', (world, [own]) => peers.publish(world, 'web', own!), 'keep'],
    ['publishes another', (world, [, other]) => peers.publish(world, 'web', other!), 'delete'],
    ['wants none', (world) => world.cluster.changeType('web', 'ClusterIP'), 'delete'],
  ])('of an unproven cluster that %s', async (_, arrange, action) => {
    const world = newWorld();
    const ids = [peers.providerClassic(world, 'web').name, peers.addNlb(world, 'other', { a: 'b' })];
    unrelated(world);
    peers.addService(world, 'web');
    arrange(world, ids);
    expect(await actions(world)).toEqual([action]);
  });

  test('counts likewise for an Ingress, by any of its addresses', async () => {
    const world = newWorld();
    const { hostname } = controllerAlb(world, 'shop/ui', { groups: [], targets: [] });
    unrelated(world);
    const actionWith = async (...hostnames: string[]) => {
      const status = { loadBalancer: { ingress: hostnames.map((each) => ({ hostname: each })) } };
      world.cluster.put('ingresses', { ...addIngress(world, 'shop/ui'), status });
      return (await actions(world, { includeIngress: true }))[0];
    };
    expect([await actionWith(), await actionWith('a.elb', hostname), await actionWith('a.elb')]).toEqual([
      'keep',
      'keep',
      'delete',
    ]);
  });
});

test('a Service that is being deleted has a say only about its own NLB, and only to retain it', async () => {
  const world = await served(['a', 'b']);
  const asks = (name: string, policy: string) =>
    world.cluster.apply(serviceManifest(name, {}, { 'berth/deletion-policy': policy }));
  asks('a', ' Retain ');
  asks('b', 'retian');
  for (const name of ['a', 'b']) world.cluster.delete(name);
  expect((await actions(world)).slice(0, 2)).toEqual(['keep', 'delete']);
});

describe('of two clusters of one name', () => {
  async function twins() {
    const world = await served(['old']);
    const clusterUid = world.cluster.uid;
    const [{ name }] = world.cloud.loadBalancers.all() as [any];
    terminateInstances(world);
    unrelated(world);
    world.cloud.instances.update(launchNode(world).instanceId, { tags: peers.OWNED });
    return { world, clusterUid, name };
  }

  test('each is offered with its load balancers', async () => {
    const { world, clusterUid, name } = await twins();
    await expect(plan(world)).rejects.toThrow(
      `\n  ${clusterUid}  load balancer ${name}\n  ${world.cluster.uid}  answers now; no load balancer`,
    );
  });

  test("the one that answers has no say about the other's, and --force takes what names neither", async () => {
    const { world, clusterUid } = await twins();
    world.cluster.apply(serviceManifest('old'));
    peers.providerClassic(world, 'whose');
    const planned = await plan(world, { clusterUid });
    expect([planned.note, planned.refusal]).toEqual([
      expect.stringMatching(/so these are another's/),
      undefined,
    ]);
    expect(await actions(world, { clusterUid })).toEqual(['delete', 'keep', 'delete']);
    expect(await actions(world, { clusterUid, force: true })).toEqual(['delete', 'delete', 'delete']);
  });

  test("the nodes of the one that answers are strangers to the other's NLB", async () => {
    const { world, clusterUid } = await twins();
    const Targets = [{ Id: world.cloud.instances.find(({ state }) => state === 'running')!.id }];
    world.cloud.elb.RegisterTargets({ TargetGroupArn: world.cloud.targetGroups.all()[0]!.id, Targets });
    expect((await actions(world, { clusterUid }))[0]).toBe('keep');
  });

  test("the other's is not on the list, though nothing is healthy behind it", async () => {
    const { world } = await twins();
    expect(await actions(world, { clusterUid: world.cluster.uid })).toEqual([]);
  });

  test('a uid is no mistake once nothing is left', async () => {
    const world = newWorld();
    world.cluster.outage('refused');
    expect((await plan(world, { clusterUid: 'gone' })).findings).toEqual([]);
  });
});

test("berth's own tags prove the cluster, whatever its nodes say", async () => {
  const world = await served(['own']);
  for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
  peers.providerClassic(world, 'web');
  world.cluster.forceDelete('own');
  expect((await plan(world)).note).toMatch(/^The cluster answers, and no live/);
});

test.each<[string, (world: World) => string, boolean]>([
  ["an instance with the cluster's tag", ({ cloud }) => cloud.addInstance({ tags: peers.OWNED }).id, true],
  ['an instance without it', ({ cloud }) => cloud.addInstance().id, false],
  ['an instance that EC2 hides', ({ cloud }) => cloud.addInstance({ managed: true }).id, false],
  ['an address', ({ cloud }) => cloud.addInstance().address, false],
])('a healthy target that is %s shows a silent cluster to be running: %#', async (_, target, refuses) => {
  const world = newWorld();
  peers.controllerNlb(world, 'dead', { targets: [] });
  peers.controllerNlb(world, 'web', { targets: [target(world)] });
  world.cluster.outage('refused');
  expect(!!(await plan(world)).refusal).toBe(refuses);
});

test("any healthy target behind berth's own NLB shows that too", async () => {
  const world = await served(['own']);
  for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
  world.cluster.outage('refused');
  expect((await plan(world)).refusal).toMatch(/is healthy, so it may still be running/);
});

test('a denial by EKS does not stop the teardown of a cluster that was never in EKS', async () => {
  const world = await served(['own']);
  terminateInstances(world);
  world.cluster.outage('refused');
  world.cloud.fail('DescribeCluster', accessDenied('eks', 'DescribeCluster'), always);
  expect((await plan(world)).refusal).toBeUndefined();
});

test("a denial by EKS stops it only if the chosen cluster's own tags show an EKS cluster", async () => {
  const world = newWorld();
  const own = (uid: string) => ({
    'berth/cluster': 'prod',
    'berth/cluster-uid': uid,
    'berth/service': 'shop/web',
    'berth/deletion-policy': 'delete',
  });
  peers.addNlb(world, 'kops', own('u1'));
  peers.addNlb(world, 'eks', { ...own('u2'), 'berth/cluster-arn': world.cloud.arn('eks', 'cluster/prod') });
  world.cluster.outage('refused');
  world.cloud.fail('DescribeCluster', accessDenied('eks', 'DescribeCluster'), always);
  expect((await plan(world, { clusterUid: 'u1' })).refusal).toBeUndefined();
  expect((await plan(world, { clusterUid: 'u2' })).refusal).toMatch(/Nor could EKS/);
});

test("naming the uid of an unproven cluster does not make its nodes the load balancer's own", async () => {
  const world = newWorld();
  for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
  peers.controllerNlb(world, 'web');
  expect(await actions(world, { clusterUid: world.cluster.uid })).toEqual(['keep', 'keep']);
});

test("it waits for its own interfaces beside a stranger's load balancer, and though a listing still shows the deleted one", async () => {
  const world = newWorld();
  peers.addNlb(world, 'stranger', { a: 'b' });
  peers.providerNlb(world, 'web', { targets: [] });
  await world.clock.advance(600 * SECOND);
  world.cloud.timing.interfacesLingerMs = 60 * SECOND;
  world.cloud.lag.elb = { newMs: 0, staleChance: 1, staleMs: 300 * SECOND };
  const began = world.clock.now();
  await teardown(world);
  expect(world.clock.now() - began).toBeGreaterThanOrEqual(60 * SECOND);
});

describe('between the list and the deed', () => {
  const register = ({ cloud }: World, Id: string) =>
    cloud.elb.RegisterTargets({ TargetGroupArn: cloud.targetGroups.all()[0]!.id, Targets: [{ Id }] });

  test("another cluster's node that becomes a target keeps it, although that cluster answers by then", async () => {
    const world = newWorld();
    peers.controllerNlb(world, 'web', { targets: [] });
    const { blockers } = await teardown(world, {}, () => {
      unrelated(world);
      register(world, launchNode(world).instanceId);
    });
    expect(blockers[0]?.why).toContain('is healthy');
  });

  test("so does an unproven cluster's, at the last moment", async () => {
    const world = newWorld();
    peers.controllerNlb(world, 'web', { targets: [] });
    unrelated(world);
    const { instanceId } = launchNode(world);
    await teardown(world, {}, () => after(world, 'DescribeTargetHealth', () => register(world, instanceId)));
    expect(balancers(world)).toBe(1);
  });

  test('a set that has gained a part is left, and named once, as something that waiting will not mend', async () => {
    const world = newWorld();
    peers.controllerNlb(world, 'web', { groups: [] });
    const late = () => peers.addTargetGroup(world, 'k8s-late', peers.controllerTags('web', 'default/web:81'));
    expect((await teardown(world, {}, late)).blockers).toMatchObject([
      { why: expect.stringContaining('not on the list'), passing: false },
    ]);
  });

  test('what was listed as staying stays, though its reason has gone', async () => {
    const world = newWorld();
    const { id } = world.cloud.addInstance();
    peers.providerClassic(world, 'web', { targets: [id] });
    await teardown(world, {}, () => world.cloud.terminateInstance(id));
    expect(balancers(world)).toBe(1);
  });

  test('a set that cannot be read any more ends it with the failure, and it tells what it has removed', async () => {
    const world = newWorld();
    const { name } = peers.providerClassic(world, 'a');
    peers.controllerNlb(world, 'b', { groups: [] });
    const deny = () => world.cloud.fail('DescribeLoadBalancerAttributes', accessDenied('elb', 'x'), always);
    let allow = () => {};
    expect(await teardown(world, {}, () => (allow = deny()))).toEqual({
      removed: [],
      blockers: [],
      others: [],
      failure: expect.any(Error),
    });
    allow();
    expect((await teardown(world)).removed.map(({ id }) => id)).toContain(name);
  });
});
