// Safety rule 9: what serves somebody else is not deleted.
import { describe, expect, test } from '@jest/globals';
import { sweepText } from '../../cli/output/sweep.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import type { SweepReport } from '../../shared/commands/sweep/report.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { refusal } from '../../demo/world/kube/api-server.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { leftovers } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import {
  balancers,
  contents,
  entryFor,
  invoke,
  lastMetric,
  look,
  newWorld,
  remove,
  served,
  terminateInstances,
} from './fixture.ts';

const labels = { app: 'web' };

describe("another controller's orphan", () => {
  test("stays for another cluster's pod, which the report names, and goes once that is unhealthy", async () => {
    const world = newWorld();
    const { address } = world.cloud.addInstance();
    peers.controllerNlb(world, 'web', {
      targets: [launchPod(world, { name: 'own', labels }).address, address],
    });
    expect(entryFor(await remove(world), 'web')).toMatchObject({
      verdict: 'unknown',
      evidence: expect.stringContaining(`${address} is healthy`),
    });
    expect(world.cloud.writes).toEqual([]);

    world.cloud.health.set(address, 'initial');
    await remove(world);
    expect(world.cloud.writes).toEqual([]);
    world.cloud.health.set(address, 'unhealthy');
    await remove(world);
    expect(balancers(world)).toBe(0);
  });

  test.each<[string, (world: World) => string]>([
    ["on a node's interface", (world) => launchPod(world, { name: 'a', labels }).address],
    [
      'from a prefix of a node',
      ({ cloud }) => (
        cloud.interfaces.update(cloud.interfaces.all()[0]!.id, { prefixes: ['10.0.97.0/28'] }),
        '10.0.97.5'
      ),
    ],
    [
      'of a Fargate node',
      (world) => {
        const [address] = world.cloud.addInterface().addresses;
        world.cluster.addNode({ name: 'fargate', address });
        return address!;
      },
    ],
  ])('goes if its healthy target is an address %s, with no right to list pods', async (_, address) => {
    const world = newWorld();
    peers.controllerNlb(world, 'web', { targets: [address(world)] });
    world.cluster.intercept(async ({ path }, proceed) => (path.includes('/pods') ? refusal(403) : proceed()));
    await remove(world);
    expect(balancers(world)).toBe(0);
  });

  test('with a pod on an interface of its own goes only if berth can see that pod running', async () => {
    const world = newWorld();
    const { address } = launchPod(world, { name: 'a', labels, groupIds: [world.cloud.layout.nodeGroupId] });
    peers.controllerNlb(world, 'web', { targets: [address] });
    for (const [status, error] of [
      [403, null],
      [500, expect.stringContaining('500')],
    ] as const) {
      const stop = world.cluster.intercept(async ({ path }, proceed) =>
        path.includes('/pods') ? refusal(status) : proceed(),
      );
      expect((await remove(world)).error).toEqual(error);
      stop();
    }
    const pod = world.cluster.pod('a')!;
    world.cluster.put('pods', { ...pod, status: { ...pod.status, phase: 'Succeeded' } });
    await remove(world);
    expect(balancers(world)).toBe(1);

    world.cluster.put('pods', pod);
    await remove(world);
    expect(balancers(world)).toBe(0);
  });

  test('stays for a healthy target in a group that somebody else made', async () => {
    const world = newWorld();
    const { arn } = peers.controllerNlb(world, 'web');
    const group = peers.addTargetGroup(
      world,
      'terraform',
      { by: 'terraform' },
      { targets: [world.cloud.addInstance().address] },
    );
    world.cloud.elb.CreateListener({
      LoadBalancerArn: arn,
      Protocol: 'TCP',
      Port: 81,
      DefaultActions: [{ Type: 'forward', TargetGroupArn: group.arn }],
    });
    await remove(world);
    expect(world.cloud.writes).toEqual([]);
  });

  test('stays for a target that is registered between the reading and the deletion', async () => {
    const world = newWorld();
    const { targetGroup } = peers.controllerNlb(world, 'web', {
      targets: [launchPod(world, { name: 'a', labels }).address],
    });
    const stop = world.cloud.intercept(async (call, proceed) => {
      const reply = await proceed();
      if (call.action === 'DescribeTargetHealth') {
        stop();
        world.cloud.elb.RegisterTargets({
          TargetGroupArn: targetGroup,
          Targets: [{ Id: world.cloud.addInstance().address }],
        });
      }
      return reply;
    });
    await remove(world);
    expect(balancers(world)).toBe(1);
  });

  test('stays for a Service of another name that publishes its DNS name', async () => {
    const world = newWorld();
    const { hostname } = world.cloud.loadBalancers.get(peers.controllerNlb(world, 'old').arn)!;
    peers.addService(world, 'new');
    world.cluster.put('services', {
      ...world.cluster.service('new')!,
      status: { loadBalancer: { ingress: [{ hostname: hostname.toUpperCase() }] } },
    });
    expect(entryFor(await remove(world), 'old')).toMatchObject({
      verdict: 'in-use',
      evidence: expect.stringContaining('default/new'),
    });
  });

  test('stays after EKS has deleted the cluster, and goes a grace period after its target does', async () => {
    const world = newWorld({ eks: true, settings: { mode: 'sweeper', includeForeign: true } });
    const { address } = world.cloud.addInstance();
    peers.controllerNlb(world, 'web', { targets: [address] });
    const { arn } = world.cloud.eksClusters.get('prod')!;
    world.cloud.eksClusters.delete('prod');
    await invoke(world, {
      source: 'aws.eks',
      'detail-type': 'EKS Cluster Deletion Succeeded',
      resources: [arn],
    });
    await world.clock.advance(60 * MINUTE);
    await invoke(world);
    expect([balancers(world), lastMetric(world, METRIC.orphans)]).toEqual([1, 1]);

    world.cloud.health.set(address, 'unhealthy');
    await invoke(world);
    expect(balancers(world)).toBe(1);
    await world.clock.advance(10 * MINUTE);
    await invoke(world);
    expect(balancers(world)).toBe(0);
  });
});

describe("berth's own orphan", () => {
  async function orphanWithStranger(annotations = {}) {
    const world = await served(['web'], {}, annotations);
    world.cluster.forceDelete('web');
    await world.sweep();
    const { id } = world.cloud.addInstance();
    const TargetGroupArn = world.cloud.targetGroups.all()[0]!.id;
    world.cloud.elb.RegisterTargets({ TargetGroupArn, Targets: [{ Id: id }] });
    return { world, id, TargetGroupArn };
  }

  test('stays for a stranger, raises the alarm, and gets a new grace period when that has gone', async () => {
    const { world, id } = await orphanWithStranger();
    await world.clock.advance(20 * MINUTE);
    await world.sweep();
    expect([balancers(world), lastMetric(world, METRIC.orphans)]).toEqual([1, 1]);
    world.cloud.terminateInstance(id);
    await world.sweep();
    expect(balancers(world)).toBe(1);
    await world.clock.advance(10 * MINUTE);
    await world.sweep();
    expect(balancers(world)).toBe(0);
  });

  test('is not emptied to be retained either', async () => {
    const { world, TargetGroupArn } = await orphanWithStranger({ 'berth/deletion-policy': 'retain' });
    await remove(world);
    expect(world.cloud.targetsOf(TargetGroupArn)).toHaveLength(4);
  });

  test('stays while the nodes of its deleted cluster still serve', async () => {
    const world = await served(['web'], { eks: true, settings: { graceSeconds: 0 } });
    world.cloud.eksClusters.delete('prod');
    await world.sweep();
    expect(balancers(world)).toBe(1);
    terminateInstances(world);
    await world.sweep();
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test('keeps the finalizer of its terminating Service while a stranger holds it', async () => {
    const world = await served(['web']);
    world.cloud.elb.RegisterTargets({
      TargetGroupArn: world.cloud.targetGroups.all()[0]!.id,
      Targets: [{ Id: world.cloud.addInstance().id }],
    });
    world.cluster.delete('web');
    await remove(world);
    expect([balancers(world), world.cluster.services().length]).toEqual([1, 1]);
  });
});

describe("AWS Load Balancer Controller's backend group, with no grace period,", () => {
  const exists = (world: World) => contents(world).some((line) => line.includes('k8s-traffic'));

  test('stays for ten minutes if nothing shows that it was ever used', async () => {
    const world = newWorld();
    peers.addGroup(world, 'k8s-traffic-prod-0', 'Shared', {
      'elbv2.k8s.aws/cluster': 'prod',
      'elbv2.k8s.aws/resource': 'backend-sg',
    });
    await remove(world);
    await world.clock.advance(9 * MINUTE);
    await remove(world);
    expect(exists(world)).toBe(true);
    await world.clock.advance(MINUTE);
    await remove(world);
    expect(exists(world)).toBe(false);
  });

  test.each([
    [{ loadBalancerClass: 'service.k8s.aws/nlb' }, {}, true],
    [{ loadBalancerClass: undefined }, { type: 'external' }, true],
    [{ loadBalancerClass: undefined }, { type: 'nlb-ip' }, true],
    [{ loadBalancerClass: undefined }, { type: 'nlb' }, false],
    [{}, { type: 'external' }, false],
  ])('beside a Service with %j and %j, but no finalizer yet, stays: %s', async (spec, annotations, stays) => {
    const world = newWorld();
    peers.backendGroup(world);
    world.cluster.apply(serviceManifest('new', spec, annotations));
    await remove(world);
    expect(exists(world)).toBe(stays);
  });
});

describe('a sweep says that it could not tell', () => {
  const expectUnsure = (report: SweepReport, why: RegExp) => {
    expect(report.error).toMatch(why);
    expect(sweepText(report, {}, 0, {})).toContain('could not tell');
    expect(sweepText(report, {}, 0, {})).not.toContain('No orphans');
  };

  test('for a mistyped cluster name, and offers the right one', async () => {
    expectUnsure(
      await look(await served(['web']), { clusterName: 'prd' }),
      /could not tell.*tagged for: prod/,
    );
  });

  test("for another cluster's kubeconfig, even if its nodes have the same tag", async () => {
    const world = await served(['web']);
    world.cluster = new FakeCluster(world.clock, { seed: 1 });
    expectUnsure(await look(world), /no node/);
    world.cloud.instances.update(launchNode(world).instanceId, { tags: peers.OWNED });
    expectUnsure(await remove(world), /made for another cluster/);
  });

  test("but not for a clean VPC, nor for nodes without tags where berth's own tags prove the cluster", async () => {
    expect((await look(newWorld())).error).toBeNull();
    const world = await served(['web']);
    for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
    expect((await look(world)).error).toBeNull();
    peers.controllerNlb(world, 'api');
    expectUnsure(await look(world), /none of its nodes has the tag/);
  });
});
