import { CloudWatchClient, PutMetricDataCommand } from '@aws-sdk/client-cloudwatch';
import { CreateLoadBalancerCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import {
  CreateAccountCommand,
  CreateOrganizationCommand,
  OrganizationsClient,
} from '@aws-sdk/client-organizations';
import { expect, test } from '@jest/globals';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toPairs } from '../../shared/aws/pairs.ts';
import type { ScanReport } from '../../shared/commands/scan/report.ts';
import { berth, BERTH, grantRole, ROOT, target } from './harness/berth.ts';
import { refuse } from './harness/faults.ts';
import { scaleToZero } from './harness/scaling.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const withWorld = worldPerTest({ nodes: 1 });
const inWorld = (body: (world: World) => Promise<void>) =>
  withWorld(async (world) => {
    await grantRole(world.cluster, ['--mode', 'sweeper', '--include-ingress']);
    await body(world);
  });

/** As AWS Load Balancer Controller tags one. */
async function leave(world: World, cluster: string, prefix: string, object: string) {
  const tags = {
    'elbv2.k8s.aws/cluster': cluster,
    [`${prefix}/stack`]: object,
    [`${prefix}/resource`]: 'LoadBalancer',
  };
  const input = {
    Name: `k8s-${object.replace('/', '-')}-${cluster}`,
    Type: prefix.startsWith('ingress') ? ('application' as const) : ('network' as const),
    Subnets: world.network.publicSubnets,
    Tags: toPairs(tags),
  };
  return (await world.aws.elb.send(new CreateLoadBalancerCommand(input))).LoadBalancers![0]!;
}

async function scan(world: World, flags: string[] = []) {
  const { stdout, code } = await berth(world, ['scan', '--output', 'json', ...flags]);
  return { ...(JSON.parse(stdout) as ScanReport), code };
}

test(
  'a scan with no flags finds the leaks without a write, and a shell can run the commands that it prints',
  inWorld(async (world) => {
    const spec = {
      ingressClassName: 'alb',
      defaultBackend: { service: { name: 'web', port: { number: 80 } } },
    };
    const metadata = { name: 'live', annotations: { 'alb.ingress.kubernetes.io/group.name': 'public' } };
    await world.cluster.send('POST', '/apis/networking.k8s.io/v1/namespaces/default/ingresses', {
      metadata,
      spec,
    });
    await world.cluster.createService({ metadata: { name: 'cache' }, spec: { ports: [{ port: 80 }] } });
    await leave(world, 'e2e', 'ingress.k8s.aws', 'public');
    await leave(world, 'e2e', 'ingress.k8s.aws', 'default/old');
    await leave(world, 'e2e', 'gateway.k8s.aws.nlb', 'default/edge');
    await leave(world, 'blue', 'ingress.k8s.aws', 'shop/ui');
    await leave(world, 'paused', 'service.k8s.aws', 'shop/web');
    const { LoadBalancerArn } = await leave(world, 'e2e', 'service.k8s.aws', 'default/cache');
    const Dimensions = [{ Name: 'LoadBalancer', Value: LoadBalancerArn!.split(':loadbalancer/')[1] }];
    const MetricData = [
      { MetricName: 'NewFlowCount', Dimensions, Value: 42, Timestamp: new Date(Date.now() - 3_600_000) },
    ];
    await new CloudWatchClient(world.aws.config).send(
      new PutMetricDataCommand({ Namespace: 'AWS/NetworkELB', MetricData }),
    );
    await scaleToZero(world, 'paused');

    const { findings, unread, code } = await scan(world);
    expect(Object.fromEntries(findings.map(({ name, verdict }) => [name, verdict]))).toEqual({
      public: 'in-use',
      'default/old': 'orphaned',
      'default/edge': 'orphaned',
      'default/cache': 'probably-orphaned',
      'shop/ui': 'probably-orphaned',
      'shop/web': 'unknown',
    });
    expect(findings.find(({ name }) => name === 'default/cache')?.traffic).toMatchObject({ count: 42 });
    expect([unread, code]).toEqual([[], 0]);
    expect(world.proxy.writes().filter(({ caller }) => caller === BERTH)).toEqual([]);
    expect((await scan(world, ['--fail-on', 'orphaned'])).code).toBe(1);

    const { stdout } = await berth(world, ['scan']);
    const commands = stdout
      .match(/^ +berth (sweep|teardown)(.*\\\n)*.*/gm)!
      .map((each) => each.replace('teardown', 'teardown --yes'));
    const script = ['berth() { "$NODE" "$CLI" "$@"; }', ...commands].join('\n');
    const env = {
      NODE: process.execPath,
      CLI: join(ROOT, 'dist/cli/berth.js'),
      KUBECONFIG: world.cluster.api.kubeconfig('berth'),
    };
    await world.spawn('the printed commands', 'sh', ['-ec', script], { env }).output();
    expect(await world.leftovers()).toEqual([
      'load balancer k8s-public-e2e',
      'load balancer k8s-shop-web-paused',
    ]);
    expect((await scan(world, ['--fail-on', 'probably-orphaned'])).code).toBe(0);
  }),
);

test(
  "an organization's accounts are read through the role, and a refusal makes the exit code 1",
  inWorld(async (world) => {
    await leave(world, 'blue', 'service.k8s.aws', 'shop/web');
    const organizations = new OrganizationsClient(world.aws.config);
    await organizations.send(new CreateOrganizationCommand({}));
    const created = await organizations.send(
      new CreateAccountCommand({ AccountName: 'dev', Email: 'dev@example.com' }),
    );
    const flags = ['--organization', '--role', 'ReadOnly', '--region', 'us-east-1,eu-west-1'];

    const { stdout, code } = await berth(world, ['scan', ...flags], { env: { KUBECONFIG: '/dev/null' } });
    expect([stdout, code]).toEqual([expect.stringMatching(/Read 2 regions in 2 accounts[^]*Total +1 /), 0]);
    expect(world.proxy.calls.filter(({ action }) => action === 'AssumeRole')).toHaveLength(1);

    world.proxy.fault = refuse('AssumeRole', 'AccessDenied', { status: 403 });
    expect(await scan(world, flags)).toMatchObject({
      code: 1,
      findings: [{ verdict: 'probably-orphaned' }],
      unread: [
        { account: created.CreateAccountStatus!.AccountId, reason: expect.stringContaining('AccessDenied') },
      ],
    });
  }),
);

test(
  'a profile with mfa_serial asks for its code once, on stderr',
  inWorld(async (world) => {
    const directory = mkdtempSync(join(tmpdir(), 'berth-mfa-'));
    const env = { AWS_CONFIG_FILE: join(directory, 'config'), AWS_ACCESS_KEY_ID: undefined };
    const role = (name: string) =>
      `[profile ${name}]\nrole_arn=arn:aws:iam::123456789012:role/${name}\nsource_profile=me\nmfa_serial=device-${name}\n`;
    const me = '[profile me]\naws_access_key_id=me\naws_secret_access_key=test\n';
    writeFileSync(env.AWS_CONFIG_FILE, me + role('dev') + role('prod'));
    const run = async (flags: string[], input: string, more = {}) => {
      const first = world.proxy.calls.length;
      const outcome = await berth(world, ['scan', '-o', 'json', ...flags], {
        env: { ...env, ...more },
        input,
      });
      const logins = world.proxy.calls.slice(first).filter(({ action }) => action === 'AssumeRole');
      return { ...outcome, codes: logins.map(({ params }) => `${params.SerialNumber} ${params.TokenCode}`) };
    };
    try {
      const both = await run(['--profile', 'dev,prod'], '111111\n222222\n');
      expect(both).toMatchObject({ code: 0, codes: ['device-dev 111111', 'device-prod 222222'] });
      expect([JSON.parse(both.stdout).unread, both.stderr]).toEqual([
        [],
        expect.stringContaining('device-dev'),
      ]);
      expect(await run([], '333333', { AWS_PROFILE: 'dev' })).toMatchObject({
        code: 0,
        codes: ['device-dev 333333'],
      });
      expect(await run(['--profile', 'dev,prod'], '444444\n')).toMatchObject({
        code: 1,
        codes: ['device-dev 444444'],
      });
      expect(await run(['--profile', 'dev'], '')).toMatchObject({ code: 2, codes: [] });
    } finally {
      rmSync(directory, { recursive: true });
    }
  }),
);

test(
  'a mistake in the flags gets its remedy, and no call',
  inWorld(async (world) => {
    const mistakes: [string, RegExp][] = [
      ['scan --organization', /needs --role/],
      ['scan --role ReadOnly', /is for --organization/],
      ['scan --organization --role arn:aws:iam::111122223333:role/x', /not its ARN/],
      ['scan --region all', /--all-regions/],
      ['scan --context typo', /one of: e2e/],
      ['scan --profile typo', /Check --profile/],
      ['sweep --cluster-name e2e --include-unused', /needs --only/],
    ];
    for (const [command, remedy] of mistakes) {
      expect(await berth(world, command.split(' '))).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(remedy),
      });
    }
    expect(world.proxy.calls.filter(({ caller }) => caller === BERTH)).toEqual([]);
  }),
);

test(
  'doctor checks the rights for Ingresses on request, and its remedy keeps them',
  inWorld(async (world) => {
    const env = { KUBECONFIG: world.cluster.api.kubeconfig('admin') };
    const rbac = async (...flags: string[]) => {
      const { stdout } = await berth(
        world,
        ['doctor', ...target(world), '--no-stack', '-o', 'json', ...flags],
        { env },
      );
      return JSON.parse(stdout).findings.find(({ check }: { check: string }) => check === 'rbac');
    };
    expect((await rbac('--mode', 'sweeper')).message).toContain('all 4 rights');
    expect((await rbac('--mode', 'sweeper', '--include-ingress')).message).toContain('all 7 rights');
    expect((await rbac('--include-ingress')).remedy).toBe(
      'berth rbac --include-ingress | kubectl apply -f -',
    );
  }),
);
