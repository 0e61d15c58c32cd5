import { beforeEach, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import type { KubeContext } from '../../shared/scan/context.ts';
import { leaksIn, scanReport } from '../../shared/scan/report.ts';
import { accessDenied } from '../fake/cloud.ts';
import { FakeCluster, refusal } from '../fake/cluster.ts';
import { launchNode } from '../fake/fixtures.ts';
import { addIngress, controllerAlb } from '../fake/ingresses.ts';
import { leakyAccount } from '../fake/leaky-account.ts';
import * as peers from '../fake/other-controllers.ts';
import { leftovers } from '../fake/trace.ts';
import type { World } from '../fake/world.ts';
import { balancers, contents, newWorld, protect, served, terminateInstances } from '../sweep/fixture.ts';
import { contextOf, runPrinted, scanOf } from './fixture.ts';

let world: World;
beforeEach(() => void (world = newWorld({ eks: true })));

const report = async (contexts?: KubeContext[]) => scanReport(await scanOf(world, contexts));
const finding = async (name = 'default/web', contexts?: KubeContext[]) =>
  (await report(contexts)).findings.find((each) => each.name === name)!;

describe('an account with leaks of three clusters in two VPCs', () => {
  beforeEach(async () => void (world = await leakyAccount()));

  test('gives each a verdict, the most expensive cluster first, and writes nothing', async () => {
    const { findings, totals, unread } = await report();
    expect(
      findings.map(({ cluster, verdict, kind, name }) => `${cluster} ${verdict} ${kind} ${name}`),
    ).toEqual([
      'prod orphaned Service shop/cart',
      'prod probably-orphaned Service shop/cache',
      'prod orphaned Ingress shop/old-ui',
      'prod in-use Ingress shop/ui',
      'prod in-use Service shop/web',
      'prod in-use null null',
      'staging probably-orphaned Service mesh/gateway',
      'staging probably-orphaned IngressGroup public',
      'staging probably-orphaned Service shop/web',
      'blue probably-orphaned Service edge/nginx',
    ]);
    expect(totals).toMatchObject({
      orphaned: { loadBalancers: 2, monthlyCost: 56.58 },
      probablyOrphaned: { loadBalancers: 5, monthlyCost: 140.54 },
    });
    expect([unread, world.cloud.writes, world.cloud.gaps]).toEqual([[], [], []]);
    expect(world.cluster.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
    expect(
      findings.filter(({ verdict, action }) => verdict === 'probably-orphaned' && action !== 'keep'),
    ).toEqual([]);
  });

  test("each finding's command removes it, and nothing of a live cluster's but it", async () => {
    const ofProd = async () =>
      (await report()).findings.filter(({ cluster }) => cluster === 'prod').map(({ name }) => name);
    for (const { command, cluster, name, resources } of leaksIn((await report()).findings)) {
      const before = await ofProd();
      await runPrinted(world, command!);
      const left = (await report()).findings.flatMap((each) => each.resources.map(({ id }) => id));
      expect(left).not.toContain(resources[0]!.id);
      expect(await ofProd()).toEqual(before.filter((each) => cluster !== 'prod' || each !== name));
    }
    expect((await report()).findings.map(({ verdict, command }) => [verdict, command])).toEqual(
      Array(3).fill(['in-use', null]),
    );
    expect(balancers(world)).toBe(3);
  });

  test("so do the clusters' commands", async () => {
    for (const command of (await scanOf(world)).clusters.flatMap(({ commands }) => commands)) {
      await runPrinted(world, command.join(' '));
    }
    expect(leaksIn((await report()).findings)).toEqual([]);
    expect(balancers(world)).toBe(3);
  });

  test('pages of one item give the same report', async () => {
    const whole = await report();
    world.cloud.pageSize = world.cluster.pageSize = 1;
    expect(await report()).toEqual(whole);
  });
});

describe('a name that EKS does not know', () => {
  const blue = (options = {}) =>
    peers.controllerNlb(world, 'web', { cluster: 'blue', targets: [], ...options });
  const instance =
    (tags: Record<string, string>, more = {}) =>
    () =>
      world.cloud.addInstance({ tags, ...more });
  const tags = { 'kubernetes.io/cluster/blue': 'owned' };
  const elsewhere = () => world.cloud.addVpc('other');

  test.each<[string, () => unknown, RegExp]>([
    ['an instance', instance(tags), /instance i-\w+ is running/],
    [
      'a stopped instance of kOps',
      instance({ KubernetesCluster: 'blue' }, { state: 'stopped' }),
      /is stopped/,
    ],
    ["one of EKS's", instance({ 'aws:eks:cluster-name': 'blue' }), /instance/],
    [
      "one of Cluster API's",
      instance({ 'sigs.k8s.io/cluster-api-provider-aws/cluster/blue': 'owned' }),
      /instance/,
    ],
    [
      "a hidden one of Auto Mode's",
      instance({ 'eks:eks-cluster-name': 'blue' }, { managed: true }),
      /instance/,
    ],
    [
      "a control plane's interface",
      () => world.cloud.addInterface({ description: 'Amazon EKS blue' }),
      /eni-/,
    ],
    [
      'an empty Auto Scaling group',
      () =>
        world.cloud.scalingGroups.push({ name: 'nodes', tags, subnetIds: world.cloud.layout.privateSubnets }),
      /group nodes/,
    ],
    ["an API server's load balancer", () => peers.addNlb(world, 'api-blue', tags), /api-blue/],
    ['a healthy target', () => blue({ targets: [world.cloud.addInstance().address] }), /is healthy/],
    [
      'a VPC that another account shares',
      () =>
        world.cloud.intercept(async ({ action }, proceed) =>
          action === 'DescribeVpcs'
            ? { Vpcs: [{ VpcId: world.cloud.layout.vpcId, OwnerId: '999999999999' }] }
            : proceed(),
        ),
      /shared by the account 9/,
    ],
  ])('is unknown, with no command, given %s', async (_, arrange, evidence) => {
    blue();
    arrange();
    const { findings } = await report();
    expect(findings.find(({ name }) => name === 'default/web')).toMatchObject({
      verdict: 'unknown',
      evidence: expect.stringMatching(evidence),
    });
    expect(findings.filter(({ command }) => command)).toEqual([]);
  });

  test.each<[string, () => unknown]>([
    ['a terminated instance', () => world.cloud.terminateInstance(instance(tags)().id)],
    ['an instance in another VPC', () => instance(tags, { subnetId: elsewhere().privateSubnets[0] })()],
    [
      'an Auto Scaling group in another VPC',
      () => world.cloud.scalingGroups.push({ name: 'nodes', tags, subnetIds: elsewhere().privateSubnets }),
    ],
    [
      'an EKS cluster of the name in another VPC',
      () => world.cloud.addEksCluster('blue', { vpcId: elsewhere().vpcId }),
    ],
    [
      'the interface of a cluster with a longer name',
      () => world.cloud.addInterface({ description: 'Amazon EKS blue-2' }),
    ],
    [
      "a live cluster's Service of the same name",
      () => (
        peers.addService(world, 'web'),
        peers.publish(world, 'web', peers.addNlb(world, 'x', { a: 'b' }))
      ),
    ],
  ])('is probably orphaned in spite of %s, and its command clears it', async (_, arrange) => {
    arrange();
    const before = contents(world);
    blue();
    const { findings } = await report();
    expect(findings.map(({ verdict }) => verdict)).toEqual(['probably-orphaned', 'probably-orphaned']);
    await runPrinted(world, findings[0]!.command!);
    expect(contents(world)).toEqual(before);
  });

  test.each<[string, (arn: string) => unknown]>([
    ['Service', (arn) => (peers.addService(world, 'web'), peers.publish(world, 'web', arn))],
    [
      'Ingress',
      (arn) => addIngress(world, 'default/web', { hostname: world.cloud.loadBalancers.get(arn)!.hostname }),
    ],
  ])(
    "may be the name that a live cluster's controller was given, if a %s there publishes the address",
    async (kind, publish) => {
      publish(blue().arn);
      peers.controllerNlb(world, 'other', { cluster: 'blue', targets: [] });
      expect(await finding()).toMatchObject({
        verdict: 'in-use',
        evidence: `${kind} default/web of the cluster prod publishes its DNS name`,
      });
      expect((await finding('default/other')).verdict).toBe('unknown');
    },
  );

  test('keeps what is protected, and the backend group that it needs', async () => {
    protect(world, blue().arn);
    expect((await report()).findings.map(({ verdict }) => verdict)).toEqual(['kept', 'in-use']);
  });

  test.each([
    'DescribeCluster',
    'DescribeInstances',
    'DescribeNetworkInterfaces',
    'DescribeAutoScalingGroups',
    'DescribeTargetHealth',
  ])('is unknown, and the region unread, if %s is denied', async (action) => {
    blue();
    world.cloud.fail(action, accessDenied('elb', action), { times: Infinity });
    const { findings, unread } = await report();
    expect(leaksIn(findings)).toEqual([]);
    expect(unread).toMatchObject([
      { account: '111122223333', region: 'us-east-1', reason: expect.stringContaining(action) },
    ]);
  });

  test("is not taken for an EKS cluster's by its last part", async () => {
    blue({ cluster: 'team/prod', groups: [] });
    expect(await finding()).toMatchObject({
      verdict: 'probably-orphaned',
      command: expect.stringMatching(/^aws elbv2 delete-load-balancer /),
    });
  });
});

describe('which contexts are asked', () => {
  let stranger: FakeCluster;
  beforeEach(() => void (stranger = new FakeCluster(world.clock, { seed: 1 })));

  test("on EKS only the one with the cluster's endpoint, whatever the names", async () => {
    peers.controllerNlb(world, 'web');
    peers.providerClassic(world, 'old', { cluster: 'blue' });
    const decoys = [contextOf(stranger, 'prod'), contextOf(stranger, 'blue')];
    expect(await finding('default/web', decoys)).toMatchObject({
      verdict: 'unknown',
      evidence: expect.stringMatching(/ACTIVE, but no context/),
    });
    const own = contextOf(world.cluster, 'x', world.cloud.eksClusters.get('prod')!.endpoint);
    expect(await finding('default/web', [...decoys, own])).toMatchObject({
      verdict: 'orphaned',
      command: expect.stringContaining('--context x '),
    });
    expect(stranger.requests).toEqual([]);
  });

  test('elsewhere one of the name, or one that the user names, which counts once its nodes prove it', async () => {
    world = newWorld();
    peers.controllerNlb(world, 'web');
    const verdictWith = async (...contexts: KubeContext[]) =>
      (await finding('default/web', contexts)).verdict;
    expect(
      await verdictWith(
        contextOf(world.cluster, 'x'),
        contextOf(world.cluster, 'prod', 'https://a.gr7.us-east-1.eks.amazonaws.com'),
      ),
    ).toBe('unknown');
    expect(world.cluster.requests).toEqual([]);
    expect(await verdictWith({ ...contextOf(world.cluster, 'x'), chosen: true })).toBe('orphaned');
    expect(await verdictWith({ ...contextOf(world.cluster, 'admin@prod'), cluster: 'prod' })).toBe(
      'orphaned',
    );
    expect(await verdictWith(contextOf(stranger, 'prod'))).toBe('unknown');
    expect(await verdictWith(contextOf(stranger, 'prod'), contextOf(world.cluster, 'prod'))).toBe('orphaned');
  });

  test.each([403, 'hang'] as const)(
    'one that fails with %s leaves its cluster unknown, within seconds',
    async (outage) => {
      peers.controllerNlb(world, 'web');
      world.cluster.outage(outage);
      const began = world.clock.now();
      expect(await finding()).toMatchObject({
        verdict: 'unknown',
        evidence: expect.stringContaining('the context prod failed'),
      });
      expect(world.clock.now() - began).toBeLessThan(MINUTE);
    },
  );

  test('one that may not list Ingresses still tells about Services', async () => {
    peers.providerClassic(world, 'web');
    controllerAlb(world, 'shop/ui');
    world.cluster.intercept(async ({ path }, proceed) =>
      path.includes('/ingresses') ? refusal(403) : proceed(),
    );
    expect((await finding()).verdict).toBe('orphaned');
    expect(await finding('shop/ui')).toMatchObject({
      verdict: 'unknown',
      evidence: expect.stringContaining('403'),
    });
  });
});

describe("berth's own", () => {
  test('are orphaned on the word of their cluster, under any class', async () => {
    world = await served(['web', 'live']);
    for (const { id, tags } of world.cloud.loadBalancers.all()) {
      world.cloud.loadBalancers.update(id, { tags: { ...tags, 'berth/class': 'edge/nlb' } });
    }
    world.cluster.changeType('live', 'ClusterIP');
    world.cluster.changeType('live', 'LoadBalancer', 'edge/nlb');
    world.cluster.forceDelete('web');
    expect((await finding('default/live')).evidence).toBe('Service default/live uses it');
    const { command } = await finding();
    expect(command).toMatch(/--load-balancer-class edge\/nlb --delete --grace 0s --only default\/web$/);
    await runPrinted(world, command!);
    expect(balancers(world)).toBe(1);
  });

  test.each([
    [true, 'orphaned'],
    [false, 'probably-orphaned'],
  ])('of a deleted cluster, on EKS: %s, are %s once its nodes are gone', async (eks, verdict) => {
    world = await served(['web'], { eks });
    world.cloud.eksClusters.delete('prod');
    world.cluster.outage('refused');
    for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
    peers.providerClassic(world, 'other');
    expect((await finding()).verdict).toBe('unknown');
    expect((await finding('default/other')).verdict).toBe(eks ? 'probably-orphaned' : 'unknown');
    terminateInstances(world);
    const { command, ...rest } = await finding();
    expect(rest.verdict).toBe(verdict);
    await runPrinted(world, command!);
    expect(balancers(world)).toBe(0);
  });

  test('of two dead clusters of one name each get a teardown, which together clear all', async () => {
    world = await served(['old']);
    world.cluster = new FakeCluster(world.clock, { seed: 1 });
    launchNode(world);
    world.cluster.apply({
      metadata: { name: 'new' },
      spec: { type: 'LoadBalancer', loadBalancerClass: 'berth/nlb', ports: [{ port: 80 }] },
    });
    await (await world.start()).stop();
    peers.providerClassic(world, 'web');
    terminateInstances(world);
    world.cluster.outage('refused');
    expect((await finding('default/old')).command?.match(/--cluster-uid/g)).toHaveLength(1);
    await runPrinted(world, (await finding()).command!);
    expect([balancers(world), leftovers(world.cloud)]).toEqual([0, []]);
  });
});

test('what a cluster that EKS is deleting has left gets a teardown', async () => {
  peers.providerClassic(world, 'web');
  world.cloud.addEksCluster('prod', { status: 'DELETING' });
  world.cluster.outage('refused');
  await runPrinted(world, (await finding()).command!);
  expect(balancers(world)).toBe(0);
});

test("what berth does not delete gets AWS's own commands: Auto Mode's, and a target group whose VPC is gone", async () => {
  const { arn, group, targetGroup } = peers.autoModeNlb(world, 'web');
  peers.admit(world, group, 'tcp', [80], 'elbv2.k8s.aws/targetGroupBinding=shared');
  const stray = peers.addTargetGroup(
    world,
    'k8s-default-old-0',
    peers.controllerTags('old', 'default/old:80'),
    { targets: [] },
  ).arn;
  world.cloud.targetGroups.update(stray, { vpcId: 'vpc-0000000000000dead' });
  expect((await finding()).command?.replaceAll(' --region us-east-1', '').split(' && ')).toEqual([
    `aws elbv2 delete-load-balancer --load-balancer-arn ${arn}`,
    `aws elbv2 wait load-balancers-deleted --load-balancer-arns ${arn}`,
    `aws elbv2 delete-target-group --target-group-arn ${targetGroup}`,
    expect.stringMatching(
      new RegExp(
        `^aws ec2 revoke-security-group-ingress --group-id sg-\\w+ --ip-permissions '\\[.*"${group}".*\\]'$`,
      ),
    ),
    `aws ec2 delete-security-group --group-id ${group}`,
  ]);
  expect(await finding('default/old')).toMatchObject({
    verdict: 'probably-orphaned',
    evidence: expect.stringContaining('VPC no longer exists'),
    command: `aws elbv2 delete-target-group --target-group-arn ${stray} --region us-east-1`,
  });
});
