// Who is asked about a set, and how much is read of it.
import { expect, test } from '@jest/globals';
import { toPairs } from '../../shared/aws/pairs.ts';
import { judgeSet, readOwnSet } from '../../shared/orphans/read-evidence.ts';
import { judgeAll } from '../../shared/orphans/read-vpc.ts';
import { read } from '../../shared/orphans/collect.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import { controllerAlb } from '../../demo/world/ingresses.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { evidence, finding } from '../orphans/builders.ts';
import { AT_ONCE, entryFor, look, newWorld, remove, served, terminateInstances } from './fixture.ts';

const BOTH = { ...AT_ONCE, includeIngress: true };

async function callsOf({ cloud }: World, work: () => Promise<unknown>, actions: RegExp) {
  const before = cloud.calls.length;
  await work();
  return cloud.calls
    .slice(before)
    .map(({ action }) => action)
    .filter((action) => actions.test(action));
}

/** A second cluster of the same name, with a node, takes the first one's place. */
function rebuild(world: World, seed = 1) {
  world.cluster = new FakeCluster(world.clock, { seed });
  return launchNode(world).instanceId;
}

const [PROTECTION, TARGETS] = ['DescribeLoadBalancerAttributes', 'DescribeTargetHealth'];

test.each<[string, (world: World) => unknown, string[]]>([
  ['an orphan', (world) => peers.controllerNlb(world, 'web'), [PROTECTION, TARGETS]],
  ['what is in use', (world) => (peers.controllerNlb(world, 'web'), peers.addService(world, 'web')), []],
  ['what is exempt', (world) => controllerAlb(world, 'shop/ui'), []],
  [
    'what is retained',
    (world) => peers.controllerNlb(world, 'web', { tags: { 'berth/retained': 'true' } }),
    [],
  ],
  [
    "another's, if the cluster is silent",
    (world) => (peers.controllerNlb(world, 'web'), world.cluster.outage(403)),
    [PROTECTION],
  ],
  [
    "berth's own, if the cluster is silent",
    (world) => {
      peers.addNlb(world, 'own', {
        'berth/cluster': 'prod',
        'berth/cluster-uid': 'u1',
        'berth/service': 'shop/web',
      });
      world.cluster.outage(403);
    },
    [],
  ],
])('of %s a sweep reads only what the decision needs', async (_, arrange, actions) => {
  const world = newWorld();
  arrange(world);
  expect(await callsOf(world, () => look(world), /Attributes|Health/)).toEqual(actions);
});

test.each([{}, { 'berth/retained': 'true' }])(
  'what a load balancer that stays relies on needs no proof of the cluster, with %j',
  async (tags) => {
    const world = newWorld();
    peers.controllerNlb(world, 'web', { tags });
    if (!('berth/retained' in tags)) peers.addService(world, 'web');
    expect((await look(world)).findings.find(({ kind }) => !kind)?.evidence).toBe(
      'a load balancer that stays needs it',
    );
  },
);

test('sets are judged one at a time, unless the caller asks for more, and what is shared comes last', async () => {
  const world = newWorld();
  for (const name of ['a', 'b', 'c']) peers.controllerNlb(world, name);
  const reading = await read(world.runtime, world.ctx);
  const startsAt = async (concurrency?: number) => {
    const [began, starts] = [world.clock.now(), [] as string[]];
    const work = judgeAll(
      { ...reading, sets: reading.sets.toReversed() },
      evidence(),
      async (set) => {
        starts.push(`${world.clock.now() - began}${set.owner.object ? '' : ' shared'}`);
        await world.clock.sleep(1);
        return finding(set);
      },
      concurrency,
    );
    return world.clock.run(work).then(() => starts);
  };
  expect([await startsAt(), await startsAt(2)]).toEqual([
    ['0', '1', '2', '3 shared'],
    ['0', '0', '1', '2 shared'],
  ]);
});

test("the reconciler, too, keeps an orphan that serves a stranger, but not a Service's that is being deleted", async () => {
  const world = await served(['web']);
  const TargetGroupArn = world.cloud.targetGroups.all()[0]!.id;
  world.cloud.elb.RegisterTargets({ TargetGroupArn, Targets: [{ Id: world.cloud.addInstance().id }] });
  const { inventory, sets, snapshot } = await read(world.runtime, world.ctx);
  const actionWhen = async (state: 'absent' | 'given-up') => {
    const known = evidence({ state }, { actor: 'reconciler', graceSeconds: 0 });
    return (await judgeSet({ inventory, snapshot }, sets[0]!, known.owner, known)).decision.action;
  };
  expect([await actionWhen('absent'), await actionWhen('given-up')]).toEqual(['keep', 'delete']);
});

test("a successor's node is a stranger to the NLB of the cluster that had its ARN before", async () => {
  const world = await served(['web'], { eks: true });
  terminateInstances(world);
  const TargetGroupArn = world.cloud.targetGroups.all()[0]!.id;
  world.cloud.elb.RegisterTargets({ TargetGroupArn, Targets: [{ Id: rebuild(world) }] });
  expect(entryFor(await look(world), 'web')?.verdict).toBe('unknown');
});

test('EKS is asked once about each earlier cluster, and each gets its own answer', async () => {
  const world = newWorld();
  const arn = { 'berth/cluster-arn': world.cloud.arn('eks', 'cluster/prod') };
  for (const [name, uid, more] of [
    ['a', 'u1', arn],
    ['b', 'u1', arn],
    ['c', 'u2', {}],
  ] as const) {
    peers.addNlb(world, name, {
      'berth/cluster': 'prod',
      'berth/cluster-uid': uid,
      'berth/service': `shop/${name}`,
      'berth/deletion-policy': 'delete',
      ...more,
    });
  }
  expect(await callsOf(world, () => look(world), /DescribeCluster/)).toHaveLength(1);
  expect((await look(world)).findings.map(({ verdict }) => verdict)).toEqual([
    'orphaned',
    'orphaned',
    'unknown',
  ]);
});

test("a cluster's backend group is found among those of its namesakes, and without one ELB is not asked", async () => {
  const world = await served(['old']);
  const old = world.cloud.securityGroups.find(({ name }) => name.startsWith('berth-backend'))!.id;
  rebuild(world);
  const { inventory: before } = await read(world.runtime, world.ctx);
  world.cluster.apply(serviceManifest('new'));
  await (await world.start()).stop();
  const backendOf = async (uid: string, clusterName = 'prod') => {
    const { inventory } = await read(
      { ...world.runtime, settings: { ...world.runtime.settings, clusterName } },
      world.ctx,
    );
    return (await readOwnSet(inventory, uid))?.resources.at(-1);
  };
  expect(await backendOf(world.cluster.uid)).toMatchObject({
    id: expect.not.stringMatching(old),
    name: expect.stringMatching(/^berth-backend/),
  });
  expect(await backendOf(world.cluster.uid, 'dev')).toBeUndefined();
  const unread = Object.assign(before, { loadBalancers: () => Promise.reject(new Error('ELB was asked')) });
  expect(await readOwnSet(unread, world.cluster.uid)).toBeUndefined();
});

test("a Service of the controller's keeps its backend group, and has no say about an Ingress's load balancer", async () => {
  const world = newWorld();
  peers.addService(world, 'new', { loadBalancerClass: 'service.k8s.aws/nlb' });
  controllerAlb(world, 'shop/ui');
  expect((await remove(world, BOTH)).findings.map(({ verdict }) => verdict)).toEqual(['removed', 'in-use']);
});

test("Ingresses are not listed for a Service's orphan, for what is exempt, or without includeIngress", async () => {
  const world = newWorld();
  peers.providerClassic(world, 'web');
  controllerAlb(world, 'shop/ui', { groups: [], tags: { KubernetesCluster: 'dev' } });
  expect(entryFor(await look(world, BOTH), 'web')?.evidence).toMatch(/Service default\/web does not exist/);
  peers.admit(world, '0.0.0.0/0', 'icmp', [3, 4], 'kubernetes.io/rule/nlb/mtu');
  expect((await look(world, BOTH)).findings.map(({ evidence: why }) => why)).toContain(
    'no load balancer that stays needs it',
  );
  peers.backendGroup(world);
  await remove(world);
  expect(world.cluster.requests.filter(({ path }) => path.startsWith('/apis'))).toEqual([]);
});

test("an unproven cluster's Service is reason enough to keep, and needs no proof, nor does what is exempt", async () => {
  const world = newWorld({ nodes: 0 });
  peers.addService(world, 'web');
  peers.providerClassic(world, 'web');
  const { arn } = peers.controllerNlb(world, 'gone', { groups: [] });
  world.cloud.elb.AddTags({ ResourceArns: [arn], Tags: toPairs({ KubernetesCluster: 'dev' }) });
  const { findings } = await look(world);
  expect(findings.map(({ verdict }) => verdict)).toEqual(['kept', 'in-use', 'in-use', 'in-use']);
});

test("a target group that no load balancer uses stays for a stranger's running instance", async () => {
  const world = newWorld();
  const { arn } = peers.controllerNlb(world, 'web', { targets: [world.cloud.addInstance().id] });
  world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: arn });
  peers.providerClassic(world, 'other');
  const report = await look(world);
  expect([entryFor(report, 'web')?.verdict, entryFor(report, 'other')?.verdict]).toEqual([
    'unknown',
    'orphaned',
  ]);
});
