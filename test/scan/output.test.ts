import { expect, test } from '@jest/globals';
import { scanCsv } from '../../cli/output/scan-csv.ts';
import { scanText } from '../../cli/output/scan.ts';
import { scanReport } from '../../shared/commands/scan/report.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { leakyAccount } from '../../demo/world/leaky-account.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { World } from '../../demo/world/world.ts';
import { scanOf } from '../../demo/world/scanning.ts';

const textOf = async (world: World, screen = {}, all = false) =>
  scanText(await scanOf(world), { now: world.clock.now(), all }, screen);
const plain = (text: string) => text.replaceAll(new RegExp(String.raw`\u001b\[\d+m`, 'g'), '');

test('the text gives each leak with its age, traffic, cost and evidence, and ends with the totals', async () => {
  const world = await leakyAccount();
  const text = await textOf(world);
  expect(text).toMatch(/^Account 111122223333, us-east-1: 7 leaked load balancers, \$197.12 a month\n/);
  expect(text).toMatch(
    /probably-orphaned +Service shop\/cache +nlb k8s-shop-cache-\w+ +32d +37 +27.38\n +Service shop\/cache exists, but is of type ClusterIP/,
  );
  expect(text).toContain('Not listed: 2 load balancers in use.');
  expect(text).toMatch(/Total +7 +\d+ +\$197.12 +\$2,365.44$/);
  expect(await textOf(world, {}, true)).toMatch(/in-use +Service shop\/web .* 4.8M /);
});

test('it fits 80 columns, and its commands can be copied from there', async () => {
  const world = await leakyAccount();
  const text = plain(await textOf(world, { isTTY: true, columns: 80 }));
  expect(text.split('\n').filter((line) => line.length > 80)).toEqual([]);
  for (const { commands, findings } of (await scanOf(world)).clusters) {
    expect(text.replaceAll(/ \\\n +/g, ' ')).toContain(commands[0]!.join(' '));
    expect(text).toContain(findings[0]!.resources[0]!.name);
  }
});

test('only an account that was read in full, with nothing unknown, is called clean', async () => {
  const world = new World({ eks: true });
  expect(await textOf(world)).toMatch(/No leaks\.$/);
  peers.controllerNlb(world, 'web');
  world.cluster.outage(401);
  const silent = await scanOf(world);
  expect(silent.clusters).toMatchObject([
    { name: 'prod', state: 'silent', note: expect.stringContaining('401') },
  ]);
  expect(scanReport(silent).totals.unknown.loadBalancers).toBe(1);
  const text = await textOf(world);
  expect(text).toMatch(/prod in vpc-\w+: cannot tell\n.*401/);
  expect(text).toContain('cannot tell about 1 load balancer');
  expect(text).toMatch(/as far as berth can tell\.$/);
  world.cloud.fail('DescribeVpcs', accessDenied('ec2', 'DescribeVpcs'), { times: Infinity });
  expect(await textOf(world)).toMatch(
    /^Could not be read.*\n +account 111122223333, us-east-1: DescribeVpcs failed\. Unauth.*\n\nThe scan is incomplete\.$/,
  );
  expect(scanCsv(scanReport(await scanOf(world)))).toMatch(
    /\r\n111122223333,us-east-1,,,unread,.*Unauthorized/,
  );
});

test('Elastic IPs are named, and no command releases them', async () => {
  const world = new World({ nodes: 0 });
  const { arn } = peers.controllerNlb(world, 'web', { cluster: 'blue' });
  const [first, ...others] = world.cloud.loadBalancers.get(arn)!.mappings;
  const allocationId = world.cloud.addElasticIp();
  world.cloud.loadBalancers.update(arn, { mappings: [{ ...first!, allocationId }, ...others] });
  expect(scanReport(await scanOf(world)).findings[0]).toMatchObject({
    elasticIps: [allocationId],
    command: expect.not.stringContaining(allocationId),
  });
  const text = await textOf(world);
  expect(text).toContain(`Elastic IPs stay: ${allocationId}`);
  expect(text).toContain('1 Elastic IP would stay, at $3.65');
});

/** A security group's tags, unlike ELB's, may hold any text. */
async function taggedFor(cluster: string) {
  const world = new World({ nodes: 0 });
  peers.addGroup(
    world,
    'k8s-default-web-0',
    peers.MANAGED,
    peers.controllerTags('web', 'ManagedLBSecurityGroup', cluster),
  );
  return world;
}

test.each([
  ['=1+1', "'=1+1"],
  ['+a', "'+a"],
  ['-a', "'-a"],
  ['@SUM(A1)', "'@SUM(A1)"],
  [' =1', "' =1"],
  ['a;=1', "a;'=1"],
  ['\t=1', String.raw`\u{9}=1`],
  ['007', "'007"],
  ['1e5', "'1e5"],
  ['2026-01', "'2026-01"],
  ['mar-1', "'mar-1"],
  ['true', "'true"],
  ['a,"b"', '"a,""b"""'],
  ['ci-4711', 'ci-4711'],
  ['__proto__', '__proto__'],
])('in CSV the cluster %j stays text', async (cluster, cell) => {
  const csv = scanCsv(scanReport(await scanOf(await taggedFor(cluster))));
  expect(csv.split('\r\n')).toEqual([
    expect.stringMatching(/^account,region,vpcId,cluster,verdict,/),
    expect.stringContaining(`,${cell},probably-orphaned,`),
    '',
  ]);
});

test("an account's leading zero survives a spreadsheet", async () => {
  const world = await taggedFor('blue');
  world.cloud.accountId = '011122223333';
  expect(scanCsv(scanReport(await scanOf(world)))).toContain("\r\n'011122223333,");
});

test('a tag steers neither the terminal nor the command', async () => {
  const world = await taggedFor('x\u001b[2J\n$(reboot)');
  expect(await textOf(world)).toContain(String.raw`Cluster x\u{1b}[2J\u{a}$(reboot) in`);
  expect(scanReport(await scanOf(world)).findings[0]?.command).toMatch(
    /^aws ec2 delete-security-group --group-id sg-\w+ --region us-east-1$/,
  );
});
