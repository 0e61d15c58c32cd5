import { beforeEach, describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { ConfigurationError } from '../../shared/core/failure.ts';
import { scanReport } from '../../shared/commands/scan/report.ts';
import type { ScanRequest } from '../../shared/commands/scan/scan.ts';
import { accessDenied, type FakeCloud } from '../../demo/world/cloud.ts';
import { controllerAlb } from '../../demo/world/ingresses.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { World } from '../../demo/world/world.ts';
import { loginTo, scanOf } from '../../demo/world/scanning.ts';
import { addCloud } from './fixture.ts';

const [OURS, THEIRS] = ['111122223333', '444455556666'];
const DEAD = { cluster: 'blue', targets: [], groups: [] };

let world: World;
let clouds: FakeCloud[];
beforeEach(() => {
  world = new World({ nodes: 0 });
  clouds = [];
});

function leaking(account: string, region: string, count: number) {
  const cloud = addCloud(world, account, region);
  cloud.quotas.loadBalancers = Infinity;
  for (let index = 0; index < count; index++) {
    peers.controllerNlb({ cloud, cluster: world.cluster }, `web-${index}`, DEAD);
  }
  clouds.push(cloud);
  return cloud;
}

const login = (home: FakeCloud, profile?: string, assumed?: string[]) => ({
  profile,
  open: async () => loginTo(home, clouds, assumed),
});
const deny = (cloud: FakeCloud, action: string) =>
  cloud.fail(action, accessDenied('elb', action), { times: Infinity });

async function run(request: Partial<ScanRequest>) {
  const { clusters, unread, read } = await scanOf(world, [], request);
  return { places: clusters.map(({ account, region }) => `${account} ${region}`), unread, read };
}

test('every enabled region is read, the most expensive first, and one that refuses stops no other', async () => {
  const home = leaking(OURS, 'us-east-1', 1);
  leaking(OURS, 'eu-west-1', 2);
  deny(leaking(OURS, 'eu-north-1', 3), 'DescribeTags');
  home.enabledRegions = ['us-east-1', 'eu-north-1', 'eu-west-1'];
  const { places, unread, read } = await run({ logins: [login(home)], regions: 'all' });
  expect(places).toEqual([`${OURS} eu-west-1`, `${OURS} us-east-1`]);
  expect(unread).toEqual([
    { account: OURS, region: 'eu-north-1', profile: null, reason: expect.stringContaining('DescribeTags') },
  ]);
  expect(read).toHaveLength(2);
});

test.each([
  'GetCallerIdentity',
  'DescribeRegions',
  'DescribeLoadBalancers',
  'DescribeTargetGroups',
  'DescribeVpcs',
  'DescribeSecurityGroups',
])('a denied %s is never a clean region', async (action) => {
  const home = leaking(OURS, 'us-east-1', 0);
  deny(home, action);
  expect(await run({ logins: [login(home)], regions: 'all' })).toMatchObject({
    read: [],
    unread: [{ reason: expect.stringContaining(action) }],
  });
});

test('two profiles for one account count once, and one that cannot log in stops no other', async () => {
  const [ours, theirs] = [leaking(OURS, 'us-east-1', 1), leaking(THEIRS, 'us-east-1', 2)];
  const broken = { profile: 'old', open: () => Promise.reject(new ConfigurationError('No AWS credentials')) };
  const logins = [broken, login(ours, 'admin'), login(ours, 'viewer'), login(theirs, "the team's")];
  const { findings, unread } = scanReport(await scanOf(world, [], { logins }));
  expect(
    findings.map(({ account, command }) => [account, /--profile (.*) --include-foreign/.exec(command!)?.[1]]),
  ).toEqual([...Array(2).fill([THEIRS, String.raw`'the team'\''s'`]), [OURS, 'admin']]);
  expect(unread).toEqual([{ account: null, region: null, profile: 'old', reason: 'No AWS credentials' }]);
});

describe('an organization', () => {
  test('has the role assumed in each active account but its own, and one without the role is unread', async () => {
    const home = leaking(OURS, 'us-east-1', 1);
    leaking(THEIRS, 'us-east-1', 2);
    home.pageSize = 2;
    home.members = [
      { Id: OURS, State: 'ACTIVE' },
      { Id: '777777777777', State: 'SUSPENDED', Status: 'ACTIVE' },
      { Id: THEIRS, State: 'ACTIVE' },
      { Id: '888888888888', Status: 'ACTIVE' },
    ];
    const assumed: string[] = [];
    const { places, unread } = await run({ logins: [login(home, undefined, assumed)], role: 'ops/ReadOnly' });
    expect(assumed).toEqual([THEIRS, '888888888888'].map((id) => `arn:aws:iam::${id}:role/ops/ReadOnly`));
    expect(places).toEqual([`${THEIRS} us-east-1`, `${OURS} us-east-1`]);
    expect(unread).toMatchObject([
      { account: '888888888888', region: null, reason: expect.stringContaining('AssumeRole') },
    ]);
  });

  test("that cannot be listed is unread, and the caller's own account is still scanned", async () => {
    const { places, unread } = await run({
      logins: [login(leaking(OURS, 'us-east-1', 1))],
      role: 'ReadOnly',
    });
    expect([places.length, unread[0]?.reason]).toEqual([
      1,
      expect.stringMatching(/could not be listed.*not a member/),
    ]);
  });
});

test("each region gets half of ELB's rate limit, and they run side by side", async () => {
  const regions = ['us-east-1', 'eu-west-1'];
  for (const region of regions) {
    Object.assign(leaking(OURS, region, 50), { throttling: true, latencyMs: 100 });
  }
  const began = world.clock.now();
  await run({ logins: [login(clouds[0]!)], regions });
  for (const { calls } of clouds) {
    const times = calls.filter(({ service }) => /elb|classic/.test(service)).map(({ time }) => time);
    expect(times.length).toBeGreaterThan(100);
    expect(times.filter((time, index) => index >= 21 + (5 * (time - began)) / SECOND)).toEqual([]);
    expect(times[0]! - began).toBeLessThan(SECOND);
  }
});

describe('traffic', () => {
  const DAY = 24 * 60 * MINUTE;
  const trafficOf = async () =>
    Object.fromEntries(
      scanReport(await scanOf(world, [])).findings.map(({ name, traffic }) => [name, traffic]),
    );
  const publish = (metric: string, value: number, daysAgo = 1) =>
    world.cloud.dataPoints.push({ metric, value, at: world.clock.now() - daysAgo * DAY });
  const dimension = ({ arn }: { arn: string }) => `LoadBalancer=${/(net|app)\/.*/.exec(arn)![0]}`;

  test("is the last week's, from the metrics of each type", async () => {
    const nlb = dimension(peers.controllerNlb(world, 'busy', DEAD));
    for (const daysAgo of [1, 6, 8]) publish(`AWS/NetworkELB NewFlowCount ${nlb}`, 50, daysAgo);
    publish(`AWS/NetworkELB ActiveFlowCount ${dimension(peers.controllerNlb(world, 'long', DEAD))}`, 3);
    publish(`AWS/ApplicationELB RequestCount ${dimension(controllerAlb(world, 'site', DEAD))}`, 7);
    publish(
      `AWS/ApplicationELB ActiveConnectionCount ${dimension(controllerAlb(world, 'redirect', DEAD))}`,
      7,
    );
    publish(`AWS/ELB RequestCount LoadBalancerName=${peers.providerClassic(world, 'old', DEAD).name}`, 9);
    peers.controllerNlb(world, 'idle', DEAD);
    expect(await trafficOf()).toMatchObject({
      'default/busy': { days: 7, count: 100, active: true },
      'default/long': { count: 0, active: true },
      site: { count: 7 },
      redirect: { count: 0, active: true },
      'default/old': { count: 9 },
      'default/idle': { count: 0, active: false },
    });
  });

  test.each<[string, () => unknown]>([
    ['denies the call', () => deny(world.cloud, 'GetMetricData')],
    [
      'withholds the metric',
      () =>
        world.cloud.intercept(async ({ action, input }, proceed) =>
          action === 'GetMetricData'
            ? {
                MetricDataResults: input.MetricDataQueries.map(({ Id }: any) => ({
                  Id,
                  StatusCode: 'Forbidden',
                  Values: [],
                })),
              }
            : proceed(),
        ),
    ],
  ])('is null and not zero, and nothing is unread, if CloudWatch %s', async (_, arrange) => {
    peers.controllerNlb(world, 'web', DEAD);
    arrange();
    expect(scanReport(await scanOf(world, []))).toMatchObject({ findings: [{ traffic: null }], unread: [] });
  });
});
