// Which clusters a scan takes for alive, and which it asks.
import { beforeEach, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import type { KubeContext } from '../../shared/commands/scan/context.ts';
import { leaksIn } from '../../shared/commands/scan/report.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { FakeCluster, refusal } from '../../demo/world/cluster.ts';
import { addIngress, controllerAlb } from '../../demo/world/ingresses.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { contents, newWorld, protect } from '../sweep/fixture.ts';
import { contextOf } from '../../demo/world/scanning.ts';
import { findingFor, reportOf, runPrinted } from './fixture.ts';

let world: World;
beforeEach(() => void (world = newWorld({ eks: true })));

const report = (contexts?: KubeContext[]) => reportOf(world, contexts);
const finding = (name?: string, contexts?: KubeContext[]) => findingFor(world, name, contexts);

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
