import { beforeEach, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import type { World } from '../../demo/world/world.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { AT_ONCE, carrying, contents, entryFor, invoke, look, newWorld, protect, remove } from './fixture.ts';

const MARK = 'berth/orphaned-at';
const FOREIGN = { includeForeign: true };

let world: World;
let empty: string[];
beforeEach(() => {
  world = newWorld();
  empty = contents(world);
});

const CONTROLLERS = [
  ['AWS Load Balancer Controller', peers.controllerNlb, 'load-balancer-controller'],
  ["the cloud provider's NLB", peers.providerNlb, 'cloud-provider'],
  [
    "the cloud provider's NLB with a group",
    (site: World, name: string) => peers.providerNlb(site, name, { managed: true }),
    'cloud-provider',
  ],
  ["the cloud provider's Classic", peers.providerClassic, 'cloud-provider'],
] as const;

describe.each(CONTROLLERS)('%s', (_, make, maker) => {
  test('an orphan is reported without a write, and stays without includeForeign', async () => {
    make(world, 'web');
    expect(entryFor(await look(world, AT_ONCE), 'web')).toMatchObject({
      maker,
      verdict: 'orphaned',
      action: 'delete',
    });
    expect(entryFor(await remove(world, { graceSeconds: 0 }), 'web')).toMatchObject({ action: 'keep' });
    await invoke(world);
    expect(world.cloud.writes).toEqual([]);
  });

  test('an orphan goes completely, though its interfaces linger', async () => {
    world.cloud.timing.interfacesLingerMs = 3 * MINUTE;
    make(world, 'web');
    const report = await remove(world);
    expect(contents(world)).toEqual(empty);
    expect(report).toMatchObject({ blockers: [], totals: { removed: { loadBalancers: 1 } } });
    expect(world.cloud.gaps).toEqual([]);
  });

  test('a live neighbour keeps everything, what they shared included', async () => {
    peers.addService(world, 'live');
    make(world, 'live');
    const before = contents(world);
    make(world, 'web');
    await remove(world);
    expect(contents(world)).toEqual(before);
  });

  test.each(['ClusterIP', 'NodePort', 'LoadBalancer'])(
    'a later %s Service of the name keeps it',
    async (type) => {
      make(world, 'web');
      peers.addService(world, 'web', { type });
      expect(entryFor(await remove(world), 'web')?.verdict).toBe('in-use');
      expect(world.cloud.writes).toEqual([]);
    },
  );

  test('an orphan is marked, waits out the grace period, and then goes', async () => {
    make(world, 'web');
    const before = contents(world);
    expect(entryFor(await remove(world, FOREIGN), 'web')?.action).toBe('wait');
    await world.clock.advance(9 * MINUTE);
    await remove(world, FOREIGN);
    expect(contents(world)).toEqual(before);
    await world.clock.advance(MINUTE);
    await remove(world, FOREIGN);
    expect(contents(world)).toEqual(empty);
  });

  test('a run that stops after any write is finished by the next', async () => {
    for (let allowed = 1, cut = true; cut; allowed++) {
      world = newWorld();
      make(world, 'web');
      let writes = 0;
      const resume = world.cloud.intercept((call, proceed) =>
        call.write && ++writes > allowed
          ? Promise.reject(accessDenied(call.service, call.action))
          : proceed(),
      );
      await remove(world);
      cut = writes > allowed;
      resume();
      await remove(world);
      expect(contents(world)).toEqual(empty);
    }
  });
});

describe('marks', () => {
  test('are cleared when the Service is back, so a second loss gets a full grace period', async () => {
    peers.providerClassic(world, 'web');
    peers.controllerNlb(world, 'api');
    const before = contents(world);
    await remove(world, FOREIGN);
    expect(carrying(world, MARK)).toHaveLength(6);
    for (const name of ['web', 'api']) peers.addService(world, name);
    await remove(world, {});
    expect(carrying(world, MARK)).toEqual([]);

    await world.clock.advance(20 * MINUTE);
    for (const name of ['web', 'api']) world.cluster.forceDelete(name);
    await remove(world, FOREIGN);
    expect(contents(world)).toEqual(before);
  });

  test('lapse after a day, in which the Service may have come and gone unseen', async () => {
    peers.providerNlb(world, 'web');
    await remove(world, FOREIGN);
    await world.clock.advance(25 * 60 * MINUTE);
    expect(entryFor(await remove(world, FOREIGN), 'web')?.action).toBe('wait');
    await world.clock.advance(10 * MINUTE);
    await remove(world, FOREIGN);
    expect(contents(world)).toEqual(empty);
  });

  test.each(['yesterday', '2999-01-01T00:00:00Z'])('that say %s count for nothing', async (value) => {
    peers.providerNlb(world, 'web', { tags: { [MARK]: value } });
    expect(entryFor(await look(world, FOREIGN), 'web')?.action).toBe('mark');
  });
});

describe('what is left alone', () => {
  const cluster = { 'elbv2.k8s.aws/cluster': 'prod' };
  const nlb = (tags: Record<string, string>) => () => peers.addNlb(world, 'k8s-default-web-0123456789', tags);

  test.each<[string, () => unknown, RegExp]>([
    ['EKS Auto Mode', () => peers.autoModeNlb(world, 'web'), /only reports/],
    ['an Ingress', nlb({ ...cluster, 'ingress.k8s.aws/stack': 'default/web' }), /an Ingress/],
    [
      'a Gateway',
      nlb({ ...peers.controllerTags('web', 'LoadBalancer'), 'gateway.k8s.aws.nlb/stack': 'a/b' }),
      /a Gateway/,
    ],
    ['only the cluster tag', nlb(peers.OWNED), /full set/],
    ['no role tag', nlb({ ...cluster, 'service.k8s.aws/stack': 'default/web' }), /full set/],
    [
      'a Service tag that is no name',
      nlb({ ...peers.OWNED, 'kubernetes.io/service-name': 'a/../b' }),
      /full set/,
    ],
    [
      "somebody's target group with the cluster tag",
      () => peers.addTargetGroup(world, 'mine', peers.OWNED),
      /full set/,
    ],
    [
      'a shared cluster tag',
      () => peers.providerNlb(world, 'web', { tags: { 'kubernetes.io/cluster/prod': 'shared' } }),
      /full set/,
    ],
    [
      'a second cluster tag',
      () => peers.providerNlb(world, 'web', { tags: { 'kubernetes.io/cluster/dev': 'owned' } }),
      /cluster dev/,
    ],
    [
      'berth/retained',
      () => peers.providerClassic(world, 'web', { tags: { 'berth/retained': '' } }),
      /berth\/retained/,
    ],
    ['deletion protection', () => protect(world, peers.controllerNlb(world, 'web').arn), /protection/],
    [
      'an NLB made for the controller to adopt',
      () => peers.addNlb(world, 'edge', peers.controllerTags('web', 'LoadBalancer')),
      /beforehand/,
    ],
    [
      'a target group made likewise',
      () => peers.addTargetGroup(world, 'edge', peers.controllerTags('web', 'default/web:80')),
      /beforehand/,
    ],
  ])('%s, with the reason', async (_, make, reason) => {
    make();
    const { findings } = await remove(world);
    expect(findings[0]?.evidence).toMatch(reason);
    expect(world.cloud.writes).toEqual([]);
  });

  test('what CloudFormation manages', async () => {
    const { arn } = peers.providerNlb(world, 'web');
    const tags = { ...world.cloud.loadBalancers.get(arn)!.tags, 'aws:cloudformation:stack-name': 'edge' };
    world.cloud.loadBalancers.update(arn, { tags });
    expect(entryFor(await remove(world), 'web')?.evidence).toMatch(/stack edge/);
    expect(world.cloud.writes).toEqual([]);
  });

  test("another cluster's, another VPC's, and the nodes' groups, none of which is listed", async () => {
    peers.controllerNlb(world, 'web', { tags: { 'elbv2.k8s.aws/cluster': 'prod-2' }, groups: [] });
    world.cloud.classic.CreateLoadBalancer({
      LoadBalancerName: `a${'0'.repeat(31)}`,
      Listeners: [],
      Subnets: world.cloud.addVpc('prod').publicSubnets,
      Tags: [
        { Key: 'kubernetes.io/cluster/prod', Value: 'owned' },
        { Key: 'kubernetes.io/service-name', Value: 'default/web' },
      ],
    });
    expect((await remove(world)).findings).toEqual([]);
    expect(world.cloud.writes).toEqual([]);
  });

  test.each([peers.providerNlb, peers.providerClassic])(
    "a load balancer whose targets are another cluster's nodes",
    async (make) => {
      const { id } = world.cloud.addInstance();
      make(world, 'web', { targets: [id] });
      expect(entryFor(await remove(world), 'web')?.evidence).toContain(id);
      expect(world.cloud.writes).toEqual([]);
      world.cloud.terminateInstance(id);
      await remove(world);
      expect(contents(world)).toEqual(empty);
    },
  );

  test('the load balancer of an earlier Service of the name, which is pointed out', async () => {
    const { name } = peers.providerNlb(world, 'web');
    peers.addService(world, 'web');
    peers.providerNlb(world, 'web');
    expect(entryFor(await remove(world), 'web')?.evidence).toContain(`does not seem to use ${name}`);
    expect(world.cloud.writes).toEqual([]);
  });
});

describe('what is shared', () => {
  const rules = () => world.cloud.securityGroups.get(world.cloud.layout.nodeGroupId)!.ingress;

  test('the backend group stays for an Ingress, and for a Service that is being set up', async () => {
    const ingress = { 'elbv2.k8s.aws/cluster': 'prod', 'ingress.k8s.aws/stack': 'site' };
    const arn = peers.addNlb(world, 'site', ingress, [peers.backendGroup(world)]);
    await remove(world);
    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: arn });
    peers.addService(world, 'new');
    world.cluster.edit('new', (each) => void (each.metadata.finalizers = ['service.k8s.aws/resources']));
    await remove(world);
    expect(world.cloud.writes).toEqual([]);

    world.cluster.forceDelete('new');
    await remove(world);
    expect(contents(world)).toEqual(empty);
  });

  test("an orphan's group and its rule stay while another load balancer carries it", async () => {
    const { group, name } = peers.providerClassic(world, 'web');
    peers.addService(world, 'live');
    peers.providerClassic(world, 'live', { groups: [group] });
    const before = contents(world);
    await remove(world);
    expect(contents(world)).toEqual(before.filter((line) => line !== `classic ${name}`));
  });

  test("an orphan's target group stays while another load balancer forwards to it", async () => {
    const { arn, targetGroup } = peers.controllerNlb(world, 'web');
    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: arn });
    peers.addNlb(world, 'mine', { team: 'edge' }, [], targetGroup);
    expect((await remove(world)).blockers).toEqual([]);
    expect(contents(world)).toEqual(
      [...empty, 'nlb mine', `target group ${world.cloud.targetGroups.get(targetGroup)?.name}`].sort(),
    );
  });

  test.each([{ healthPort: 10256 }, { nodePort: 31999 }])(
    "a rule in an orphan's name stays while a live NLB needs %j",
    async (shared) => {
      peers.providerNlb(world, 'web', shared);
      peers.addService(world, 'live');
      peers.providerNlb(world, 'live', shared);
      await remove(world);
      expect(world.cloud.loadBalancers.size).toBe(1);
      expect(rules()).toContainEqual(
        expect.objectContaining({ from: Object.values(shared)[0], peer: '10.0.0.0/16' }),
      );

      world.cluster.forceDelete('live');
      await remove(world);
      expect(contents(world)).toEqual(empty);
    },
  );

  test('rules and a target group that outlived their NLB go, unless its Service is there', async () => {
    peers.addService(world, 'web');
    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: peers.providerNlb(world, 'web').arn });
    await remove(world);
    expect(world.cloud.writes).toEqual([]);
    world.cluster.forceDelete('web');
    await remove(world);
    expect(contents(world)).toEqual(empty);
  });
});

test('an NLB with a name of its own goes if the controller served it', async () => {
  peers.controllerNlb(world, 'web', { name: 'edge' });
  await remove(world);
  expect(contents(world)).toEqual(empty);
});
