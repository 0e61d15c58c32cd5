import { afterEach, expect, test } from '@jest/globals';
import { stripVTControlCharacters } from 'node:util';
import { sweepText } from '../../cli/output/sweep.ts';
import { table } from '../../cli/output/table.ts';
import { describeResources } from '../../shared/iam/policies.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { AT_ONCE, entryFor, look, newWorld, remove, served } from './fixture.ts';

const environment = { ...process.env };
afterEach(() => void (process.env = { ...environment }));

async function leaky() {
  const world = await served(['own'], { eks: true }, { scheme: 'internal' });
  world.cluster.forceDelete('own');
  peers.providerClassic(world, 'web');
  peers.addService(world, 'live');
  peers.controllerNlb(world, 'live');
  await world.clock.advance(3 * 24 * 60 * MINUTE);
  return world;
}

test('each load balancer has its cost, with its public addresses, and the orphans a total', async () => {
  const report = await look(await leaky());
  const costs = ['own', 'web', 'live'].map((name) => entryFor(report, name)?.resources[0]?.monthlyCost);
  expect(costs).toEqual([16.43, 29.2, 27.38]);
  expect(report.totals.orphaned).toMatchObject({ loadBalancers: 2, monthlyCost: 45.63 });
});

test('in a pipe a load balancer is one line, with its evidence, and the next step follows', async () => {
  const world = await leaky();
  const text = sweepText(await look(world), {}, world.clock.now(), {});
  expect(text).toMatch(
    /^orphaned +default\/web +cloud-provider +classic a\w+ +3d +29\.20 +the cluster answers that/m,
  );
  expect(text).toMatch(
    /^in-use +default\/live +lb-controller +nlb \S+ +3d +27\.38 +Service default\/live exists\n\n/m,
  );
  expect(text).toContain(
    'about $45.63 a month.\nNothing was changed. To remove them, add --delete --include-foreign.',
  );
});

test('on a narrow terminal every line fits, and nothing is lost', async () => {
  const world = await leaky();
  const text = stripVTControlCharacters(
    sweepText(await look(world), {}, world.clock.now(), { isTTY: true, columns: 80 }),
  );
  expect(text.split('\n').filter((line) => line.length > 80)).toEqual([]);
  expect(text).toMatch(/group sg-\w+\n {2}made by cloud-provider; the cluster answers/);
});

test('after marking, it says when to come back', async () => {
  const world = await leaky();
  const flags = { delete: true, includeForeign: true };
  const report = await remove(world, flags);
  expect(sweepText(report, flags, world.clock.now() + 30_000, {})).toContain('Run this again in 10m');
});

test('a tag cannot steer the terminal', async () => {
  const world = newWorld();
  const arn = peers.addNlb(world, 'site', peers.OWNED);
  world.cloud.loadBalancers.update(arn, { tags: { ...peers.OWNED, 'ingress.k8s.aws/stack': '\u001b[2J' } });
  for (const screen of [{}, { isTTY: true, columns: 80 }]) {
    expect(sweepText(await look(world), {}, 0, screen)).toContain('(\\u{1b}[2J)');
  }
});

test('the policy for reading orphans allows exactly the calls of a report', async () => {
  const world = await leaky();
  world.cloud.elb.RegisterTargets({
    TargetGroupArn: peers.providerNlb(world, 'other').targetGroup,
    Targets: [{ Id: world.cloud.addInstance().id }],
  });
  peers.providerClassic(world, 'older', { targets: [world.cloud.addInstance().id] });
  const before = world.cloud.calls.length;
  await look(world, AT_ONCE);
  const made = world.cloud.calls
    .slice(before)
    .map(
      ({ service, action }) => `${/elb|classic/.test(service) ? 'elasticloadbalancing' : service}:${action}`,
    );
  const { Action } = describeResources('sweep', { mode: 'sweeper', includeForeign: false });
  expect(new Set([...Action, 'eks:DescribeCluster'])).toEqual(new Set(made));
});

test('a table aligns its columns, and wraps the last one only on a terminal', () => {
  process.env.NO_COLOR = '1';
  const columns = ['NAME', { title: 'COST', align: 'right' as const }, 'WHY'];
  const why = 'word '.repeat(12).trim();
  const rows = [
    ['a', '1', why],
    ['longer', '10.00', ''],
  ];
  expect(table(columns, rows, {})).toBe(`NAME     COST  WHY\na           1  ${why}\nlonger  10.00`);
  expect(table(columns, rows, { isTTY: true, columns: 60 }).split('\n').slice(1, 3)).toEqual([
    `a           1  ${'word '.repeat(9).trim()}`,
    `${' '.repeat(15)}word word word`,
  ]);
});

test('a table has colours only on a terminal, and never under NO_COLOR', () => {
  const coloured = (isTTY: boolean) => table([''], [[{ text: 'x', style: 'red' }]], { isTTY }) !== 'x';
  Object.assign(process.env, { NO_COLOR: '', TERM: 'xterm' });
  expect([coloured(true), coloured(false)]).toEqual([true, false]);
  process.env.NO_COLOR = '1';
  expect(coloured(true)).toBe(false);
});
