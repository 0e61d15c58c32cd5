import { setTimeout as sleep } from 'node:timers/promises';
import { DeleteListenerCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { describe, expect, test } from '@jest/globals';
import { berth, startBerth, target } from './harness/berth.ts';
import { loseFirstReplies, refuse, throttleEvery } from './harness/faults.ts';
import { annotations, service } from './harness/manifests.ts';
import { passThrough } from './harness/proxy.ts';
import {
  assertServes,
  listenerOf,
  loadBalancerOf,
  targetGroupOf,
  untilClean,
  untilGone,
  untilReady,
  untilServes,
  untilWarned,
} from './harness/traffic.ts';
import { until } from './harness/until.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest();

async function serve(world: World, manifest = service('web')) {
  const controller = await startBerth(world);
  await world.cluster.createService(manifest);
  await untilServes(world, 'web');
  await untilReady(world, 'web');
  return controller;
}

describe('a Service', () => {
  test(
    'gets a tagged internal load balancer, and loses everything when it is deleted',
    inWorld(async (world) => {
      await serve(world);
      const { metadata } = await world.cluster.service('web');
      const balancer = await loadBalancerOf(world, 'web');
      expect(metadata!.finalizers).toEqual(['berth/load-balancer']);
      expect(balancer).toMatchObject({ Type: 'network', Scheme: 'internal' });
      expect(balancer.AvailabilityZones!.map(({ SubnetId }) => SubnetId!).toSorted()).toEqual(
        world.network.privateSubnets.toSorted(),
      );
      expect(await world.aws.tags(balancer.LoadBalancerArn!)).toMatchObject({
        'berth/cluster': world.clusterName,
        'berth/cluster-uid': (await world.cluster.send('GET', '/api/v1/namespaces/kube-system')).metadata.uid,
        'berth/service': 'default/web',
        'berth/service-uid': metadata!.uid,
      });
      expect(await targetGroupOf(world, 'web')).toMatchObject({
        HealthCheckProtocol: 'HTTP',
        HealthCheckPort: '10256',
        HealthCheckPath: '/healthz',
      });
      await until('kubectl describe to show the Event', async () => {
        expect(await world.cluster.kubectl(['describe', 'service', 'web'])).toMatch(
          /Events:.*Normal.*internal/s,
        );
      });

      await world.cluster.deleteService('web');
      await untilGone(world, 'web');
      await untilClean(world);
    }),
  );

  test(
    'follows edits of its ports, traffic policy and source ranges under one hostname',
    inWorld(async (world) => {
      await serve(world, service('web', { scheme: 'internet-facing' }));
      const { DNSName } = await loadBalancerOf(world, 'web');

      const ports = [
        { name: 'tls', port: 443 },
        { name: 'dns', port: 53, protocol: 'UDP' },
      ];
      await world.cluster.patchService('web', { spec: { ports } });
      await untilServes(world, 'web');
      await until("port 80's target group to go", async () =>
        expect(await world.aws.targetGroups()).toHaveLength(2),
      );

      const { spec } = await world.cluster.patchService('web', { spec: { externalTrafficPolicy: 'Local' } });
      await until('the check to move to the health check node port', async () => {
        expect((await targetGroupOf(world, 'web', 443)).HealthCheckPort).toBe(
          String(spec!.healthCheckNodePort),
        );
      });

      await world.cluster.patchService('web', { spec: { loadBalancerSourceRanges: [' 198.51.100.9/24'] } });
      await until('other addresses to be refused', () =>
        expect(assertServes(world, 'web')).rejects.toThrow('the load balancer refuses'),
      );
      await untilServes(world, 'web', { client: '198.51.100.200' });
      expect(await loadBalancerOf(world, 'web')).toMatchObject({ DNSName, Scheme: 'internet-facing' });
    }),
  );

  test(
    'follows a node that joins or leaves within 2 s',
    inWorld(async (world) => {
      await serve(world);
      const changes = {
        RegisterTargets: () => world.addNode(),
        DeregisterTargets: () => world.removeNode(world.nodes[0]!),
      };
      for (const [action, change] of Object.entries(changes)) {
        await world.proxy.settle();
        const earlier = world.proxy.calls.length;
        await change();
        const changed = Date.now();
        const call = await until(
          action,
          () => world.proxy.calls.slice(earlier).find((c) => c.action === action) ?? null,
        );
        expect(call.at - changed).toBeLessThan(2000);
        await untilServes(world, 'web');
      }
    }),
  );

  test(
    "loses its load balancer and berth's marks, and no one else's, when its type changes",
    inWorld(async (world) => {
      const manifest = service('web');
      manifest.metadata!.finalizers = ['example.com/keep'];
      await serve(world, manifest);

      await world.cluster.patchService('web', { spec: { type: 'ClusterIP' } });
      await untilClean(world);
      await until('the finalizer and the condition to go', async () => {
        expect((await world.cluster.service('web')).metadata!.finalizers).toEqual(['example.com/keep']);
        expect(await world.cluster.readyCondition('web')).toBeUndefined();
      });
    }),
  );

  test(
    'of another class, or of none, is left alone',
    inWorld(async (world) => {
      const others = [
        await world.cluster.createService(
          service('theirs', {}, { loadBalancerClass: 'service.k8s.aws/nlb' }),
        ),
        await world.cluster.createService(service('classless', {}, { loadBalancerClass: undefined })),
      ];
      await serve(world);
      expect([await world.cluster.service('theirs'), await world.cluster.service('classless')]).toMatchObject(
        others.map(({ metadata }) => ({ metadata: { resourceVersion: metadata!.resourceVersion } })),
      );
      expect(await world.aws.loadBalancers()).toHaveLength(1);
    }),
  );

  test(
    'keeps serving after an invalid edit, with one Warning and no retries',
    inWorld(async (world) => {
      await serve(world);
      const interval = (value: string) => ({
        metadata: { annotations: annotations({ 'healthcheck-interval': value }) },
      });
      await world.cluster.patchService('web', interval('soon'));
      await untilWarned(world, 'web', /healthcheck-interval.*soon.*5 to 300/);

      await world.addNode();
      await untilServes(world, 'web');
      // The first retry would come within 2 s.
      await world.proxy.settle(3000, 15);
      expect(await world.cluster.warnings('web')).toHaveLength(1);
      expect(await world.cluster.readyCondition('web')).toMatchObject({ reason: 'Invalid' });

      await world.cluster.patchService('web', interval('15'));
      await untilReady(world, 'web');
      expect((await targetGroupOf(world, 'web')).HealthCheckIntervalSeconds).toBe(15);
    }),
  );

  test(
    'that AWS has rejected is tried again by berth retry, which reports the outcome',
    inWorld(async (world) => {
      world.proxy.fault = refuse('CreateLoadBalancer', 'ValidationError');
      await startBerth(world);
      await world.cluster.createService(service('web'));
      await untilWarned(world, 'web', /ValidationError/);
      const retry = (user: 'admin' | 'berth', ...args: string[]) =>
        berth(world, ['retry', ...args, ...target(world)], {
          env: { KUBECONFIG: world.cluster.api.kubeconfig(user) },
        });
      expect((await retry('berth', 'web')).stdout).toContain('Run this as a user who may do that');
      expect(await retry('admin', 'web')).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/Invalid.*ValidationError/s),
      });

      world.proxy.fault = passThrough;
      const { code, stdout } = await retry('admin', '--all', '-o', 'json');
      expect([code, JSON.parse(stdout).services]).toMatchObject([
        0,
        [{ service: 'default/web', before: 'Invalid', outcome: 'Serving' }],
      ]);
      await assertServes(world, 'web');
    }),
  );

  test(
    'is told what AWS refused, and leaves nothing half-built when it is deleted',
    inWorld(async (world) => {
      world.proxy.fault = refuse('CreateLoadBalancer', 'TooManyLoadBalancers');
      await startBerth(world);
      await world.cluster.createService(service('web'));
      await untilWarned(world, 'web', /TooManyLoadBalancers/);
      expect(await world.leftovers()).not.toEqual([]);

      await world.cluster.deleteService('web');
      await untilGone(world, 'web');
      await untilClean(world);
    }),
  );

  test(
    'comes and goes through throttling and lost replies',
    inWorld(async (world) => {
      const [throttle, lose] = [throttleEvery(5), loseFirstReplies()];
      world.proxy.fault = (call, forward) => lose(call, async () => (await throttle(call, forward))!);
      await serve(world);
      expect(await world.aws.loadBalancers()).toHaveLength(1);

      await world.cluster.deleteService('web');
      await untilGone(world, 'web');
      await untilClean(world);
    }),
  );
});

describe('the controller', () => {
  test(
    'writes nothing after a restart, and repairs what drifted while it was down',
    inWorld(async (world) => {
      const first = await serve(world);
      await world.proxy.settle();
      await first.stop();

      const restarted = Date.now();
      const { metadata } = await world.cluster.service('web');
      const second = await startBerth(world);
      await world.proxy.settle();
      await second.stop();
      expect(world.proxy.writes(restarted)).toEqual([]);
      expect((await world.cluster.service('web')).metadata).toEqual(metadata);

      const { ListenerArn } = await listenerOf(world, 'web');
      await world.aws.elb.send(new DeleteListenerCommand({ ListenerArn }));
      await startBerth(world);
      await untilServes(world, 'web');
    }),
  );

  test(
    'changes nothing while the API server is down, and carries on when it is back',
    inWorld(async (world) => {
      await serve(world);
      await world.proxy.settle();
      const halted = Date.now();
      await world.cluster.api.halt();
      await sleep(2000);
      expect(world.proxy.writes(halted)).toEqual([]);

      await world.cluster.api.resume();
      await world.cluster.patchService('web', { spec: { ports: [{ port: 81 }] } });
      await untilServes(world, 'web');
    }),
  );
});

describe('berth sweep', () => {
  const sweep = (world: World, ...flags: string[]) => ['sweep', ...target(world), ...flags];

  test(
    "reports a stranded load balancer, and removes it after the grace period, sparing a live one's",
    inWorld(async (world) => {
      const controller = await serve(world);
      await world.proxy.settle();
      const live = await world.leftovers();
      await world.cluster.createService(service('shop/stranded'));
      await untilReady(world, 'shop/stranded');
      await controller.stop();
      const { LoadBalancerArn } = await loadBalancerOf(world, 'shop/stranded');
      await world.cluster.forceDeleteService('shop/stranded');

      const stranded = Date.now();
      expect((await berth(world, sweep(world))).stdout).toContain('shop/stranded');
      expect(world.proxy.writes(stranded)).toEqual([]);

      expect(await berth(world, sweep(world, '--delete'))).toMatchObject({ code: 0 });
      expect(await world.aws.tags(LoadBalancerArn!)).toHaveProperty(['berth/orphaned-at']);

      expect(await berth(world, sweep(world, '--delete', '--grace', '0s'))).toMatchObject({ code: 0 });
      expect(await world.leftovers()).toEqual(live);
      await assertServes(world, 'web');
    }),
  );

  test(
    'fails, and deletes nothing, when the cluster refuses it or is down',
    inWorld(async (world) => {
      await (await serve(world)).stop();
      await world.cluster.forceDeleteService('web');
      const stranded = Date.now();
      const command = sweep(world, '--delete', '--grace', '0s');

      const refused = await berth(world, command, {
        env: { KUBECONFIG: world.cluster.api.kubeconfig('nobody') },
      });
      expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('berth rbac') });
      await world.cluster.api.halt();
      expect(await berth(world, command)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('127.0.0.1'),
      });
      expect(world.proxy.writes(stranded)).toEqual([]);
    }),
  );
});
