import { ACMClient, ListCertificatesCommand } from '@aws-sdk/client-acm';
import * as ec2 from '@aws-sdk/client-ec2';
import {
  CreateLoadBalancerCommand,
  CreateTargetGroupCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { expect, test } from '@jest/globals';
import { CASES } from '../contract/cases.ts';
import { MOTO_DIFFERENCES } from '../contract/moto-differences.ts';
import { ROOT } from './harness/berth.ts';
import type { Env } from './harness/child.ts';
import { refuse } from './harness/faults.ts';
import { ACCOUNT, REGION } from './harness/moto.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 1 });

/** What `npm run contract` runs. */
function contract(world: World, flags: string[], env: Env = {}) {
  const target = ['--account', ACCOUNT, '--region', REGION, '--pause', '0'];
  const args = ['--import', 'tsx', 'test/contract/account/main.ts', ...target, ...flags];
  return world.spawn('contract', process.execPath, args, { cwd: ROOT, env });
}

/** Everything in the account, of the kinds that a run makes. */
async function holdings({ aws }: World) {
  const { Reservations } = await aws.ec2.send(new ec2.DescribeInstancesCommand({}));
  return [
    (await aws.ec2.send(new ec2.DescribeVpcsCommand({}))).Vpcs,
    (await aws.ec2.send(new ec2.DescribeSubnetsCommand({}))).Subnets,
    (await aws.ec2.send(new ec2.DescribeRouteTablesCommand({}))).RouteTables,
    (await aws.ec2.send(new ec2.DescribeInternetGatewaysCommand({}))).InternetGateways,
    (await aws.ec2.send(new ec2.DescribeSecurityGroupsCommand({}))).SecurityGroups,
    (await aws.ec2.send(new ec2.DescribeAddressesCommand({}))).Addresses,
    Reservations!.flatMap(({ Instances }) => Instances!).filter(({ State }) => State!.Name !== 'terminated'),
    (await new ACMClient(aws.config).send(new ListCertificatesCommand({}))).CertificateSummaryList,
    await aws.loadBalancers(),
    await aws.targetGroups(),
  ];
}

/** What the account's owner has, under the names that the cases use. */
async function furnish(world: World) {
  const { aws, network } = world;
  const Name = 'web';
  await aws.elb.send(
    new CreateLoadBalancerCommand({ Name, Type: 'network', Subnets: network.privateSubnets }),
  );
  await aws.elb.send(
    new CreateTargetGroupCommand({ Name, VpcId: network.vpcId, Protocol: 'TCP', Port: 30080 }),
  );
  await aws.ec2.send(new ec2.AllocateAddressCommand({ Domain: 'vpc' }));
  await aws.certificate('example.com');
  return holdings(world);
}

/** Sends a signal while AWS is carrying out the first such call, before the run has the reply. */
function signalDuring(
  world: World,
  action: string,
  run: ReturnType<typeof contract>,
  signal: NodeJS.Signals,
) {
  let sent = false;
  world.proxy.fault = async (call, forward) => {
    const reply = await forward();
    sent ||= call.action === action && run.process.kill(signal);
    // npm passes a Ctrl-C on, and people press it again.
    if (sent && call.action === 'DeleteVpc') run.process.kill(signal);
    return reply;
  };
}

test(
  'on moto every case holds but the listed ones, and the account ends as it began',
  inWorld(async (world) => {
    const before = await furnish(world);
    const { code, stdout } = await contract(world, ['--yes']).finish(400);
    const verdicts = Object.fromEntries(
      [...stdout.matchAll(/^(held|FAILED|unknown) +(.*)$/gm)].map(([, result, name]) => [name, result]),
    );
    expect(verdicts).toEqual({
      'May one DescribeTags mix load balancers, target groups and listeners?': 'held',
      'Does a repeated create put its tags on the existing resource?': 'held',
      'Does a target group whose targets are all initial get traffic?': 'unknown',
      'Are the targets of a group at weight 0 checked?': 'held',
      ...Object.fromEntries(CASES.map(([name]) => [name, 'held'])),
      ...Object.fromEntries(Object.keys(MOTO_DIFFERENCES).map((name) => [name, 'FAILED'])),
    });
    expect(code).toBe(1);
    // The stated cost rests on this.
    const creates = world.proxy.calls.filter(
      ({ action, status }) => action === 'CreateLoadBalancer' && status === 200,
    );
    expect(new Set(creates.map(({ params }) => params.Name)).size).toBeLessThanOrEqual(50);
    expect(await holdings(world)).toEqual(before);
  }),
  420_000,
);

test.each<[NodeJS.Signals, string]>([
  ['SIGINT', 'CreateListener'],
  ['SIGTERM', 'CreateVpc'],
  ['SIGHUP', 'RunInstances'],
])('%s during %s stops the run, which cleans up', (signal, action) =>
  inWorld(async (world) => {
    const before = await furnish(world);
    const run = contract(world, ['--yes', 'DescribeTags mix', 'initial', 'TLS']);
    signalDuring(world, action, run, signal);
    expect(await run.finish()).toMatchObject({
      code: 130,
      stdout: expect.stringMatching(/not run[^]*Nothing of the run/),
    });
    expect(await holdings(world)).toEqual(before);
  })(),
);

test(
  'the command that a killed run printed removes what it left, and says so if it cannot',
  inWorld(async (world) => {
    const before = await furnish(world);
    const run = contract(world, [
      '--yes',
      'initial',
      'Elastic IP',
      'deletion protection',
      'TLS listener reads',
    ]);
    signalDuring(world, 'AddListenerCertificates', run, 'SIGKILL');
    const flags = /--clean-up \w+/.exec((await run.finish()).stdout)![0].split(' ');
    expect(await holdings(world)).not.toEqual(before);

    world.proxy.fault = refuse('DescribeVpcs', 'ExpiredToken');
    expect(await contract(world, flags).finish()).toMatchObject({
      code: 3,
      stderr: expect.stringContaining(flags.join(' ')),
    });
    world.proxy.fault = refuse('DeleteSecurityGroup', 'DependencyViolation', { times: 2 });
    expect(await contract(world, flags).finish()).toMatchObject({ code: 0 });
    expect(await holdings(world)).toEqual(before);
  }),
);

test(
  'it makes nothing without --yes, in another account, or in CI with an endpoint that it does not know as loopback',
  inWorld(async (world) => {
    const refusals: [string[], Env, string][] = [
      [[], {}, 'under $2'],
      [['--yes', '--account', '999999999999'], {}, `for the account ${ACCOUNT}, not 999999999999`],
      [['--yes'], { CI: 'true', AWS_ENDPOINT_URL: `${world.proxy.url}/aws` }, 'In CI'],
    ];
    for (const [flags, env, message] of refusals) {
      expect(await contract(world, flags, env).finish()).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(message),
      });
    }
    expect(world.proxy.writes()).toEqual([]);
  }),
);
