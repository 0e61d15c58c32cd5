import { beforeEach, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { ConfigurationError } from '../../shared/core/failure.ts';
import { OUTPUT } from '../../shared/core/stack-names.ts';
import { version } from '../../shared/core/version.ts';
import {
  type DoctorConnections,
  examine,
  type ExamineOptions,
} from '../../shared/commands/doctor/examine.ts';
import { locate } from '../../cli/connect/vpc.ts';
import type { Transport } from '../../shared/kube/transport.ts';
import { accessDenied, awsError } from '../../demo/world/cloud.ts';
import { launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { World } from '../../demo/world/world.ts';
import { synthesize } from '../infra/synthesize.ts';
import { resources } from '../infra/template.ts';

// The reviews of RBAC are tested against the real API server.

let world: World;
let stack: { StackStatus: string; CreationTime: Date; outputs: Record<string, string> };
let heartbeats: number[];
let deadLetters: number;
let published: object[];
let alarms: { AlarmName: string; StateValue: string }[];
/** What the stack's services answer instead, by command. */
let refusals: Record<string, Error>;

const WITH_POD = { selector: { app: 'web' } };
const minutesAgo = (minutes: number) => new Date(world.clock.now() - minutes * MINUTE);

beforeEach(() => {
  world = new World();
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  const outputs = {
    [OUTPUT.version]: version(),
    [OUTPUT.clusterName]: 'prod',
    [OUTPUT.vpcId]: world.cloud.layout.vpcId,
    [OUTPUT.mode]: 'controller',
    [OUTPUT.watchFunction]: 'berth-prod-watch',
    [OUTPUT.deadLetterQueues]: 'https://sqs.invalid/1/dead-letters.fifo,https://sqs.invalid/1/dead-letters',
  };
  stack = { StackStatus: 'UPDATE_COMPLETE', CreationTime: minutesAgo(600), outputs };
  [heartbeats, deadLetters, refusals, published] = [[12, 2, 7], 0, {}, []];
  alarms = [{ AlarmName: 'berth-prod-sweep-failing', StateValue: 'OK' }];
});

const ANSWERS: Record<string, (input: any) => object> = {
  GetParametersByPathCommand: () => ({
    Parameters: published.map((each, index) => ({
      Name: `/berth/prod/${index}`,
      Value: JSON.stringify(each),
      LastModifiedDate: minutesAgo(600),
    })),
  }),
  DescribeStacksCommand: () => ({
    Stacks: [
      {
        ...stack,
        Outputs: Object.entries(stack.outputs).map(([OutputKey, OutputValue]) => ({
          OutputKey,
          OutputValue,
        })),
      },
    ],
  }),
  // The heartbeats are those of the stack berth-prod.
  GetMetricStatisticsCommand: ({ Dimensions: [, named] }) => ({
    Datapoints: (named?.Value === 'twin' ? [] : heartbeats).map((minutes) => ({
      Sum: 1,
      Timestamp: minutesAgo(minutes),
    })),
  }),
  GetQueueAttributesCommand: ({ QueueUrl }) => ({
    Attributes: { ApproximateNumberOfMessages: String(QueueUrl.endsWith('.fifo') ? 0 : deadLetters) },
  }),
  DescribeAlarmsCommand: ({ AlarmNames }) => ({
    MetricAlarms: alarms.filter(({ AlarmName }) => AlarmNames.includes(AlarmName)),
  }),
};

const stackClient: any = {
  async send({ constructor: { name }, input }: any) {
    if (refusals[name]) throw refusals[name];
    return ANSWERS[name]!(input);
  },
};

async function* allowed() {
  yield '{"status": {"allowed": true}}';
}

async function doctor(options: Partial<ExamineOptions> = {}, access: Partial<DoctorConnections> = {}) {
  const transport: Transport = async (request) =>
    request.path.endsWith('/subjectaccessreviews')
      ? { status: 201, body: allowed() }
      : world.cluster.transport(request);
  const clients = async () => ({
    ...world.runtime.clients,
    cloudFormation: stackClient,
    cloudWatch: stackClient,
    sqs: stackClient,
    ssm: stackClient,
  });
  const kube = () => ({ server: 'https://cluster.invalid', transport });
  const target = { clusterName: 'prod', vpcId: world.cloud.layout.vpcId, ...options };
  const findings = await world.clock.run(
    examine(target, { clients, kube, locate: (aws) => locate(aws, target), ...access }, world.ctx),
  );
  const others = findings.filter(({ verdict }) => verdict !== 'pass');
  return {
    findings,
    notPassing: Object.fromEntries(others.map(({ check, verdict }) => [check, verdict])),
    text: others.map(({ message, remedy = '' }) => `${message} ${remedy}`).join('\n'),
  };
}

async function expectOnly(notPassing: object, text: RegExp | string, ...args: Parameters<typeof doctor>) {
  const found = await doctor(...args);
  expect(found.notPassing).toEqual(notPassing);
  expect(found.text).toMatch(text);
}

const failWith = (message: string) => () => {
  throw new ConfigurationError(message);
};
const BEHIND_STACK = { watcher: 'unknown', 'dead-letters': 'unknown', alarms: 'unknown' };
const BEHIND_VPC = {
  subnets: 'unknown',
  nodes: 'unknown',
  quotas: 'unknown',
  services: 'unknown',
  tls: 'unknown',
};

test('a parameter that cannot be read is a warning that names it', async () => {
  published = [{ note: 'edited by hand' }];
  await expectOnly({ stack: 'warn' }, '/berth/prod/0');
});

test('the listeners that accept old TLS are listed', async () => {
  const policies = { old: '2016-08', older: 'TLS13-1-1-2021-06', new: 'TLS13-1-2-2021-06' };
  await world.start();
  for (const [name, policy] of Object.entries(policies)) {
    const annotations = {
      'ssl-cert': world.cloud.addCertificate(),
      'ssl-negotiation-policy': `ELBSecurityPolicy-${policy}`,
    };
    world.cluster.apply(serviceManifest(name, WITH_POD, annotations));
  }
  await world.settle();
  await expectOnly({ tls: 'warn' }, /1\.1: default\/old:80 \S+, default\/older:80 \S+\)\./);
});

test('a sound installation passes every check, and nothing is written', async () => {
  const { findings, notPassing } = await doctor();
  expect(notPassing).toEqual({});
  expect(findings).toContainEqual({
    check: 'watcher',
    verdict: 'pass',
    message: 'watch last reported 2 minutes ago.',
  });
  expect([world.cloud.writes, world.cloud.gaps]).toEqual([[], []]);
});

test("another stack's heartbeat does not count for one that has metrics of its own", () => {
  stack.outputs[OUTPUT.metricStack] = 'twin';
  return expectOnly({ watcher: 'fail' }, 'has not reported');
});

describe('access', () => {
  test('without credentials the cluster is still checked', () =>
    expectOnly(
      { credentials: 'fail', vpc: 'unknown', stack: 'unknown', ...BEHIND_VPC, ...BEHIND_STACK },
      'No AWS credentials',
      {},
      { clients: failWith('No AWS credentials') },
    ));

  test('without a kubeconfig the account is still checked', () =>
    expectOnly(
      { cluster: 'fail', rbac: 'unknown', nodes: 'unknown', services: 'unknown', tls: 'unknown' },
      'No kubeconfig',
      {},
      { kube: failWith('No kubeconfig') },
    ));

  test('a cluster that does not answer is named', async () => {
    world.cluster.outage('refused');
    await expectOnly(
      { cluster: 'fail', rbac: 'unknown', nodes: 'unknown', services: 'unknown', tls: 'unknown' },
      'Cannot reach https://cluster.invalid',
    );
  });

  test("without --vpc-id the VPC is EKS's, and a context for another server gets a warning", async () => {
    await expectOnly({ vpc: 'fail', ...BEHIND_VPC }, /EKS has no cluster prod.*Pass --vpc-id/, {
      vpcId: undefined,
    });
    world.cloud.addEksCluster('prod');
    await expectOnly({ cluster: 'warn' }, 'but the EKS cluster prod is at', { vpcId: undefined });
  });

  test.each([
    ['DescribeVpcs', 'vpc', 'ec2:DescribeVpcs'],
    ['DescribeSubnets', 'subnets', 'ec2:DescribeSubnets'],
    ['DescribeInstances', 'nodes', 'ec2:DescribeInstances'],
    ['DescribeAccountLimits', 'quotas', 'elasticloadbalancing:Describe*'],
    ['GetMetricStatistics', 'watcher', 'cloudwatch:GetMetricStatistics'],
    ['GetQueueAttributes', 'dead-letters', 'sqs:GetQueueAttributes'],
    ['DescribeAlarms', 'alarms', 'cloudwatch:DescribeAlarms'],
  ])('a denied %s is neither a pass nor a fault', async (action, check, permission) => {
    world.cloud.fail(action, accessDenied('ec2', action));
    refusals[`${action}Command`] = accessDenied('cloudwatch', action);
    await expectOnly({ [check]: 'unknown' }, permission);
  });
});

describe('the VPC', () => {
  test('subnets for only one scheme get a warning, and for none a fault, with the tag to add', async () => {
    const { publicSubnets, privateSubnets } = world.cloud.layout;
    for (const id of publicSubnets) world.cloud.subnets.delete(id);
    await expectOnly({ subnets: 'warn' }, 'kubernetes.io/role/elb=1');
    for (const id of privateSubnets) world.cloud.subnets.update(id, { freeAddresses: 2 });
    await expectOnly({ subnets: 'fail' }, 'has 2 free addresses');
  });

  test('a node with several groups, none tagged, is a fault until one is named', async () => {
    const groupIds = [world.cloud.addNodeGroup('a'), world.cloud.addNodeGroup('b')];
    const { instanceId } = launchNode(world, { groupIds });
    await expectOnly({ nodes: 'fail' }, new RegExp(`${instanceId}.*kubernetes.io/cluster/prod`));
    await expectOnly({}, /^$/, { nodeSecurityGroupId: groupIds[0] });
  });

  test("another VPC than the nodes' is a fault", () =>
    expectOnly({ nodes: 'fail', stack: 'fail' }, 'has no running instance', {
      vpcId: world.cloud.addVpc('prod').vpcId,
    }));

  test('a node group with no room for the rules gets a warning', async () => {
    const ingress = Array.from({ length: 56 }, (_, port) => ({
      protocol: 'tcp',
      from: port,
      to: port,
      peer: '10.0.0.0/8',
    }));
    world.cloud.securityGroups.update(world.cloud.layout.nodeGroupId, { ingress });
    await expectOnly({ nodes: 'warn' }, 'has 56 inbound rules');
  });

  test('a quota that is nearly used gets a warning, and a full one is a fault', async () => {
    await world.start();
    for (const name of ['a', 'b', 'c', 'd']) world.cluster.apply(serviceManifest(name, WITH_POD));
    await world.settle();
    await world.stop();
    world.cloud.quotas.loadBalancers = 5;
    await expectOnly({ quotas: 'warn' }, '4 of 5 NLBs');
    world.cloud.quotas.loadBalancers = 4;
    await expectOnly({ quotas: 'fail' }, /4 of 4 NLBs.*berth sweep/);
  });
});

describe('the Services', () => {
  async function serve(...manifests: ReturnType<typeof serviceManifest>[]) {
    await world.start();
    for (const manifest of manifests) world.cluster.apply(manifest);
    await world.settle();
    await world.stop();
  }

  test('one that is Blocked is a fault, with its cause', async () => {
    world.cloud.quotas.loadBalancers = 0;
    await serve(serviceManifest('web'));
    world.cloud.quotas.loadBalancers = 50;
    await expectOnly({ services: 'fail' }, /default\/web is Blocked: .*TooManyLoadBalancers/);
  });

  test("one that is Invalid is its owner's to correct", async () => {
    await serve(serviceManifest('web', {}, { scheme: 'sideways' }));
    await expectOnly({ services: 'warn' }, /default\/web is Invalid: .*sideways/);
  });

  test('one that berth never noticed becomes a fault after ten minutes', async () => {
    world.cluster.apply(serviceManifest('web'));
    await expectOnly({ services: 'warn' }, 'yet to report on default/web');
    await world.clock.run(world.clock.sleep(11 * MINUTE));
    heartbeats = [1];
    await expectOnly({ services: 'fail' }, 'never reported on default/web');
  });

  test('show that the name is wrong', async () => {
    await serve(serviceManifest('web'));
    const { notPassing, text } = await doctor({ clusterName: 'prdo', stack: false });
    expect(notPassing.services).toBe('fail');
    expect(text).toMatch(/\bprdo\b.*--cluster-name prod\b/);
  });
});

describe('settings that a stack has published', () => {
  const publish = (settings: object, more = {}) =>
    published.push({
      name: 'edge',
      version: version(),
      settings: { clusterName: 'prod', vpcId: world.cloud.layout.vpcId, ...settings },
      deadLetterQueueUrls: ['https://sqs.invalid/1/edge-dead-letters'],
      ...more,
    });

  test('stand in for the outputs where Terraform made it, and give the VPC and the class', async () => {
    refusals.DescribeStacksCommand = awsError('ValidationError', 'Stack does not exist');
    alarms = [{ AlarmName: 'edge-queue-old', StateValue: 'ALARM' }];
    publish({ loadBalancerClass: 'example.com/edge' });
    const { findings, notPassing } = await doctor({ vpcId: undefined });
    expect(notPassing).toEqual({ alarms: 'fail' });
    expect(JSON.stringify(findings)).toContain('No Service has the class example.com/edge');
  });

  test("lead to a stack of the user's own, which has no outputs", async () => {
    stack = { ...stack, StackStatus: 'UPDATE_ROLLBACK_FAILED', outputs: {} };
    alarms = [{ AlarmName: 'edge-queue-old', StateValue: 'OK' }];
    publish({}, { stackName: 'Platform' });
    await expectOnly({ stack: 'fail' }, 'Platform is UPDATE_ROLLBACK_FAILED');
  });

  test('are only a warning if they may not be read', async () => {
    refusals.GetParametersByPathCommand = accessDenied('ssm', 'GetParametersByPath');
    await expectOnly({ stack: 'warn' }, 'ssm:GetParametersByPath');
  });
});

describe('the stack', () => {
  test('is a fault if it is missing, but not if it may not be read', async () => {
    refusals.DescribeStacksCommand = awsError('ValidationError', 'Stack with id berth-prod does not exist');
    await expectOnly({ stack: 'fail', ...BEHIND_STACK }, 'There is no stack berth-prod');
    refusals.DescribeStacksCommand = accessDenied('cloudformation', 'DescribeStacks');
    await expectOnly({ stack: 'unknown', ...BEHIND_STACK }, 'cloudformation:DescribeStacks');
  });

  test.each([
    ['ROLLBACK_COMPLETE', 'fail'],
    ['UPDATE_ROLLBACK_FAILED', 'fail'],
    ['DELETE_IN_PROGRESS', 'fail'],
    ['UPDATE_ROLLBACK_COMPLETE', 'warn'],
    ['UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', 'warn'],
  ])('in the state %s gets the verdict %s', async (status, verdict) => {
    stack.StackStatus = status;
    await expectOnly({ stack: verdict }, status);
  });

  test('of another version gets a warning, and of another cluster is a fault', async () => {
    stack.outputs[OUTPUT.version] = '0.0.1';
    await expectOnly({ stack: 'warn' }, 'runs berth 0.0.1');
    stack.outputs[OUTPUT.clusterName] = 'staging';
    await expectOnly({ stack: 'fail', ...BEHIND_STACK }, 'serves staging');
  });

  test('has a silent watcher after 15 minutes, unless it is new', async () => {
    heartbeats = [16];
    await expectOnly({ watcher: 'fail' }, /16 minutes ago.*\/aws\/lambda\/berth-prod-watch/);
    [heartbeats, stack.CreationTime] = [[], minutesAgo(3)];
    await expectOnly({ watcher: 'unknown' }, 'Too early');
  });

  test('has dead letters, and the queue is named', async () => {
    deadLetters = 2;
    await expectOnly({ 'dead-letters': 'fail' }, /dead-letters holds 2 messages.*receive-message/);
  });

  test('that is new is not failed by the alarm that takes missing data for failure', async () => {
    alarms = [{ AlarmName: 'berth-prod-sweep-failing', StateValue: 'ALARM' }];
    stack.CreationTime = minutesAgo(5);
    await expectOnly({ alarms: 'warn' }, 'has no data yet');
    stack.CreationTime = minutesAgo(46);
    await expectOnly({ alarms: 'fail' }, 'sweep-failing is firing');
  });

  test("has each of the template's alarms covered by a check", async () => {
    const names = resources(synthesize(), 'AWS::CloudWatch::Alarm').map(
      (each: any) => each.AlarmName as string,
    );
    alarms = names.map((AlarmName) => ({ AlarmName, StateValue: 'ALARM' }));
    const { text } = await doctor();
    expect(names.filter((name) => !text.includes(`${name} is firing`)).sort()).toEqual([
      'berth-prod-dead-letters',
      'berth-prod-watcher-silent',
    ]);
  });

  test('of a sweeper needs no watcher, queues, subnets or quota', async () => {
    stack.outputs[OUTPUT.mode] = 'sweeper';
    await expectOnly(
      {
        subnets: 'skip',
        nodes: 'skip',
        quotas: 'skip',
        services: 'skip',
        tls: 'skip',
        watcher: 'skip',
        'dead-letters': 'skip',
      },
      'A sweeper',
    );
  });
});
