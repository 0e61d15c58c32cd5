import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { launchNode, launchPod, serviceManifest, terminateNode } from '../../demo/world/fixtures.ts';
import { addStranger, ownersGroup, setConsent } from '../../demo/world/owners.ts';
import { leftovers, trace } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS, TWO_PORTS } from '../reconcile/fixture.ts';
import { besideEdge, bound, CLUSTER_IP, labels, NODE_PORT } from './fixture.ts';

const GATE = 'berth/target-healthy';

test("a Service fills its owner's group, follows the nodes, and leaves nothing when it goes", async () => {
  const { world, edge, arn, targets, elbWrites } = await besideEdge();
  await world.create('web', {}, bound(`80=${arn}`));
  world.expectServing();
  expect([world.cluster.hostname('web'), world.warnings('web')]).toEqual([edge.hostname, []]);
  expect(world.cluster.condition('web').message).toContain('It fills the target group edge-web (NLB edge).');
  await world.expectSettled();

  terminateNode(world, world.cluster.nodes()[0]!.metadata.name);
  launchNode(world);
  await world.settle();
  expect(targets()).toEqual(world.runningInstances());

  await world.remove('web');
  expect([world.cluster.services(), targets(), leftovers(world.cloud), world.nodeRules()]).toEqual([
    [],
    [],
    [],
    [],
  ]);
  expect(elbWrites()).toEqual(['RegisterTargets', 'DeregisterTargets']);
});

test.each([
  ['a ClusterIP Service behind an NLB', CLUSTER_IP, 'network', 'TCP'],
  ['a headless Service', { ...CLUSTER_IP, clusterIP: 'None' }, 'network', 'TCP'],
  ['a NodePort Service behind an ALB', NODE_PORT, 'application', 'HTTP'],
])('%s has its pods registered, and their gates opened', async (_, spec, type, protocol) => {
  const { world, arn, targets } = await besideEdge({ targetType: 'ip', protocol }, { type });
  world.cloud.timing.targetInitialMs = 30 * SECOND;
  await world.create('web', spec, bound('HTTP = Edge-Web'));
  const { address } = launchPod(world, { name: 'a', labels, gates: [GATE] });
  const gate = () => world.cluster.pod('a')!.status.conditions.find((each: any) => each.type === GATE);
  await world.clock.advance(20 * SECOND);
  expect(gate()).toMatchObject({ status: 'False', reason: 'TargetInitial' });
  await world.clock.advance(30 * SECOND);
  expect([gate().status, world.cluster.condition('web').status, world.cluster.hostname('web')]).toEqual([
    'True',
    'True',
    undefined,
  ]);
  expect(world.cloud.targetGroups.get(arn)!.targets).toMatchObject([{ id: address, port: 8080 }]);

  world.cluster.removePod('a');
  await world.settle();
  expect(targets()).toEqual([]);
});

test('a first pod is not missed while berth is still reading the group that an edit has added', async () => {
  const { world, edge, targets } = await besideEdge();
  const pods = ownersGroup(world, 'edge-pods', { behind: edge, port: 81, targetType: 'ip' });
  await world.create('web', {}, bound('80=edge-web'));
  const stop = world.cluster.intercept((request, proceed) => {
    if (request.body?.includes('berth/TargetGroups')) {
      stop();
      launchPod(world, { name: 'a', labels });
    }
    return proceed();
  });
  await world.annotate('web', bound('80=edge-web, 80=edge-pods'));
  expect(targets(pods)).toHaveLength(1);
});

test('targets move to a new node port', async () => {
  const { world, arn } = await besideEdge();
  await world.create('web', {}, bound('80=edge-web'));
  world.cluster.edit('web', ({ spec }) => (spec.ports[0].nodePort = 31999));
  await world.settle();
  world.expectServing();
  const active = world.cloud.targetGroups.get(arn)!.targets.filter(({ goneAt }) => goneAt === undefined);
  expect(active.map(({ port }) => port)).toEqual([31999, 31999, 31999]);
});

test('the last working pods stay after a mistyped selector', async () => {
  const { world, targets } = await besideEdge({ targetType: 'ip' });
  const { address } = launchPod(world, { name: 'a', labels });
  await world.create('web', {}, bound('80=edge-web'));
  await world.editSpec('web', { selector: { app: 'wbe' } });
  expect(targets()).toEqual([address]);
  world.expectCondition('Blocked', /matches no pod/);
});

describe.each(['instance', 'ip'])('%s targets that berth finds in the group', (targetType) => {
  async function withStranger() {
    const site = await besideEdge({ targetType });
    const stranger = addStranger(site.world, site.arn);
    launchPod(site.world, { name: 'a', labels });
    return { ...site, stranger };
  }

  test('go once its own are healthy, and not before', async () => {
    const { world, targets, stranger } = await withStranger();
    world.cloud.answers = (id) => id === stranger;
    world.cluster.apply(serviceManifest('web', {}, bound('80=edge-web')));
    await world.clock.advance(20 * MINUTE);
    expect(targets()).toContain(stranger);
    world.expectCondition('Blocked', /no healthy target/);

    world.cloud.answers = () => true;
    await world.sweep();
    world.expectServing();
    expect(targets()).not.toContain(stranger);
  });

  test('stay if the Service goes before that', async () => {
    const { world, targets, stranger } = await withStranger();
    world.cloud.answers = (id) => id === stranger;
    world.cluster.apply(serviceManifest('web', {}, bound('80=edge-web')));
    await world.clock.advance(MINUTE);
    expect(targets().length).toBeGreaterThan(1);
    await world.remove('web');
    expect([targets(), world.cluster.services()]).toEqual([[stranger], []]);
  });

  test('stay in a group that the Service has left, while that group waits for its successor', async () => {
    const { world, edge, targets, stranger } = await withStranger();
    ownersGroup(world, 'edge-next', { behind: edge, targetType, port: 81 });
    world.cloud.answers = (id) => id === stranger;
    world.cluster.apply(serviceManifest('web', {}, bound('80=edge-web')));
    await world.clock.advance(MINUTE);
    await world.stop();
    world.cloud.answers = () => true;
    world.edit('web', bound('80=edge-next'));
    await world.start();
    await world.clock.advance(10 * MINUTE);
    expect(targets()).toEqual([stranger]);
  });

  test('stay for good in a multi-cluster group, where its own still come and go', async () => {
    const { world, targets, stranger } = await withStranger();
    await world.create('web', {}, { ...bound('80=edge-web'), 'multi-cluster-target-group': 'true' });
    expect(world.warnings('web')).toEqual([]);
    world.cloud.health.set(stranger, 'unhealthy');
    const before = targets();
    world.cluster.removePod('a');
    terminateNode(world, world.cluster.nodes()[1]!.metadata.name);
    await world.settle();
    expect([targets().length, targets().includes(stranger)]).toEqual([before.length - 1, true]);

    await world.annotate('web', {
      'berth/target-groups': undefined,
      'multi-cluster-target-group': undefined,
    });
    expect(targets()).toEqual([stranger]);
  });

  test("stay after a forced delete, while this cluster's go", async () => {
    const { world, arn, targets } = await besideEdge({ targetType });
    launchPod(world, { name: 'a', labels });
    await world.create('web', {}, bound('80=edge-web'));
    world.cluster.forceDelete('web');
    const stranger = addStranger(world, arn);
    await world.sweep();
    expect([targets(), leftovers(world.cloud), world.nodeRules()]).toEqual([[stranger], [], []]);
  });
});

test('what berth finds stays while the Service has no pod, and the condition says so', async () => {
  const { world, arn, targets } = await besideEdge({ targetType: 'ip' });
  const stranger = addStranger(world, arn);
  await world.create('web', {}, bound('80=edge-web'));
  expect(targets()).toEqual([stranger]);
  expect(world.cluster.condition('web').message).toMatch(/keeps the targets that berth found/);

  const { address } = launchPod(world, { name: 'a', labels });
  await world.settle();
  expect(targets()).toEqual([address]);
});

test('a pod that went with its Service is deregistered, though nothing shows whose it was', async () => {
  const { world, targets } = await besideEdge({ targetType: 'ip' });
  const { interfaceId } = launchPod(world, { name: 'a', labels, groupIds: [world.cloud.layout.nodeGroupId] });
  await world.create('web', {}, bound('80=edge-web'));
  world.cloud.health.set(targets()[0]!, 'healthy');
  world.cluster.deleteNamespace('default');
  world.cloud.interfaces.delete(interfaceId);
  await world.settle();
  expect(targets()).toEqual([]);
});

test("a multi-cluster group of berth's own keeps the other cluster's targets, even once it is retained", async () => {
  const world = await Fixture.open();
  launchPod(world, { name: 'a', labels });
  await world.create(
    'web',
    {},
    { ...IP_TARGETS, 'multi-cluster-target-group': 'true', 'berth/deletion-policy': 'retain' },
  );
  const stranger = addStranger(world, world.group().id);
  await world.expectSettled();
  await world.remove('web');
  expect(world.targets()).toEqual([stranger]);
});

describe('an edit of the annotation', () => {
  test('empties a group that it drops, and no other', async () => {
    const { world, edge, targets } = await besideEdge();
    const second = ownersGroup(world, 'edge-tls', { behind: edge, port: 443 });
    await world.create('web', TWO_PORTS, bound('80=edge-web,\n443=edge-tls\n'));
    world.expectServing();
    await world.annotate('web', bound('443=edge-tls'));
    expect([targets(), targets(second)]).toEqual([[], world.runningInstances()]);
    await world.expectSettled();
  });

  test("keeps a port's old group until its new one is in use and healthy", async () => {
    const { world, edge, targets } = await besideEdge();
    await world.create('web', {}, bound('80=edge-web'));
    const next = ownersGroup(world, 'next');
    await world.annotate('web', bound('80=next'));
    world.expectCondition('Blocked', /No load balancer forwards to target group next/);
    expect([trace(world, 'web').ok, targets(next)]).toEqual([true, world.runningInstances()]);

    const DefaultActions = [{ Type: 'forward' as const, TargetGroupArn: next }];
    world.cloud.elb.CreateListener({ LoadBalancerArn: edge.arn, Protocol: 'TCP', Port: 81, DefaultActions });
    await world.sweep();
    expect([world.cluster.condition('web').status, targets()]).toEqual(['True', []]);
  });

  test('that removes it from a NodePort Service releases the Service', async () => {
    const { world, targets } = await besideEdge();
    await world.create('web', NODE_PORT, bound('80=edge-web'));
    await world.annotate('web', bound(undefined));
    const { metadata, status } = world.cluster.service('web')!;
    expect([targets(), metadata.finalizers ?? [], status.conditions ?? []]).toEqual([[], [], []]);
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test('that removes it from a LoadBalancer Service gives it an NLB', async () => {
    const { world, targets } = await besideEdge();
    await world.create('web', {}, bound('80=edge-web'));
    await world.annotate('web', bound(undefined));
    world.expectServing();
    expect([targets(), world.warnings('web'), world.cluster.hostname('web')]).toEqual([
      [],
      [],
      world.nlb().hostname.toLowerCase(),
    ]);
    expect(world.cluster.service('web')!.status.conditions.map(({ type }: any) => type)).toEqual([
      'berth/Ready',
      'berth/Vitals',
    ]);
  });

  test("that adds it beside berth's own NLB keeps both serving, until the type changes", async () => {
    const { world, targets } = await besideEdge();
    await world.create('web');
    const [hostname, outages] = [world.cluster.hostname('web'), world.outages()];
    await world.annotate('web', bound('80=edge-web'));
    launchNode(world);
    await world.clock.advance(30 * MINUTE);
    world.expectServing();
    expect([world.cluster.hostname('web'), outages]).toEqual([hostname, []]);
    expect([targets(), world.targets()]).toEqual([world.runningInstances(), world.runningInstances()]);
    expect(world.warnings('web')).toEqual([expect.stringMatching(/keeps its own NLB.*NodePort/)]);

    world.cluster.changeType('web', 'NodePort');
    await world.settle();
    expect([world.nlb(), targets(), world.cluster.condition('web').status]).toEqual([
      undefined,
      world.runningInstances(),
      'True',
    ]);
    await world.expectSettled();
  });
});

describe('consent', () => {
  test.each([null, 'prod/default/other', 'staging/default/web', 'PROD/default/web'])(
    'is not given by the tag %s',
    async (accepts) => {
      const { world, arn } = await besideEdge({ accepts });
      await world.create('web', {}, bound('80=edge-web'));
      expect(world.warnings('web')).toEqual([expect.stringContaining('berth/accepts=prod/default/web')]);
      expect([
        world.cloud.writes,
        world.cluster.hostname('web'),
        world.cluster.service('web')!.metadata.finalizers,
      ]).toEqual([[], undefined, undefined]);

      setConsent(world, arn, 'prod/default/web');
      await world.sweep();
      world.expectServing();
    },
  );

  test('that is withdrawn stops every write, leaves traffic flowing, and holds up no deletion', async () => {
    const { world, arn, targets } = await besideEdge();
    await world.create('web', {}, bound('80=edge-web'));
    const before = targets();
    setConsent(world, arn, undefined);
    launchNode(world);
    await world.settle();
    world.expectCondition('Blocked', /no longer accepts this Service/);
    await world.expectSettled();
    expect(trace(world, 'web').ok).toBe(true);

    await world.remove('web');
    expect([targets(), world.cluster.services()]).toEqual([before, []]);
  });

  test('alone changes nothing, while the Service that it names exists', async () => {
    const { world, arn } = await besideEdge();
    world.cloud.elb.RegisterTargets({ TargetGroupArn: arn, Targets: [{ Id: world.runningInstances()[0] }] });
    await world.create('web', NODE_PORT);
    await world.expectSettled();
  });
});
