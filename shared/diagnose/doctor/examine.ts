import { GetCallerIdentityCommand } from '@aws-sdk/client-sts';
import { emptyCache } from '../../aws/cache.ts';
import { call } from '../../aws/call.ts';
import type { VpcClients } from '../../aws/clients.ts';
import { describeCluster, servesAt } from '../../aws/eks.ts';
import { Inventory } from '../../aws/inventory.ts';
import { describeStack, type Stack, type StackClients } from '../../aws/stack.ts';
import { ConfigurationError, Failure, hasCode } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { parseSettings, type Settings, type SettingsInput } from '../../core/settings.ts';
import { OUTPUT, stackName } from '../../core/stack-names.ts';
import { Kube, NODES } from '../../kube/api.ts';
import type { KubeTarget } from '../../kube/transport.ts';
import { findVpc } from '../../observe/vpc.ts';
import { type Diagnosis, diagnosis, type DoctorFinding, isDenial, notChecked } from './finding.ts';
import { checkNodes, checkQuotas, checkSubnets } from './network.ts';
import { checkRbac } from './rbac.ts';
import { checkAlarms, checkDeadLetters, checkDeployment, checkWatcher, noStack } from './stack.ts';

/** The order of the checks, and what each needs of those before it. No fault stops the others. */

export interface ExamineOptions extends Partial<SettingsInput> {
  clusterName: string;
  /** False where there is no stack to look for. */
  stack?: string | false;
}

export type DoctorClients = VpcClients & StackClients;

/** Either may throw a ConfigurationError, which is a finding like any other. */
export interface DoctorConnections {
  clients(): Promise<DoctorClients>;
  kube(): KubeTarget;
}

type Aws = CallContext & DoctorClients;

/** What a check found, and what later checks can use of it. */
type Step<T> = [Diagnosis, T?];

async function checkCredentials(access: DoctorConnections, ctx: CallContext): Promise<Step<Aws>> {
  try {
    const aws = { ...ctx, ...(await access.clients()) };
    const { Arn } = await call(aws, aws.sts, new GetCallerIdentityCommand({}));
    return [diagnosis('pass', `You are ${Arn}, in ${await aws.sts.config.region()}.`), aws];
  } catch (error) {
    if (error instanceof ConfigurationError) return [diagnosis('fail', error.message)];
    if (!(error instanceof Failure)) throw error;
    return error.kind === 'blocked'
      ? [
          diagnosis(
            'fail',
            `AWS refuses the credentials. ${error.message}`,
            'Log in again, or pass another --profile.',
          ),
        ]
      : [diagnosis('fail', `AWS did not answer: ${error.message}`, 'Check --region, and the network.')];
  }
}

async function checkVpc(aws: Aws, options: ExamineOptions): Promise<Step<string>> {
  try {
    const vpcId = await findVpc(aws, aws, options);
    return [
      diagnosis('pass', options.vpcId ? `${vpcId} exists.` : `EKS has ${options.clusterName} in ${vpcId}.`),
      vpcId,
    ];
  } catch (error) {
    if (error instanceof ConfigurationError) return [diagnosis('fail', error.message)];
    return [notChecked(error, 'ec2:DescribeVpcs'), options.vpcId];
  }
}

/** A cluster outside EKS may share its name with one inside, and a tunnel has an address of its own. */
async function eksDoubt(
  aws: Aws | undefined,
  server: string,
  clusterName: string,
): Promise<Diagnosis | undefined> {
  const described = aws && (await describeCluster(aws, clusterName).catch(() => undefined));
  const endpoint = described?.endpoint;
  if (!endpoint || servesAt(described, server)) return undefined;
  return diagnosis(
    'warn',
    `${server} answers, but the EKS cluster ${clusterName} is at ${endpoint}.`,
    'See that --context and --cluster-name mean the same cluster.',
  );
}

async function checkCluster(
  access: DoctorConnections,
  ctx: CallContext,
  aws: Aws | undefined,
  clusterName: string,
): Promise<Step<Kube>> {
  let target: KubeTarget;
  try {
    target = access.kube();
  } catch (error) {
    if (!(error instanceof ConfigurationError)) throw error;
    return [diagnosis('fail', error.message)];
  }
  const { server, transport } = target;
  const kube = new Kube(transport, ctx);
  try {
    const uid = await kube.clusterUid();
    return [
      (await eksDoubt(aws, server, clusterName)) ??
        diagnosis('pass', `${server} answers, with the uid ${uid}.`),
      kube,
    ];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    if (isDenial(error)) return [notChecked(error, 'the right to get the namespace kube-system'), kube];
    if (hasCode(error, '401')) {
      return [
        diagnosis('fail', `${server} refuses your credentials.`, 'Renew them, or pass another --context.'),
      ];
    }
    const remedy = 'See that "kubectl get namespace kube-system" works with the same context.';
    return [diagnosis('fail', `Cannot reach ${server}. ${error.message}`, remedy)];
  }
}

async function checkStack(
  aws: Aws,
  options: ExamineOptions,
  vpcId: string | undefined,
): Promise<Step<Stack>> {
  const name = options.stack || stackName(options.clusterName);
  try {
    const stack = await describeStack(aws, name);
    if (!stack) return [noStack(name, await aws.sts.config.region())];
    const isOurs = stack.outputs[OUTPUT.clusterName] === options.clusterName;
    return [checkDeployment(stack, options.clusterName, vpcId), isOurs ? stack : undefined];
  } catch (error) {
    return [notChecked(error, 'cloudformation:DescribeStacks')];
  }
}

const without = (what: string): Diagnosis => diagnosis('unknown', `Not checked without ${what}.`);

export async function examine(
  options: ExamineOptions,
  access: DoctorConnections,
  ctx: CallContext,
): Promise<DoctorFinding[]> {
  const { clusterName } = options;
  const stackless = options.stack === false && diagnosis('skip', 'Left out by --no-stack.');
  const [credentials, aws] = await checkCredentials(access, ctx);
  const [[vpc, vpcId], [cluster, kube]] = await Promise.all([
    aws ? checkVpc(aws, options) : ([without('credentials')] as Step<string>),
    checkCluster(access, ctx, aws, clusterName),
  ]);
  const [deployed, stack]: Step<Stack> = stackless
    ? [stackless]
    : aws
      ? await checkStack(aws, options, vpcId)
      : [without('credentials')];

  const mode = options.mode ?? (stack?.outputs[OUTPUT.mode] === 'sweeper' ? 'sweeper' : 'controller');
  const needless = mode === 'sweeper' && diagnosis('skip', 'A sweeper does not need this.');
  const site = aws &&
    vpcId && {
      settings: parseSettings({ ...options, vpcId }),
      inventory: new Inventory({ ...aws, vpcId }, clusterName, emptyCache(ctx.clock)),
    };

  const inVpc = (
    check: (inventory: Inventory, settings: Settings) => Promise<Diagnosis[]>,
  ): Diagnosis | Promise<Diagnosis[]> =>
    needless || (site ? check(site.inventory, site.settings) : without('the VPC'));
  const inStack = <T>(check: (aws: Aws, stack: Stack, clusterName: string) => T): Diagnosis | T =>
    stackless || (aws && stack ? check(aws, stack, clusterName) : without('the stack'));
  const nodes = async (inventory: Inventory, settings: Settings): Promise<Diagnosis[]> =>
    kube ? checkNodes(inventory, await kube.list(NODES), settings) : [without('the cluster')];

  const checks: [check: string, result: Diagnosis | Promise<Diagnosis | Diagnosis[]>, needs?: string][] = [
    ['credentials', credentials],
    ['vpc', vpc],
    ['cluster', cluster],
    [
      'rbac',
      kube ? checkRbac(kube, mode) : without('the cluster'),
      'the right to create subjectaccessreviews',
    ],
    ['subnets', inVpc(checkSubnets), 'ec2:DescribeSubnets and ec2:DescribeRouteTables'],
    ['nodes', inVpc(nodes), 'the right to list nodes, ec2:DescribeInstances and ec2:DescribeSecurityGroups'],
    ['quotas', inVpc(checkQuotas), 'elasticloadbalancing:Describe*'],
    ['stack', deployed],
    ['watcher', needless || inStack(checkWatcher), 'cloudwatch:GetMetricStatistics'],
    ['dead-letters', needless || inStack(checkDeadLetters), 'sqs:GetQueueAttributes'],
    ['alarms', inStack(checkAlarms), 'cloudwatch:DescribeAlarms'],
  ];
  const findings = checks.map(async ([check, result, needs = '']) => {
    const found = await Promise.resolve(result).catch((error: unknown) => notChecked(error, needs));
    return [found].flat().map((each) => ({ check, ...each }));
  });
  return (await Promise.all(findings)).flat();
}
