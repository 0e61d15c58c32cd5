// What the scheduled sweep asks the reconciler for, what it records, and when it deletes others' orphans itself.
import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { sweep } from '../../shared/controller/sweep/sweep.ts';
import { accessDenied, serverError } from '../../demo/world/cloud.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import {
  AT_ONCE,
  balancers,
  contents,
  invoke,
  lastMetric,
  newWorld,
  remove,
  served,
  terminateInstances,
} from './fixture.ts';

const SWEEPER = { mode: 'sweeper', includeForeign: true } as const;

/** Each as its owner and the fields that are set. */
async function requests(world: World) {
  const sent: string[] = [];
  const send = async (messages: { body: string }[]) => {
    for (const { service = 'cluster', scope, swept, braked, clusterUid } of messages.map(({ body }) =>
      JSON.parse(body),
    )) {
      sent.push(
        [service, scope, swept && 'swept', braked && 'braked', clusterUid && 'by uid']
          .filter(Boolean)
          .join(' '),
      );
    }
  };
  await world.clock.run(sweep({ ...world.runtime, work: { send } }, 'test', world.ctx));
  return sent;
}

function mark({ cloud }: World, value: string) {
  const Tags = [{ Key: 'berth/orphaned-at', Value: value }];
  for (const { id } of [...cloud.loadBalancers.all(), ...cloud.targetGroups.all()]) {
    cloud.elb.AddTags({ ResourceArns: [id], Tags });
  }
  cloud.ec2.CreateTags({
    Resources: [cloud.securityGroups.find(({ tags }) => tags['berth/service'])!.id],
    Tags,
  });
}

const ago = ({ clock }: World, minutes: number) => new Date(clock.now() - minutes * MINUTE).toISOString();
const ofWeb = (sent: string[]) => sent.filter((each) => each.startsWith('default/web'));

test.each<[string, number, (world: World) => unknown, string[]]>([
  ['is new', 10, () => {}, ['default/web full']],
  ['is waiting', 10, (world) => mark(world, ago(world, 5)), []],
  ['is due', 10, (world) => mark(world, ago(world, 10)), ['default/web full swept']],
  ['is new, under the brake', 0, () => {}, ['default/web full braked']],
  ['is marked as braked', 0, (world) => mark(world, `${ago(world, 60)} braked`), []],
  ['was braked', 10, (world) => mark(world, `${ago(world, 60)} braked`), ['default/web full swept']],
  [
    'was braked in part',
    10,
    (world) =>
      world.cloud.elb.AddTags({
        ResourceArns: [world.cloud.loadBalancers.all()[0]!.id],
        Tags: [{ Key: 'berth/orphaned-at', Value: `${ago(world, 60)} braked` }],
      }),
    ['default/web full swept'],
  ],
  [
    'is marked and serves a stranger, under the brake or not',
    0,
    (world) => {
      mark(world, ago(world, 60));
      world.cloud.elb.RegisterTargets({
        TargetGroupArn: world.cloud.targetGroups.all()[0]!.id,
        Targets: [{ Id: world.cloud.addInstance().id }],
      });
    },
    ['default/web full'],
  ],
])('an orphan that %s', async (_, maxDeletions, arrange, expected) => {
  const world = await served(['web'], { settings: { maxDeletions } });
  world.cluster.forceDelete('web');
  arrange(world);
  expect(ofWeb(await requests(world))).toEqual(expected);
});

test("a Service that is being deleted is asked for without a sweep's word, and the backend group is left to that reconcile", async () => {
  const world = await served(['web']);
  world.cluster.delete('web');
  expect(new Set(await requests(world))).toEqual(new Set(['default/web full']));
});

test("a deleted cluster's resources are asked for by its uid, with the sweep's word", async () => {
  const world = await served(['web'], { eks: true });
  terminateInstances(world);
  world.cloud.eksClusters.delete('prod');
  expect(ofWeb(await requests(world))).toEqual(['default/web full swept by uid']);
});

test('a backend group with no user is asked for, and so is a Service that has only its finalizer left', async () => {
  const world = await served(['web']);
  world.cluster.delete('web');
  world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: world.cloud.loadBalancers.all()[0]!.id });
  world.cloud.elb.DeleteTargetGroup({ TargetGroupArn: world.cloud.targetGroups.all()[0]!.id });
  world.cloud.ec2.DeleteSecurityGroup({
    GroupId: world.cloud.securityGroups.find(({ tags }) => tags['berth/service'])!.id,
  });
  expect(new Set(await requests(world))).toEqual(new Set(['cluster full', 'default/web full']));
});

test("nothing is asked for a Service in order, for others' Services and orphans, or for marks that another class has to clear", async () => {
  const world = await served(['web'], { settings: AT_ONCE });
  peers.addService(world, 'theirs');
  peers.providerClassic(world, 'orphan');
  expect(await requests(world)).toEqual([]);
  mark(world, ago(world, 1));
  expect(await requests(world)).toEqual(['default/web full']);
});

test("only a Service that berth has not claimed gets a sweep's word with its drift, and not under the brake", async () => {
  const world = await served(['web'], { settings: { maxDeletions: 0 } });
  world.cluster.apply(serviceManifest('new'));
  expect(await requests(world)).toEqual(['default/new full swept']);
  expect(world.logs.findLast(({ message }) => message.startsWith('Asking for'))?.key).toBe('default/new');
  world.cluster.forceDelete('web');
  expect(await requests(world)).toContain('default/new full');
});

test('a Service counts as unready ten minutes after its condition changed, or else after it was made', async () => {
  const world = await served(['ready', 'broken']);
  peers.addService(world, 'theirs');
  await world.clock.advance(SECOND - (world.clock.now() % SECOND));
  world.cluster.apply(serviceManifest('new'));
  const conditions = [{ type: 'berth/Ready', status: 'False', lastTransitionTime: ago(world, -20) }];
  world.cluster.put('services', { ...world.cluster.service('broken')!, status: { conditions } });
  const counts = [];
  for (const began = world.clock.now(); counts.length < 3;) {
    await world.clock.advance(began + [9, 10, 30][counts.length]! * MINUTE - world.clock.now());
    await requests(world);
    counts.push(lastMetric(world, METRIC.unreadyServices));
  }
  expect(counts).toEqual([0, 1, 2]);
});

describe('orphans that no sweep will remove are logged', () => {
  const logged = ({ logs }: World) => logs.findLast(({ orphans }) => orphans);

  test("berth's own by a sweeper, which the brake does not count, but not by a controller", async () => {
    const world = await served(['web'], { settings: { maxDeletions: 0 } });
    world.cluster.forceDelete('web');
    await requests(world);
    expect(logged(world)).toBeUndefined();
    world.runtime.settings.mode = 'sweeper';
    await invoke(world);
    const { name } = world.cloud.loadBalancers.all()[0]!;
    expect(logged(world)).toMatchObject({
      message: expect.stringContaining(name),
      orphans: [{ name, maker: 'berth', service: 'default/web' }],
    });
    expect([lastMetric(world, METRIC.brakeEngaged), lastMetric(world, METRIC.unreadyServices)]).toEqual([
      0, 0,
    ]);
  });

  test("but not others' that it is about to remove, nor one that a live cluster's stranger keeps", async () => {
    const world = newWorld({ settings: SWEEPER });
    peers.providerClassic(world, 'web');
    peers.providerClassic(world, 'kept', { targets: [world.cloud.addInstance().id] });
    await invoke(world);
    expect([logged(world), lastMetric(world, METRIC.orphans)]).toEqual([undefined, 1]);
  });

  test('nor what is retained of a deleted cluster', async () => {
    const world = newWorld({ eks: true, settings: SWEEPER });
    peers.providerClassic(world, 'web', { tags: { 'berth/retained': 'true' } });
    world.cloud.eksClusters.delete('prod');
    await invoke(world);
    expect(lastMetric(world, METRIC.orphans)).toBe(0);
  });
});

describe("others' orphans", () => {
  const left = ({ logs }: World) =>
    logs
      .filter(({ message }) => message.startsWith('Left for'))
      .map(({ level, resource }) => `${level} ${String(resource)}`);
  async function minutesOf(world: World, seconds = 592) {
    const began = world.clock.now();
    await world.clock.run(sweep(world.runtime, 'test', { ...world.ctx, deadline: began + seconds * SECOND }));
    return (world.clock.now() - began) / MINUTE;
  }

  test("go although the queue fails, and berth's own are left to the reconciler", async () => {
    const world = await served(['own'], { settings: AT_ONCE });
    world.cluster.forceDelete('own');
    peers.providerClassic(world, 'web');
    const work = { send: () => Promise.reject(new Error('no queue')) };
    await expect(world.clock.run(sweep({ ...world.runtime, work }, 'test', world.ctx))).rejects.toThrow(
      'no queue',
    );
    expect([world.cloud.classicLoadBalancers.size, world.cloud.loadBalancers.size]).toEqual([0, 1]);
  });

  test("cost no second reading if only berth's own need anything", async () => {
    const world = await served(['own'], { settings: AT_ONCE });
    world.cluster.forceDelete('own');
    const before = world.cloud.calls.length;
    await invoke(world);
    expect(
      world.cloud.calls.slice(before).filter(({ action }) => action === 'DescribeSecurityGroups'),
    ).toHaveLength(1);
  });

  test('keep their marks in a sweep without includeForeign', async () => {
    const world = newWorld();
    peers.addService(world, 'web');
    peers.providerClassic(world, 'web', { tags: { 'berth/orphaned-at': 'then' } });
    await invoke(world);
    expect(world.cloud.writes).toEqual([]);
  });

  test.each([
    [592, 5],
    [90, 1],
  ])(
    'are waited for, with %i seconds left, for %i minutes, and not at all by a sweep that deletes no load balancer',
    async (seconds, minutes) => {
      const world = newWorld({ settings: { ...SWEEPER, ...AT_ONCE } });
      world.cloud.timing.interfacesLingerMs = 60 * MINUTE;
      const { group } = peers.providerClassic(world, 'web');
      peers.addService(world, 'live');
      peers.providerClassic(world, 'live');
      expect(await minutesOf(world, seconds)).toBeCloseTo(minutes, 1);
      expect(await minutesOf(world, seconds)).toBeCloseTo(0, 1);
      expect(left(world)).toEqual(Array(2).fill(`info ${group}`));
    },
  );

  test('that AWS will not delete are a warning', async () => {
    const world = newWorld({ settings: { ...SWEEPER, ...AT_ONCE } });
    const { name } = peers.providerClassic(world, 'web');
    world.cloud.fail('DeleteLoadBalancer', accessDenied('elb', 'DeleteLoadBalancer'), { times: Infinity });
    await invoke(world);
    expect(left(world)).toEqual([`warn ${name}`]);
  });

  test('all go if they are as many as the limit, although a listing still shows the deleted ones', async () => {
    const world = newWorld({ settings: { ...SWEEPER, ...AT_ONCE, maxDeletions: 1 } });
    const empty = contents(world);
    world.cloud.timing.interfacesLingerMs = MINUTE;
    peers.providerClassic(world, 'web');
    await world.clock.advance(MINUTE);
    world.cloud.lag.elb = { newMs: 0, staleChance: 1, staleMs: 30 * SECOND };
    await invoke(world);
    expect(contents(world)).toEqual(empty);
  });

  describe('of a cluster that was seen being deleted', () => {
    async function deleting() {
      const world = newWorld({ eks: true, settings: SWEEPER });
      peers.providerClassic(world, 'web');
      terminateInstances(world);
      world.cloud.addEksCluster('prod', { status: 'DELETING' });
      await invoke(world);
      await world.clock.advance(5 * MINUTE);
      return world;
    }

    test('are not waited for while it answers, or is in doubt, or past the end of the run', async () => {
      const world = await deleting();
      expect(await minutesOf(world)).toBeCloseTo(0, 1);
      world.cluster.outage(403);
      const began = world.clock.now();
      await expect(invoke(world)).rejects.toThrow('403');
      expect(world.clock.now() - began).toBeLessThan(MINUTE);
      world.cloud.eksClusters.delete('prod');
      expect(await minutesOf(world, 300)).toBeCloseTo(0, 1);
      expect(balancers(world)).toBe(1);
    });

    test('are waited for, interfaces included, once it is gone', async () => {
      const world = await deleting();
      world.cloud.timing.interfacesLingerMs = MINUTE;
      world.cloud.eksClusters.delete('prod');
      await invoke(world);
      expect(contents(world)).toEqual(contents(newWorld()));
    });

    test('cost no second reading once they are gone', async () => {
      const world = await deleting();
      world.cloud.eksClusters.delete('prod');
      await invoke(world);
      const before = world.cloud.calls.length;
      await invoke(world);
      expect(
        world.cloud.calls.slice(before).filter(({ action }) => action === 'DescribeSecurityGroups'),
      ).toHaveLength(1);
    });

    test('do not include a VPC that the deleted cluster was not in', async () => {
      const world = newWorld({ eks: true, settings: SWEEPER });
      peers.providerClassic(world, 'web');
      world.cloud.addEksCluster('prod', { status: 'DELETING', vpcId: 'vpc-0123456789abcdef0' });
      await invoke(world);
      expect(world.cloud.writes).toEqual([]);
    });

    test("include a rule that stands alone, on the word of the others' tags", async () => {
      const world = await deleting();
      peers.admit(world, '0.0.0.0/0', 'icmp', [3, 4], 'kubernetes.io/rule/nlb/mtu');
      peers.addNlb(world, 'untagged', peers.OWNED);
      world.cloud.eksClusters.delete('prod');
      await remove(world);
      expect(contents(world)).toEqual([...contents(newWorld()), 'nlb untagged'].sort());
    });
  });
});

test('a set that cannot be checked fails the sweep, after the others have been dealt with', async () => {
  const world = newWorld({ settings: { ...SWEEPER, ...AT_ONCE } });
  peers.controllerNlb(world, 'a');
  peers.providerClassic(world, 'b');
  world.cloud.fail('DescribeLoadBalancerAttributes', serverError(), { times: Infinity });
  await expect(invoke(world)).rejects.toThrow('InternalFailure');
  expect(balancers(world)).toBe(1);
});
