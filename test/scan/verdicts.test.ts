import { beforeEach, describe, expect, test } from '@jest/globals';
import type { KubeContext } from '../../shared/commands/scan/context.ts';
import { leaksIn } from '../../shared/commands/scan/report.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode } from '../../demo/world/fixtures.ts';
import { leakyAccount } from '../../demo/world/leaky-account.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { leftovers } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { balancers, newWorld, served, terminateInstances } from '../sweep/fixture.ts';
import { scanOf } from '../../demo/world/scanning.ts';
import { findingFor, reportOf, runPrinted } from './fixture.ts';

let world: World;
beforeEach(() => void (world = newWorld({ eks: true })));

const report = (contexts?: KubeContext[]) => reportOf(world, contexts);
const finding = (name?: string, contexts?: KubeContext[]) => findingFor(world, name, contexts);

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
    expect(command).toMatch(
      /--load-balancer-class edge\/nlb --delete --grace 0s --only nlb:\S+ --only target-group:\S+ --only security-group:\S+$/,
    );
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
