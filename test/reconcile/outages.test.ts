import { describe, expect, test } from '@jest/globals';
import { launchPod } from '../../demo/world/fixtures.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Fixture } from './fixture.ts';

const IP = { 'nlb-target-type': 'ip' };
const labels = { app: 'web' };

/** A Service with two ready pods that has been Serving for a while. */
async function serving(annotations = {}, spec = {}) {
  const world = await Fixture.open();
  const pods = ['a', 'b'].map((name) => launchPod(world, { name, labels }));
  await world.create('web', spec, annotations);
  await world.clock.advance(2 * MINUTE);
  world.expectServing();
  return { world, pods };
}

const verdictOf = ({ cluster }: Fixture) => [
  cluster.condition('web').status,
  cluster.condition('web', 'berth/Diagnostics')?.reason,
];
const down = ({ metrics }: Fixture) => metrics.findLast(({ name }) => name === 'ServicesDown')?.value;
const warningsOf = ({ cluster }: Fixture) =>
  cluster.events('web').flatMap(({ type, reason }) => (type === 'Warning' ? reason : []));

describe.each([
  ['instance targets', {}, {}],
  ['the Local policy', {}, { externalTrafficPolicy: 'Local' }],
  ['IP targets', IP, {}],
])('with %s', (_, annotations, spec) => {
  test('pods that all crash make it false within seconds, each time, and their return makes it true', async () => {
    const { world, pods } = await serving(annotations, spec);
    for (const round of [1, 2]) {
      for (const { name } of pods) world.cluster.setContainersReady(name, false);
      await world.clock.advance(3 * SECOND);
      expect(verdictOf(world)).toEqual(['False', 'NoReadyPod']);
      expect(warningsOf(world).filter((reason) => reason === 'NoReadyPod')).toHaveLength(round);
      await world.clock.advance(30 * SECOND);
      expect(down(world)).toBe(1);

      world.cluster.setContainersReady('a', true);
      await world.clock.advance(6 * SECOND);
      world.expectServing();
      await world.clock.advance(30 * SECOND);
      expect(down(world)).toBe(0);
    }
  });

  test('scaling to zero is no outage, and the message says that there are no pods', async () => {
    const { world, pods } = await serving(annotations, spec);
    for (const { name } of pods) world.cluster.removePod(name);
    await world.clock.advance(3 * SECOND);
    expect(world.cluster.condition('web')).toMatchObject({
      status: 'True',
      message: expect.stringContaining('no pods'),
    });
    await world.clock.advance(6 * MINUTE);
    expect([down(world), warningsOf(world)]).toEqual([0, []]);
    launchPod(world, { name: 'c', labels });
    await world.settle();
    expect(world.cluster.condition('web').message).not.toContain('no pods');
  });
});

test('pods that cannot be scheduled are an outage, though they have no endpoint', async () => {
  const { world, pods } = await serving();
  world.cluster.put('pods', {
    metadata: { name: 'c', namespace: 'default', labels },
    spec: { containers: [{ name: 'app' }] },
    status: { phase: 'Pending' },
  });
  for (const { name } of pods) world.cluster.removePod(name);
  await world.clock.advance(3 * SECOND);
  expect(verdictOf(world)).toEqual(['False', 'NoReadyPod']);
  world.cluster.removePod('c');
  await world.sweep();
  expect(verdictOf(world)).toEqual(['True', undefined]);
});

test('a Service that has never served is not counted as down', async () => {
  const world = await Fixture.open();
  launchPod(world, { name: 'a', labels, containersReady: false });
  await world.create('web');
  await world.clock.advance(MINUTE);
  expect([...verdictOf(world), down(world)]).toEqual(['False', 'NoReadyPod', 0]);
});

test.each([0, 100, 170])(
  'ready pods that all fail the check are noticed within a minute, %i s later too',
  async (seconds) => {
    const { world, pods } = await serving(IP);
    await world.clock.advance(seconds * SECOND);
    for (const { address } of pods) world.cloud.health.set(address, 'unhealthy');
    await world.clock.advance(MINUTE);
    expect(verdictOf(world)).toEqual(['False', 'NoHealthyTarget']);
    // The polls have ended by then.
    await world.clock.advance(21 * MINUTE);
    world.cloud.health.clear();
    await world.clock.advance(MINUTE);
    world.expectServing();
  },
);

test.each([
  ['is healthy', () => {}],
  ['has no pods', ({ cluster }: Fixture) => ['a', 'b'].forEach((name) => cluster.removePod(name))],
  [
    'has only crashing pods',
    ({ cluster }: Fixture) => ['a', 'b'].forEach((name) => cluster.setContainersReady(name, false)),
  ],
])('a Service that %s costs no reconcile while nothing changes', async (_, change) => {
  const { world } = await serving(IP);
  change(world);
  await world.clock.advance(7 * MINUTE);
  const first = world.cluster.requests.length;
  await world.clock.advance(10 * MINUTE);
  expect(
    world.cluster.requests
      .slice(first)
      .map(({ path }) => path)
      .filter((path) => path.includes('/services/web')),
  ).toEqual([]);
});

test("the user's own security groups are named if they admit nobody to a port", async () => {
  const world = await Fixture.open();
  const { cloud } = world;
  const { GroupId } = cloud.ec2.CreateSecurityGroup({
    GroupName: 'mine',
    Description: 'mine',
    VpcId: cloud.layout.vpcId,
  });
  await world.create(
    'web',
    {},
    { 'security-groups': GroupId, 'manage-backend-security-group-rules': 'true' },
  );
  expect(verdictOf(world)).toEqual(['False', 'ListenerClosed']);
  expect(world.cluster.condition('web').message).toContain(GroupId);
  const IpPermissions = [
    { IpProtocol: 'tcp', FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: '0.0.0.0/0' }] },
  ];
  cloud.ec2.AuthorizeSecurityGroupIngress({ GroupId, IpPermissions });
  await world.sweep();
  world.expectServing();
});

test('crashing pods are an outage behind nodes that are kept as the last targets, too', async () => {
  const { world, pods } = await serving();
  for (const { metadata } of world.cluster.nodes()) {
    world.cluster.editNode(
      metadata.name,
      ({ spec }) => (spec.taints = [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }]),
    );
  }
  await world.settle();
  expect(verdictOf(world)).toEqual(['True', 'LastTargetsKept']);
  for (const { name } of pods) world.cluster.setContainersReady(name, false);
  await world.clock.advance(3 * SECOND);
  expect(verdictOf(world)).toEqual(['False', 'NoReadyPod']);
});
