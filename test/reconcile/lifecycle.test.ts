import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { leftovers, trace } from '../../demo/world/trace.ts';
import { PUBLIC, Fixture } from './fixture.ts';

describe('creating', () => {
  test('a Service gets an internal NLB by default, and the Event says so', async () => {
    const world = await Fixture.open();
    await world.create('web');

    world.expectServing();
    expect(world.nlb().scheme).toBe('internal');
    expect(world.nlb().mappings.map(({ subnetId }) => subnetId)).toEqual(world.cloud.layout.privateSubnets);
    expect(world.cluster.events('web').find(({ reason }) => reason === 'Created')?.message).toMatch(
      /internal by default/,
    );
    expect(world.warnings('web')).toEqual([]);
  });

  test('names and tags keep the form that releases have stored', async () => {
    const world = new Fixture({ eks: true });
    world.cluster.store.delete('namespaces', 'kube-system');
    world.cluster.put('namespaces', {
      metadata: { name: 'kube-system', uid: '11111111-2222-3333-4444-555555555555' },
    });
    await world.start();
    await world.create(
      'web',
      { ports: [{ port: 80, nodePort: 30080 }] },
      { 'additional-resource-tags': 'team=edge', 'cross-zone-load-balancing-enabled': 'true' },
    );

    const groups = world.cloud.securityGroups.all().map(({ name }) => name);
    expect(groups).toEqual(
      expect.arrayContaining(['berth-backend-prod-08c864de99', 'berth-default-web-6cd58ed5b6']),
    );
    expect(world.nlb()).toMatchObject({
      name: 'berth-web-6cd58ed5b6-c886af',
      tags: { 'berth/attributes': 'Ml_3H', 'berth/class': 'berth/nlb' },
    });
    expect(world.group().name).toBe('berth-web-6cd58ed5b6-99db23');
    expect(world.group().tags).toEqual({
      'berth/cluster': 'prod',
      'berth/cluster-arn': 'arn:aws:eks:us-east-1:111122223333:cluster/prod',
      'berth/cluster-uid': '11111111-2222-3333-4444-555555555555',
      'berth/deletion-policy': 'delete',
      'berth/health-default': 'node:8e65b1b8',
      'berth/port': '80',
      'berth/service': 'default/web',
      'berth/service-uid': world.cluster.service('web')!.metadata.uid,
      'berth/tags': 'yosi0',
      team: 'edge',
    });
    expect(world.cloud.securityGroups.get(world.cloud.layout.nodeGroupId)!.ingress).toContainEqual(
      expect.objectContaining({ description: 'berth: traffic and health checks from load balancers' }),
    );
    expect(world.cluster.service('web')!.metadata.finalizers).toEqual(['berth/load-balancer']);
  });

  test('the finalizer is there before the first write for the Service', async () => {
    const world = await Fixture.open();
    const finalizers: unknown[] = [];
    world.cloud.intercept((call, proceed) => {
      if (call.write) finalizers.push(world.cluster.service('web')!.metadata.finalizers);
      return proceed();
    });
    await world.create('web');
    expect(new Set(finalizers.map(String))).toEqual(new Set(['berth/load-balancer']));
  });

  test('the condition says what is awaited, and the hostname comes once the NLB is active', async () => {
    const world = await Fixture.open();
    world.cloud.timing.provisioningMs = 3 * MINUTE;
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(MINUTE);
    world.expectCondition('Provisioning', /is provisioning/);
    expect(world.cluster.hostname('web')).toBeUndefined();

    const waiting = await world.callsDuring(() => world.clock.advance(MINUTE));
    expect(waiting.length).toBeLessThanOrEqual(3);
    await world.settle();
    world.expectServing();
  });

  test("another controller's Service is left alone, and berth never writes a spec", async () => {
    const world = await Fixture.open();
    await world.create('other', { loadBalancerClass: 'service.k8s.aws/nlb' });
    await world.create('classless', { loadBalancerClass: undefined });
    expect(world.cloud.writes).toEqual([]);
    expect(world.cluster.requests.filter(({ method }) => method !== 'GET')).toEqual([]);

    const { spec } = world.cluster.apply(serviceManifest('web'));
    await world.settle();
    expect(world.cluster.service('web')!.spec).toEqual(spec);
  });

  test('the same Service in two clusters of one name gets resources of its own', async () => {
    const world = await Fixture.open();
    await world.create('web', { ports: [{ port: 80, nodePort: 30080 }] });
    const first = world.nlb();
    await world.stop();
    world.cluster = new FakeCluster(world.clock, { seed: 7 });
    await world.start();
    await world.create('web', { ports: [{ port: 80, nodePort: 30080 }] });
    await world.clock.advance(40 * MINUTE);

    expect(world.cloud.loadBalancers.get(first.id)).toEqual(first);
    expect(new Set(world.cloud.targetGroups.all().map(({ name }) => name)).size).toBe(2);
    expect(world.cluster.hostname('web')).not.toBe(first.hostname);
  });
});

describe('editing', () => {
  test('ports change in place', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, PUBLIC);
    const { id } = world.nlb();
    await world.editSpec('web', {
      ports: [
        { name: 'a', port: 443 },
        { name: 'b', port: 53, protocol: 'UDP' },
      ],
    });

    world.expectServing();
    expect(world.nlb().id).toBe(id);
    expect(world.cloud.listeners.all().map(({ protocol, port }) => `${protocol} ${port}`)).toEqual([
      'TCP 443',
      'UDP 53',
    ]);
    expect(world.cloud.targetGroups.size).toBe(2);
    expect(world.ownGroup().ingress.map(({ protocol, from }) => `${protocol} ${from}`)).toEqual([
      'tcp 443',
      'udp 53',
    ]);
    expect(world.cluster.events('web').find(({ reason }) => reason === 'Updated')?.message).toMatch(
      /create listener TCP:443/,
    );
  });

  test("each Service's source ranges hold for it alone, as typed", async () => {
    const world = await Fixture.open();
    await world.create('open', {}, PUBLIC);
    await world.create('web', {}, PUBLIC);
    await world.editSpec('web', {
      loadBalancerSourceRanges: [' 198.51.100.9/24', '198.051.100.0/24', '2001:db8::/32'],
    });

    expect(world.ownGroup().ingress.map(({ peer }) => peer)).toEqual(['198.51.100.0/24']);
    expect(trace(world, 'web', { from: '203.0.113.7' })).toMatchObject({ hop: 'load balancer firewall' });
    expect(trace(world, 'open', { from: '203.0.113.7' }).ok).toBe(true);
    expect(world.warnings('web')).toEqual([expect.stringMatching(/IPv6 source ranges have no effect/)]);
  });

  test('a change of scheme or name is refused, and the DNS name stays', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const hostname = world.cluster.hostname('web');
    for (const edit of [PUBLIC, { scheme: undefined, name: 'shop' }]) {
      await world.annotate('web', edit);
      world.expectCondition('Invalid', /create a second Service/);
    }
    expect(world.cloud.loadBalancers.size).toBe(1);
    expect(world.cluster.hostname('web')).toBe(hostname);
    expect(trace(world, 'web').ok).toBe(true);
  });

  test('a reconcile that changes nothing writes nothing and is silent at info level', async () => {
    const world = await Fixture.open();
    await world.create('web');
    await world.annotate('web', { 'healthcheck-interval': '20' });
    expect(world.logs.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/interval 10 → 20/),
    );

    const [logs, requests] = [world.logs.length, world.cluster.requests.length];
    const calls = await world.callsDuring(async () => {
      world.stack!.deliver({
        'detail-type': 'Service Changed',
        detail: { cluster: 'prod', namespace: 'default', name: 'web' },
      });
      await world.clock.advance(20 * MINUTE);
    });
    expect(calls.length).toBeGreaterThan(0);
    expect(calls.filter(({ write }) => write)).toEqual([]);
    expect(world.cluster.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
    expect(world.logs.slice(logs).filter(({ level }) => level !== 'debug')).toEqual([]);
  });
});

describe('deleting', () => {
  test('everything goes, and the node group is as it was', async () => {
    const world = await Fixture.open();
    const before = world.cloud.securityGroups.get(world.cloud.layout.nodeGroupId);
    await world.create('web', { loadBalancerSourceRanges: ['10.0.0.0/8'] });
    await world.remove('web');

    expect(world.cluster.service('web')).toBeUndefined();
    expect(leftovers(world.cloud)).toEqual([]);
    expect(world.cloud.securityGroups.get(world.cloud.layout.nodeGroupId)).toEqual(before);
    expect(world.logs).toContainEqual(
      expect.objectContaining({ level: 'info', evidence: expect.stringMatching(/is being deleted/) }),
    );
  });

  test('a change of type cleans up whatever the annotations say, and leaves other finalizers', async () => {
    const world = await Fixture.open();
    await world.create('web');
    world.cluster.edit('web', ({ metadata }) => {
      metadata.finalizers!.push('example.com/other');
      metadata.annotations = { 'service.beta.kubernetes.io/aws-load-balancer-scheme': 'nonsense' };
    });
    world.cluster.changeType('web', 'ClusterIP');
    await world.settle();

    expect(leftovers(world.cloud)).toEqual([]);
    expect(world.cluster.service('web')!.metadata.finalizers).toEqual(['example.com/other']);
    expect(world.cluster.condition('web')).toBeUndefined();
  });

  test('a Service that was never valid loses its condition, even if its change of type was missed', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, { scheme: 'nonsense' });
    await world.stop();
    world.cluster.changeType('web', 'ClusterIP');
    await world.start();
    expect(world.cluster.condition('web')).toBeUndefined();
  });

  test('the other Services keep their NLBs and the shared rules', async () => {
    const world = await Fixture.open();
    for (const name of ['web', 'web-2', 'shop/web']) await world.create(name);
    await world.remove('web');
    world.expectServing('web-2');
    world.expectServing('shop/web');
  });

  test('the finalizer stays until the interfaces have released the security group', async () => {
    const world = await Fixture.open();
    world.cloud.timing.interfacesLingerMs = 3 * MINUTE;
    await world.create('web');
    world.cluster.delete('web');
    await world.clock.advance(MINUTE);
    world.expectCondition('Waiting', /release the network interfaces/);

    await world.settle();
    expect(world.cluster.service('web')).toBeUndefined();
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test('an endpoint service holds up the deletion, is named, and traffic goes on meanwhile', async () => {
    const world = await Fixture.open();
    await world.create('web');
    world.cloud.endpointServices.add(world.nlb().id);
    await world.remove('web');
    world.expectCondition('Blocked', /For over ten minutes.*ResourceInUse/);
    expect(trace(world, 'web').ok).toBe(true);

    world.cloud.endpointServices.clear();
    await world.sweep();
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test("somebody's rule that cites the NLB's group is named and left", async () => {
    const world = await Fixture.open();
    await world.create('web');
    const GroupId = world.cloud.layout.nodeGroupId;
    const IpPermissions = [
      { IpProtocol: 'tcp', FromPort: 22, ToPort: 22, UserIdGroupPairs: [{ GroupId: world.ownGroup().id }] },
    ];
    world.cloud.ec2.AuthorizeSecurityGroupIngress({ GroupId, IpPermissions });
    await world.remove('web');
    world.expectCondition('Blocked', new RegExp(`tcp 22 from sg-\\w+ in ${GroupId}`));

    world.cloud.ec2.RevokeSecurityGroupIngress({ GroupId, IpPermissions });
    await world.sweep();
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test('a berth with another class setting deletes nothing', async () => {
    const world = await Fixture.open();
    await world.create('web');
    await world.stop();
    world.runtime.settings.loadBalancerClass = 'berth/other';
    await world.start();
    await world.clock.advance(40 * MINUTE);

    world.expectServing();
  });
});

test("a second security group with the Service's tags goes, whichever AWS lists first", async () => {
  const world = await Fixture.open();
  await world.create('web');
  const { cloud } = world;
  const used = world.ownGroup();
  cloud.securityGroups.delete(used.id);
  const spare = cloud.securityGroups.put({ ...used, id: 'sg-00000000000000001', name: 'spare' });
  cloud.securityGroups.put(used);
  await world.sweep();
  expect([cloud.securityGroups.get(spare.id), world.ownGroup().id]).toEqual([undefined, used.id]);
  world.expectServing();
});
