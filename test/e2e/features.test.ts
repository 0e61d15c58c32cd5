import { ModifyLoadBalancerAttributesCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { describe, expect, test } from '@jest/globals';
import { berth, startBerth, target } from './harness/berth.ts';
import { pathOf } from './harness/cluster.ts';
import { startEndpointSliceController } from './harness/controllers.ts';
import { targetHealth } from './harness/faults.ts';
import { annotations, service } from './harness/manifests.ts';
import { addPod, GATE, podCondition, reportContainers } from './harness/pods.ts';
import {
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

describe('IP targets', () => {
  const manifest = service(
    'web',
    { 'nlb-target-type': 'ip' },
    { allocateLoadBalancerNodePorts: false, ports: [{ name: 'web', port: 80, targetPort: 'http' }] },
  );

  test(
    'follow the ready pods of several EndpointSlices, each at its own named port',
    inWorld(async (world) => {
      startEndpointSliceController(world, { maxEndpointsPerSlice: 1 });
      await startBerth(world);
      const old = await addPod(world, 'old', { app: 'web', port: 8080 });
      const fresh = await addPod(world, 'fresh', { app: 'web', port: 9090, node: world.nodes[1] });
      const slow = await addPod(world, 'slow', { app: 'web', containersReady: false });
      await addPod(world, 'other', { app: 'other' });
      await world.cluster.createService(manifest);
      await untilServes(world, 'web', { targets: [`${old.ip}:8080`, `${fresh.ip}:9090`] });

      await reportContainers(world, 'slow', true);
      // With no kubelet to finish the job, the pod stays terminating.
      await world.cluster.send('DELETE', pathOf('pods', 'old'));
      await untilServes(world, 'web', { targets: [`${slow.ip}:8080`, `${fresh.ip}:9090`] });
      expect(await targetGroupOf(world, 'web')).toMatchObject({
        TargetType: 'ip',
        HealthCheckProtocol: 'TCP',
      });

      await world.cluster.deleteService('web');
      await untilGone(world, 'web');
      await untilClean(world);
    }),
  );

  test(
    "take a gated pod once its containers are ready, and open its gate within 10 s of AWS's calling it healthy",
    inWorld(async (world) => {
      let state = 'initial';
      world.proxy.fault = targetHealth(() => state);
      startEndpointSliceController(world);
      await startBerth(world);
      await world.cluster.createService(manifest);
      const { ip } = await addPod(world, 'gated', { app: 'web', gated: true, containersReady: false });
      await untilServes(world, 'web', { targets: [] });

      await reportContainers(world, 'gated', true);
      await untilServes(world, 'web', { targets: [`${ip}:8080`] });
      const registered = world.proxy.calls.length;
      await until('two more looks at its health', () => {
        const looks = world.proxy.calls
          .slice(registered)
          .filter(({ action }) => action === 'DescribeTargetHealth');
        expect(looks.length).toBeGreaterThan(1);
      });
      expect((await podCondition(world, 'gated', GATE))?.status).not.toBe('True');

      state = 'healthy';
      const opened = async () =>
        expect(await podCondition(world, 'gated', GATE)).toMatchObject({ status: 'True' });
      await until('the gate to open', opened, { seconds: 10 });
      expect(await podCondition(world, 'gated', 'ContainersReady')).toMatchObject({ status: 'True' });
    }),
  );
});

test(
  'TLS is put on the named ports, and taken off again',
  inWorld(async (world) => {
    const certificate = await world.aws.certificate('example.com');
    const tls = { 'ssl-cert': certificate, 'ssl-ports': 'secure', 'alpn-policy': 'HTTP2Preferred' };
    const ports = [
      { name: 'plain', port: 80 },
      { name: 'secure', port: 443 },
    ];
    await startBerth(world);
    await world.cluster.createService(service('web', tls, { ports }));
    await untilServes(world, 'web');
    expect(await listenerOf(world, 'web', 80)).toMatchObject({ Protocol: 'TCP' });
    expect(await listenerOf(world, 'web', 443)).toMatchObject({
      Protocol: 'TLS',
      Certificates: [{ CertificateArn: certificate }],
      AlpnPolicy: ['HTTP2Preferred'],
    });

    const removed = annotations({ 'ssl-cert': null, 'ssl-ports': null, 'alpn-policy': null });
    await world.cluster.patchService('web', { metadata: { annotations: removed } });
    await until('TLS to be off', async () =>
      expect((await listenerOf(world, 'web', 443)).Protocol).toBe('TCP'),
    );
    await untilServes(world, 'web');
  }),
);

test(
  'TCP and UDP on one port share a listener, and differing node ports are refused',
  inWorld(async (world) => {
    const [tcp, udp] = ['TCP', 'UDP'].map((protocol) => ({
      name: protocol.toLowerCase(),
      port: 53,
      protocol,
    }));
    await startBerth(world);
    await world.cluster.createService(service('dns', {}, { ports: [tcp!, udp!] }));
    await untilServes(world, 'dns');
    expect(await listenerOf(world, 'dns', 53)).toMatchObject({ Protocol: 'TCP_UDP' });

    // The API server gives a port that is added later a node port of its own.
    await world.cluster.createService(service('late', {}, { ports: [tcp!] }));
    await world.cluster.patchService('late', { spec: { ports: [tcp, udp] } });
    await untilWarned(world, 'late', /nodePort/);
  }),
);

describe('a load balancer that outlives its Service', () => {
  async function expectTakeover(world: World, keep: () => Promise<unknown>) {
    await startBerth(world);
    await world.cluster.createService(service('web'));
    await untilReady(world, 'web');
    const { DNSName, LoadBalancerArn } = await loadBalancerOf(world, 'web');
    const group = await targetGroupOf(world, 'web');
    await keep();

    await world.cluster.deleteService('web');
    await untilGone(world, 'web');
    await berth(world, ['sweep', ...target(world), '--delete', '--grace', '0s']);
    expect(await world.aws.tags(LoadBalancerArn!)).toHaveProperty(['berth/retained']);
    expect(await world.aws.targets(group)).toEqual([]);

    const { metadata } = await world.cluster.createService(service('web'));
    await untilServes(world, 'web');
    await untilReady(world, 'web');
    expect((await loadBalancerOf(world, 'web')).DNSName).toBe(DNSName);
    const tags = await world.aws.tags(LoadBalancerArn!);
    expect(tags['berth/service-uid']).toBe(metadata!.uid);
    expect(tags).not.toHaveProperty(['berth/retained']);
  }

  test(
    'by its deletion policy loses its targets, survives a sweep and serves the successor',
    inWorld((world) =>
      expectTakeover(world, () =>
        world.cluster.patchService('web', {
          metadata: { annotations: { 'berth/deletion-policy': 'retain' } },
        }),
      ),
    ),
  );

  test(
    'by deletion protection that was switched on in AWS does the same',
    inWorld((world) =>
      expectTakeover(world, async () => {
        const { LoadBalancerArn } = await loadBalancerOf(world, 'web');
        const Attributes = [{ Key: 'deletion_protection.enabled', Value: 'true' }];
        await world.aws.elb.send(new ModifyLoadBalancerAttributesCommand({ LoadBalancerArn, Attributes }));
      }),
    ),
  );
});
