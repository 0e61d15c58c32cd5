import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/clock.ts';
import { FakeCluster } from '../fake/cluster.ts';
import { serviceManifest } from '../fake/fixtures.ts';
import { leftovers, trace } from '../fake/trace.ts';
import { PUBLIC, Scene } from './scene.ts';

describe('creating', () => {
  test('a Service gets an internal NLB by default, and the Event says so', async () => {
    const scene = await Scene.open();
    await scene.create('web');

    scene.expectServing();
    expect(scene.nlb().scheme).toBe('internal');
    expect(scene.nlb().mappings.map(({ subnetId }) => subnetId)).toEqual(scene.cloud.layout.privateSubnets);
    expect(scene.cluster.events('web').find(({ reason }) => reason === 'Created')?.message).toMatch(
      /internal by default/,
    );
    expect(scene.warnings('web')).toEqual([]);
  });

  test('names and tags keep the form that releases have stored', async () => {
    const scene = new Scene({ eks: true });
    scene.cluster.store.delete('namespaces', 'kube-system');
    scene.cluster.put('namespaces', {
      metadata: { name: 'kube-system', uid: '11111111-2222-3333-4444-555555555555' },
    });
    await scene.start();
    await scene.create(
      'web',
      { ports: [{ port: 80, nodePort: 30080 }] },
      { 'additional-resource-tags': 'team=edge', 'cross-zone-load-balancing-enabled': 'true' },
    );

    const groups = scene.cloud.securityGroups.all().map(({ name }) => name);
    expect(groups).toEqual(
      expect.arrayContaining(['berth-backend-prod-08c864de99', 'berth-default-web-6cd58ed5b6']),
    );
    expect(scene.nlb()).toMatchObject({
      name: 'berth-web-6cd58ed5b6-c886af',
      tags: { 'berth/attributes': 'Ml_3H', 'berth/class': 'berth/nlb' },
    });
    expect(scene.group().name).toBe('berth-web-6cd58ed5b6-99db23');
    expect(scene.group().tags).toEqual({
      'berth/cluster': 'prod',
      'berth/cluster-arn': 'arn:aws:eks:us-east-1:111122223333:cluster/prod',
      'berth/cluster-uid': '11111111-2222-3333-4444-555555555555',
      'berth/deletion-policy': 'delete',
      'berth/health-default': 'node:8e65b1b8',
      'berth/port': '80',
      'berth/service': 'default/web',
      'berth/service-uid': scene.cluster.service('web')!.metadata.uid,
      'berth/tags': 'yosi0',
      team: 'edge',
    });
    expect(scene.cloud.securityGroups.get(scene.cloud.layout.nodeGroupId)!.ingress).toContainEqual(
      expect.objectContaining({ description: 'berth: traffic and health checks from load balancers' }),
    );
    expect(scene.cluster.service('web')!.metadata.finalizers).toEqual(['berth/load-balancer']);
  });

  test('the finalizer is there before the first write for the Service', async () => {
    const scene = await Scene.open();
    const finalizers: unknown[] = [];
    scene.cloud.intercept((call, proceed) => {
      if (call.write) finalizers.push(scene.cluster.service('web')!.metadata.finalizers);
      return proceed();
    });
    await scene.create('web');
    expect(new Set(finalizers.map(String))).toEqual(new Set(['berth/load-balancer']));
  });

  test('the condition says what is awaited, and the hostname comes once the NLB is active', async () => {
    const scene = await Scene.open();
    scene.cloud.timing.provisioningMs = 3 * MINUTE;
    scene.cluster.apply(serviceManifest('web'));
    await scene.clock.advance(MINUTE);
    scene.expectCondition('Provisioning', /is provisioning/);
    expect(scene.cluster.hostname('web')).toBeUndefined();

    const waiting = await scene.callsDuring(() => scene.clock.advance(MINUTE));
    expect(waiting.length).toBeLessThanOrEqual(3);
    await scene.settle();
    scene.expectServing();
  });

  test("another controller's Service is left alone, and berth never writes a spec", async () => {
    const scene = await Scene.open();
    await scene.create('other', { loadBalancerClass: 'service.k8s.aws/nlb' });
    await scene.create('classless', { loadBalancerClass: undefined });
    expect(scene.cloud.writes).toEqual([]);
    expect(scene.cluster.requests.filter(({ method }) => method !== 'GET')).toEqual([]);

    const { spec } = scene.cluster.apply(serviceManifest('web'));
    await scene.settle();
    expect(scene.cluster.service('web')!.spec).toEqual(spec);
  });

  test('the same Service in two clusters of one name gets resources of its own', async () => {
    const scene = await Scene.open();
    await scene.create('web', { ports: [{ port: 80, nodePort: 30080 }] });
    const first = scene.nlb();
    await scene.stop();
    scene.cluster = new FakeCluster(scene.clock, { seed: 7 });
    await scene.start();
    await scene.create('web', { ports: [{ port: 80, nodePort: 30080 }] });
    await scene.clock.advance(40 * MINUTE);

    expect(scene.cloud.loadBalancers.get(first.id)).toEqual(first);
    expect(new Set(scene.cloud.targetGroups.all().map(({ name }) => name)).size).toBe(2);
    expect(scene.cluster.hostname('web')).not.toBe(first.hostname);
  });
});

describe('editing', () => {
  test('ports change in place', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, PUBLIC);
    const { id } = scene.nlb();
    await scene.editSpec('web', {
      ports: [
        { name: 'a', port: 443 },
        { name: 'b', port: 53, protocol: 'UDP' },
      ],
    });

    scene.expectServing();
    expect(scene.nlb().id).toBe(id);
    expect(scene.cloud.listeners.all().map(({ protocol, port }) => `${protocol} ${port}`)).toEqual([
      'TCP 443',
      'UDP 53',
    ]);
    expect(scene.cloud.targetGroups.size).toBe(2);
    expect(scene.ownGroup().ingress.map(({ protocol, from }) => `${protocol} ${from}`)).toEqual([
      'tcp 443',
      'udp 53',
    ]);
    expect(scene.cluster.events('web').find(({ reason }) => reason === 'Updated')?.message).toMatch(
      /create listener TCP:443/,
    );
  });

  test("each Service's source ranges hold for it alone, as typed", async () => {
    const scene = await Scene.open();
    await scene.create('open', {}, PUBLIC);
    await scene.create('web', {}, PUBLIC);
    await scene.editSpec('web', {
      loadBalancerSourceRanges: [' 198.51.100.9/24', '198.051.100.0/24', '2001:db8::/32'],
    });

    expect(scene.ownGroup().ingress.map(({ peer }) => peer)).toEqual(['198.51.100.0/24']);
    expect(trace(scene, 'web', { from: '203.0.113.7' })).toMatchObject({ hop: 'load balancer firewall' });
    expect(trace(scene, 'open', { from: '203.0.113.7' }).ok).toBe(true);
    expect(scene.warnings('web')).toEqual([expect.stringMatching(/IPv6 source ranges have no effect/)]);
  });

  test('a change of scheme or name is refused, and the DNS name stays', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const hostname = scene.cluster.hostname('web');
    for (const edit of [PUBLIC, { scheme: undefined, name: 'shop' }]) {
      await scene.annotate('web', edit);
      scene.expectCondition('Invalid', /create a second Service/);
    }
    expect(scene.cloud.loadBalancers.size).toBe(1);
    expect(scene.cluster.hostname('web')).toBe(hostname);
    expect(trace(scene, 'web').ok).toBe(true);
  });

  test('a pass that changes nothing writes nothing and is silent at info level', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    await scene.annotate('web', { 'healthcheck-interval': '20' });
    expect(scene.logs.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/interval 10 → 20/),
    );

    const [logs, requests] = [scene.logs.length, scene.cluster.requests.length];
    const calls = await scene.callsDuring(async () => {
      scene.stack!.deliver({
        'detail-type': 'Service Changed',
        detail: { cluster: 'prod', namespace: 'default', name: 'web' },
      });
      await scene.clock.advance(20 * MINUTE);
    });
    expect(calls.length).toBeGreaterThan(0);
    expect(calls.filter(({ write }) => write)).toEqual([]);
    expect(scene.cluster.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
    expect(scene.logs.slice(logs).filter(({ level }) => level !== 'debug')).toEqual([]);
  });
});

describe('deleting', () => {
  test('everything goes, and the node group is as it was', async () => {
    const scene = await Scene.open();
    const before = scene.cloud.securityGroups.get(scene.cloud.layout.nodeGroupId);
    await scene.create('web', { loadBalancerSourceRanges: ['10.0.0.0/8'] });
    await scene.remove('web');

    expect(scene.cluster.service('web')).toBeUndefined();
    expect(leftovers(scene.cloud)).toEqual([]);
    expect(scene.cloud.securityGroups.get(scene.cloud.layout.nodeGroupId)).toEqual(before);
    expect(scene.logs).toContainEqual(
      expect.objectContaining({ level: 'info', evidence: expect.stringMatching(/is being deleted/) }),
    );
  });

  test('a change of type cleans up whatever the annotations say, and leaves other finalizers', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    scene.cluster.edit('web', ({ metadata }) => {
      metadata.finalizers!.push('example.com/other');
      metadata.annotations = { 'service.beta.kubernetes.io/aws-load-balancer-scheme': 'nonsense' };
    });
    scene.cluster.changeType('web', 'ClusterIP');
    await scene.settle();

    expect(leftovers(scene.cloud)).toEqual([]);
    expect(scene.cluster.service('web')!.metadata.finalizers).toEqual(['example.com/other']);
    expect(scene.cluster.condition('web')).toBeUndefined();
  });

  test('a Service that was never valid loses its condition, even if its change of type was missed', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, { scheme: 'nonsense' });
    await scene.stop();
    scene.cluster.changeType('web', 'ClusterIP');
    await scene.start();
    expect(scene.cluster.condition('web')).toBeUndefined();
  });

  test('the other Services keep their NLBs and the shared rules', async () => {
    const scene = await Scene.open();
    for (const name of ['web', 'web-2', 'shop/web']) await scene.create(name);
    await scene.remove('web');
    scene.expectServing('web-2');
    scene.expectServing('shop/web');
  });

  test('the finalizer stays until the interfaces have let go of the group', async () => {
    const scene = await Scene.open();
    scene.cloud.timing.interfacesLingerMs = 3 * MINUTE;
    await scene.create('web');
    scene.cluster.delete('web');
    await scene.clock.advance(MINUTE);
    scene.expectCondition('Waiting', /release the network interfaces/);

    await scene.settle();
    expect(scene.cluster.service('web')).toBeUndefined();
    expect(leftovers(scene.cloud)).toEqual([]);
  });

  test('an endpoint service holds up the deletion, is named, and traffic goes on meanwhile', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    scene.cloud.endpointServices.add(scene.nlb().id);
    await scene.remove('web');
    scene.expectCondition('Blocked', /For over ten minutes.*ResourceInUse/);
    expect(trace(scene, 'web').ok).toBe(true);

    scene.cloud.endpointServices.clear();
    await scene.sweep();
    expect(leftovers(scene.cloud)).toEqual([]);
  });

  test("somebody's rule that cites the NLB's group is named and left", async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const GroupId = scene.cloud.layout.nodeGroupId;
    const IpPermissions = [
      { IpProtocol: 'tcp', FromPort: 22, ToPort: 22, UserIdGroupPairs: [{ GroupId: scene.ownGroup().id }] },
    ];
    scene.cloud.ec2.AuthorizeSecurityGroupIngress({ GroupId, IpPermissions });
    await scene.remove('web');
    scene.expectCondition('Blocked', new RegExp(`tcp 22 in ${GroupId}`));

    scene.cloud.ec2.RevokeSecurityGroupIngress({ GroupId, IpPermissions });
    await scene.sweep();
    expect(leftovers(scene.cloud)).toEqual([]);
  });

  test('a berth with another class setting stops and warns instead of deleting', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    await scene.stop();
    scene.runtime.settings.loadBalancerClass = 'berth/other';
    await scene.start();
    await scene.clock.advance(40 * MINUTE);

    scene.expectServing();
    expect(scene.warnings('web')).toEqual([expect.stringMatching(/class setting that differs/)]);
  });
});
