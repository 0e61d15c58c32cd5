import { CloudFormationClient, CreateStackCommand } from '@aws-sdk/client-cloudformation';
import { CloudWatchClient, PutMetricAlarmCommand, PutMetricDataCommand } from '@aws-sdk/client-cloudwatch';
import { RevokeSecurityGroupIngressCommand } from '@aws-sdk/client-ec2';
import { CreateQueueCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { describe, expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { OUTPUT } from '../../shared/core/stack-names.ts';
import { METRIC, METRIC_NAMESPACE } from '../../shared/core/deployment.ts';
import { readXml } from '../cli/read-xml.ts';
import { berth, grantRole, ROOT, spawnBerth, startBerth, target } from './harness/berth.ts';
import { Child } from './harness/child.ts';
import { awsError, refuse } from './harness/faults.ts';
import { service } from './harness/manifests.ts';
import { program } from './harness/programs.ts';
import { untilServes } from './harness/traffic.ts';
import { until } from './harness/until.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 2 });
const CLI = join(ROOT, 'dist/cli/berth.js');

const as = (world: World, user: 'admin' | 'nobody') => ({
  env: { KUBECONFIG: world.cluster.api.kubeconfig(user) },
});

async function closeNodePorts({ aws, network }: World) {
  const [group] = await aws.securityGroups('group-id', [network.nodeGroup]);
  const IpPermissions = group!.IpPermissions!.filter(({ FromPort }) => FromPort === 30000);
  await aws.ec2.send(new RevokeSecurityGroupIngressCommand({ GroupId: network.nodeGroup, IpPermissions }));
}

describe('berth validate and berth status', () => {
  test(
    'wait for a new Service, then find the rule that somebody removed, and write nothing',
    inWorld(async (world) => {
      const report = join(world.cluster.api.dir, 'reports', 'berth.xml');
      const waitFlags = ['--wait', '60s', '--count', '2', '--interval', '200ms'];
      world.proxy.fault = refuse('DescribeVpcs', 'ExpiredToken', { times: 1 });
      const waiting = await spawnBerth(world, [
        'validate',
        ...target(world),
        'shop/web',
        ...waitFlags,
        '-o',
        'json',
      ]);
      await until('a round after the failed one', () => waiting.stderr.includes('no such Service'));
      expect(waiting.stderr).toContain('ExpiredToken');

      const controller = await startBerth(world);
      await world.cluster.createService(service('shop/web', { scheme: 'internet-facing' }));
      expect(JSON.parse(await waiting.output())).toMatchObject({
        passed: true,
        successes: 2,
        services: [{ namespace: 'shop', name: 'web', served: true, targets: { healthy: 2, total: 2 } }],
      });
      await untilServes(world, 'shop/web');
      await controller.stop();

      await closeNodePorts(world);
      const since = Date.now();
      const env = { BERTH_CLUSTER_NAME: world.clusterName, BERTH_VPC_ID: world.network.vpcId };
      const [table, tree, validation] = await Promise.all([
        berth(world, ['status'], { env }),
        berth(world, ['-n', 'shop', 'status', 'web'], { env }),
        berth(world, ['validate', '--wait', '1s', '--junit', report], { env }),
      ]);
      expect(table).toMatchObject({ code: 0, stderr: '' });
      expect(table.stdout).toMatch(
        /^shop +web +internet-facing +2\/2 +Serving +✗ target-firewall +berth-web-\S+$/m,
      );
      expect(tree.stdout).toContain(
        `└─ ✗ target firewall ${world.network.nodeGroup} (nodes): no rule admits tcp 3`,
      );
      expect(validation.code).toBe(1);
      expect(validation.stderr).toMatch(
        /berth: The wait ended. Last failure: shop\/web failed the target-firewall check/,
      );
      const { testcase, failure } = readXml(readFileSync(report, 'utf8'));
      expect(testcase).toHaveLength(9);
      expect(failure).toEqual([{ message: expect.stringContaining('no rule admits tcp 3') }]);
      expect(validation.stdout).toMatch(/berth\/Ready is out of date[^]*add its node rules/);
      expect(world.proxy.writes(since)).toEqual([]);
    }),
  );

  test(
    'with no Service pass, unless --strict; without the right to look they fail',
    inWorld(async (world) => {
      const validate = ['validate', ...target(world)];
      const [empty, strict, forbidden] = await Promise.all([
        berth(world, validate),
        berth(world, [...validate, '--strict']),
        berth(world, [...validate, '-o', 'json'], as(world, 'nobody')),
      ]);
      expect(empty).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('No Service has') });
      expect(strict).toMatchObject({ code: 1, stderr: expect.stringContaining('No Service has') });
      expect(forbidden.code).toBe(1);
      expect(JSON.parse(forbidden.stdout)).toMatchObject({
        passed: false,
        failure: expect.stringContaining('403'),
      });
    }),
  );

  test(
    'an interrupt ends the wait with 130 and a report that is not green',
    inWorld(async (world) => {
      const report = world.cluster.api.write('interrupted.xml', 'from an earlier run');
      const child = await spawnBerth(world, [
        'validate',
        ...target(world),
        'web',
        '--wait',
        '1h',
        '--junit',
        report,
      ]);
      await until('the first round', () => child.stderr.includes('no such Service'));
      expect(await child.stop('SIGINT')).toMatchObject({ code: 130 });
      expect(readXml(readFileSync(report, 'utf8')).failure).toEqual([
        { message: 'There is no such Service.' },
      ]);
    }),
  );
});

describe('berth doctor', () => {
  async function doctor(world: World, flags: string[], options?: Parameters<typeof berth>[2]) {
    const { code, stdout } = await berth(
      world,
      ['doctor', ...target(world), '-o', 'json', ...flags],
      options,
    );
    const findings: { check: string; verdict: string }[] = JSON.parse(stdout).findings;
    return { code, ...Object.fromEntries(findings.map((each) => [each.check, each])) };
  }

  test(
    "asks about berth's group, not about the administrator, and says when it may not ask",
    inWorld(async (world) => {
      await grantRole(world.cluster);
      const asBoth = () =>
        Promise.all([doctor(world, ['--no-stack'], as(world, 'admin')), doctor(world, ['--no-stack'])]);
      expect(await asBoth()).toMatchObject([
        { code: 0, rbac: { verdict: 'pass' } },
        { code: 3, rbac: { verdict: 'unknown', message: expect.stringContaining('lack of permission') } },
      ]);

      const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/berth';
      const { rules } = await world.cluster.send('GET', role);
      const fewer = rules.filter(({ verbs }: { verbs: string[] }) => !verbs.includes('patch'));
      await world.cluster.send('PATCH', role, { rules: fewer });
      const rbac = {
        verdict: 'fail',
        message: 'The group berth may not patch services/status, patch pods/status.',
        remedy: 'berth rbac | kubectl apply -f -',
      };
      try {
        expect(await asBoth()).toMatchObject([
          { code: 1, rbac },
          { code: 1, rbac },
        ]);
      } finally {
        await world.cluster.send('PATCH', role, { rules });
      }
    }),
  );

  test(
    "reads a stack's outputs, heartbeat, dead letters and alarms",
    inWorld(async (world) => {
      expect(await doctor(world, [])).toMatchObject({ code: 1, stack: { verdict: 'fail' } });

      const { config } = world.aws;
      const [sqs, cloudWatch] = [
        new SQSClient({ ...config, useQueueUrlAsEndpoint: false }),
        new CloudWatchClient(config),
      ];
      const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: 'edge-dead-letters' }));
      await sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: 'given up' }));
      const metric = {
        MetricName: METRIC.watchAlive,
        Dimensions: [{ Name: 'cluster', Value: world.clusterName }],
      };
      const Namespace = METRIC_NAMESPACE;
      await cloudWatch.send(new PutMetricDataCommand({ Namespace, MetricData: [{ ...metric, Value: 1 }] }));
      await cloudWatch.send(
        new PutMetricAlarmCommand({
          AlarmName: 'edge-sweep-failing',
          Namespace,
          ...metric,
          Statistic: 'Sum',
          Period: 60,
          EvaluationPeriods: 1,
          Threshold: 1,
          ComparisonOperator: 'LessThanThreshold',
        }),
      );
      const outputs = {
        [OUTPUT.version]: '0.0.1',
        [OUTPUT.clusterName]: world.clusterName,
        [OUTPUT.vpcId]: world.network.vpcId,
        [OUTPUT.mode]: 'controller',
        [OUTPUT.deadLetterQueues]: QueueUrl,
      };
      const Outputs = Object.fromEntries(Object.entries(outputs).map(([key, Value]) => [key, { Value }]));
      const TemplateBody = JSON.stringify({ Resources: {}, Outputs });
      await new CloudFormationClient(config).send(
        new CreateStackCommand({ StackName: 'edge', TemplateBody }),
      );

      world.proxy.fault = (call, forward) =>
        call.action === 'DescribeAccountLimits' ? awsError(call, 'AccessDenied', 403) : forward();
      expect(await doctor(world, ['--stack', 'edge'], as(world, 'admin'))).toMatchObject({
        code: 1,
        quotas: { verdict: 'unknown' },
        stack: { verdict: 'warn', message: expect.stringContaining('runs berth 0.0.1') },
        watcher: { verdict: 'pass' },
        'dead-letters': { verdict: 'fail', message: 'edge-dead-letters holds 1 message.' },
        alarms: { verdict: 'pass' },
      });
    }),
  );
});

describe('the command line', () => {
  test(
    'needs no --vpc-id once EKS knows the cluster',
    inWorld(async (world) => {
      const status = ['status', '--cluster-name', world.clusterName];
      expect(await berth(world, status)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('Pass --vpc-id'),
      });

      // moto does not work out a cluster's VPC from its subnets.
      const cluster = { name: world.clusterName, resourcesVpcConfig: { vpcId: world.network.vpcId } };
      const reply = {
        status: 200,
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ cluster }),
      };
      world.proxy.fault = (call, forward) => (call.action === 'DescribeCluster' ? reply : forward());
      await world.cluster.createService(service('web'));
      expect((await berth(world, [...status, 'web'])).stdout).toContain(
        `none for this Service in ${world.network.vpcId}`,
      );
    }),
  );

  test(
    'takes the credentials and the region of --profile, and no others if it does not exist',
    inWorld(async (world) => {
      const profile =
        '[profile ops]\nregion = us-east-1\naws_access_key_id = ops\naws_secret_access_key = test\n';
      const env = { AWS_CONFIG_FILE: world.cluster.api.write('aws-config', profile), AWS_REGION: undefined };
      const status = ['status', ...target(world), '--profile'];
      const [good, mistyped] = await Promise.all([
        berth(world, [...status, 'ops'], { env }),
        berth(world, [...status, 'osp', '--region', 'us-east-1'], { env }),
      ]);
      expect(good.code).toBe(0);
      expect(mistyped).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/^berth: No AWS credentials .*osp.*\n$/),
      });
      expect(new Set(world.proxy.calls.map(({ caller }) => caller))).toEqual(new Set(['ops']));
    }),
  );

  const run = (...args: string[]) => new Child('berth', program('node24'), [CLI, ...args]);

  test.each([
    ['valdiate', 'Did you mean validate'],
    ['status', 'BERTH_CLUSTER_NAME'],
    ['validate --wait 15', 'with its unit'],
    ['validate --count 3', '--count needs --wait'],
    ['validate --wait 1m --count 0', 'a whole number from 1'],
    ['doctor --output yaml', 'text, json'],
  ])('"berth %s" exits 2 with a remedy and no stack trace', async (line, remedy) => {
    const { code, stdout, stderr } = await run(...line.split(' ')).finish();
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(remedy);
    expect(stderr).not.toMatch(/^\s+at |Warning/m);
  });

  test('ends quietly when nobody reads its output', async () => {
    const child = run('--help');
    child.process.stdout.destroy();
    expect(await child.finish()).toMatchObject({ code: 0, stderr: '' });
  });
});
