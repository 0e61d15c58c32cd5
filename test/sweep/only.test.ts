// `berth sweep --only`, and what an object that exists no longer uses.
import { beforeEach, describe, expect, test } from '@jest/globals';
import { sweepText } from '../../cli/output/sweep.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { addIngress, controllerAlb } from '../../demo/world/ingresses.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { after, AT_ONCE, balancers, contents, entryFor, newWorld, remove, served } from './fixture.ts';

const ALL = { ...AT_ONCE, includeIngress: true };
const UNUSED = { only: ['default/web'], includeUnused: true };

let world: World;
beforeEach(() => void (world = newWorld()));

describe('--only', () => {
  test('leaves every other orphan, and what that still needs', async () => {
    peers.controllerNlb(world, 'other');
    const before = contents(world);
    peers.controllerNlb(world, 'web');
    const report = await remove(world, ALL, { only: ['default/web', peers.backendGroup(world)] });
    expect(report.findings.map(({ verdict }) => verdict)).toEqual(['removed', 'in-use']);
    expect(contents(world)).toEqual(before);
  });

  test('takes what is shared by its security group', async () => {
    const empty = contents(world);
    peers.admit(world, '0.0.0.0/0', 'icmp', [3, 4], 'kubernetes.io/rule/nlb/mtu');
    await remove(world, ALL, { only: [peers.backendGroup(world), world.cloud.layout.nodeGroupId] });
    expect(contents(world)).toEqual(empty);
  });

  test('leaves the finalizer of a Service that is not named, whose resources it has not looked at', async () => {
    world = await served(['web', 'api']);
    for (const name of ['web', 'api']) world.cluster.delete(name);
    await remove(world, ALL, { only: ['default/web'] });
    expect(world.cluster.services().map(({ metadata }) => metadata.name)).toEqual(['api']);
  });

  test.each([
    ['default/web', 0, 0],
    ['Service:default/web', 0, 1],
    ['Ingress:default/web', 1, 0],
  ])('%s leaves %i NLB and %i ALB of that name', async (selector, nlbs, albs) => {
    const arns = [peers.controllerNlb(world, 'web').arn, controllerAlb(world, 'default/web').arn];
    await remove(world, ALL, { only: [selector] });
    expect(arns.map((arn) => Number(!!world.cloud.loadBalancers.get(arn)))).toEqual([nlbs, albs]);
  });

  test('takes no resource by a bare id, which could be the name of an IngressGroup', async () => {
    const { name } = peers.providerClassic(world, 'web');
    const { arn, group } = peers.controllerNlb(world, 'api');
    await remove(world, ALL, { only: [name, arn, group] });
    expect(world.cloud.writes).toEqual([]);
  });

  test('keeps a part whose load balancer is left out, and says which', async () => {
    const { name, group } = peers.controllerNlb(world, 'web');
    expect((await remove(world, ALL, { only: [`security-group:${group}`] })).findings).toMatchObject([
      { verdict: 'unknown', evidence: expect.stringContaining(`nlb:${name}/`), resources: [{ id: group }] },
    ]);
    expect(world.cloud.writes).toEqual([]);
  });

  test('keeps a load balancer for the tag berth/retained on a part that is left out', async () => {
    const { name } = peers.providerClassic(world, 'web');
    const { id, tags } = world.cloud.securityGroups.all().find((each) => each.name.startsWith('k8s-elb-'))!;
    world.cloud.securityGroups.update(id, { tags: { ...tags, 'berth/retained': 'true' } });
    const { findings } = await remove(world, ALL, { only: [`classic:${name}`] });
    expect([findings[0]?.verdict, world.cloud.writes]).toEqual(['kept', []]);
  });

  test('says so if nothing has the name', async () => {
    peers.controllerNlb(world, 'web');
    const only = ['default/wbe'];
    expect(sweepText(await remove(world, ALL, { only }), { only }, 0, {})).toMatch(
      /Nothing in .* was made for default\/wbe/,
    );
  });
});

/** The Service, and the load balancer that it does use. */
function current(
  make: typeof peers.providerNlb | typeof peers.providerClassic | typeof peers.controllerNlb,
  options = {},
) {
  peers.addService(world, 'web');
  const made = make(world, 'web', options);
  peers.publish(world, 'web', 'arn' in made ? made.arn : made.name);
}

describe.each([
  ['AWS Load Balancer Controller', peers.controllerNlb],
  ["the cloud provider's NLB", peers.providerNlb],
  [
    "the cloud provider's NLB with a group",
    (site: World, name: string, options = {}) => peers.providerNlb(site, name, { ...options, managed: true }),
  ],
  ["the cloud provider's Classic", peers.providerClassic],
] as const)('%s that its Service no longer uses', (_, make) => {
  const spare = () =>
    make(world, 'web', {
      name: make === peers.controllerNlb ? undefined : `a${'0'.repeat(31)}`,
      healthPort: 10256,
    });

  test('goes with its parts, when named, and leaves those of its successor', async () => {
    current(make as typeof peers.providerNlb, { healthPort: 10256 });
    const before = contents(world);
    spare();
    for (const selection of [{}, { only: UNUSED.only }, { includeUnused: true }]) {
      await remove(world, ALL, selection);
    }
    await remove(world, { graceSeconds: 0 }, UNUSED);
    expect(world.cloud.writes).toEqual([]);
    const report = await remove(world, ALL, UNUSED);
    expect(entryFor(report, 'web')).toMatchObject({
      verdict: 'removed',
      evidence: expect.stringContaining('publishes another address'),
    });
    expect(contents(world)).toEqual(before);
  });

  test("leaves the rule in its name that its successor's health checks need", async () => {
    spare();
    current(peers.providerNlb, { healthPort: 10256 });
    await remove(world, ALL, UNUSED);
    expect(balancers(world)).toBe(1);
    expect(contents(world)).toContain('rule tcp 10256 from 10.0.0.0/16 in prod-nodes');
  });

  test('goes if the Service is of another type', async () => {
    peers.addService(world, 'web', { type: 'ClusterIP' });
    make(world, 'web');
    expect(entryFor(await remove(world, ALL, UNUSED), 'web')?.evidence).toMatch(
      /exists, but is of type ClusterIP/,
    );
    expect(contents(world).filter((line) => /k8s-(default|elb)|^nlb|^classic/.test(line))).toEqual([]);
  });

  test('stays while the Service waits for its address', async () => {
    peers.addService(world, 'web');
    make(world, 'web');
    await remove(world, ALL, UNUSED);
    expect(world.cloud.writes).toEqual([]);
  });
});

test("the cloud provider's goes for a later Service that has no address yet, but not that Service's own parts", async () => {
  peers.providerClassic(world, 'web');
  peers.addService(world, 'web');
  const { arn, targetGroup } = peers.providerNlb(world, 'web');
  world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: arn });
  expect(entryFor(await remove(world, ALL, UNUSED), 'web')?.evidence).toMatch(/later one of the same name/);
  expect([balancers(world), world.cloud.targetGroups.get(targetGroup)?.id]).toEqual([0, targetGroup]);
});

test.each<[string, (arn: string) => unknown]>([
  [
    'the Service asks for it by annotation',
    () =>
      world.cluster.apply(
        serviceManifest('web', { type: 'NodePort', loadBalancerClass: undefined }, { type: 'external' }),
      ),
  ],
  [
    'another Service publishes it',
    (arn) => (peers.addService(world, 'other'), peers.publish(world, 'other', arn)),
  ],
  [
    "a stranger's target is healthy",
    () =>
      world.cloud.elb.RegisterTargets({
        TargetGroupArn: world.cloud.targetGroups.all()[0]!.id,
        Targets: [{ Id: world.cloud.addInstance().id }],
      }),
  ],
  [
    'the cluster is not proven to be the one',
    () => {
      world.cluster = new FakeCluster(world.clock, { seed: 1 });
      peers.addService(world, 'web', { type: 'ClusterIP' });
    },
  ],
])('it stays if %s', async (_, arrange) => {
  peers.addService(world, 'web', { type: 'ClusterIP' });
  arrange(peers.controllerNlb(world, 'web').arn);
  await remove(world, ALL, UNUSED);
  expect(world.cloud.writes).toEqual([]);
});

test('it stays if the Service publishes it between the reading and the deletion', async () => {
  current(peers.providerClassic);
  const { arn } = peers.controllerNlb(world, 'web');
  after(world, 'DescribeTargetHealth', () => peers.publish(world, 'web', arn));
  await remove(world, ALL, UNUSED);
  expect(world.cloud.loadBalancers.size).toBe(1);
});

test('a security group that the successor carries too stays', async () => {
  const { group } = peers.controllerNlb(world, 'web', { groups: [] });
  current(peers.controllerNlb, { groups: [group] });
  expect((await remove(world, ALL, UNUSED)).blockers).toEqual([]);
  expect([balancers(world), world.cloud.securityGroups.get(group)?.id]).toEqual([1, group]);
});

test("an Ingress's own ALB goes once the Ingress publishes that of a group, and not before", async () => {
  const { hostname } = controllerAlb(world, 'default/web');
  for (const each of [undefined, hostname]) {
    addIngress(world, 'default/web', { hostname: each });
    await remove(world, ALL, UNUSED);
  }
  expect(world.cloud.writes).toEqual([]);
  const group = controllerAlb(world, 'public');
  addIngress(world, 'default/web', { group: 'public', hostname: group.hostname });
  await remove(world, ALL, UNUSED);
  expect(world.cloud.loadBalancers.all().map(({ id }) => id)).toEqual([group.arn]);
});
