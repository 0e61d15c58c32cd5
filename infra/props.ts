import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { MEMORY_MB } from '../shared/core/deployment.ts';
import { awsId, type Given, type Setting, type SettingTable } from '../shared/core/setting-types.ts';
import { SETTINGS } from '../shared/core/settings.ts';
import { MAX_NAME_LENGTH } from '../shared/core/stack-names.ts';

function arn(service: string, resource: string, example: string, noun: string): Setting & { kind: 'text' } {
  return {
    kind: 'text',
    pattern: `arn:aws[a-z-]*:${service}:[a-z0-9-]+:\\d{12}:${resource}`,
    rule: `the ARN of ${noun}`,
    referable: true,
    standIn: `arn:aws:${service}:xx-x-0:000000000000:${example}`,
    shapes: {},
  };
}

const RETENTION_DAYS = Object.values(RetentionDays).filter(
  (days) => typeof days === 'number' && days !== RetentionDays.INFINITE,
) as number[];

/** The settings that only the stack needs. They are declared like `SETTINGS`, and have no flags. */
export const STACK_SETTINGS = {
  /**
   * The prefix of the names of the functions, queues, bus and alarms. Setting it also gives the stack metrics of its
   * own. When two clusters in one account and region share a name, set it on both stacks. Without CDK, also set it if
   * the cluster's name has over 48 characters.
   * @remarks It is also the name of a `BerthStack`.
   * @default - `berth-` and the cluster's name
   */
  name: {
    kind: 'text',
    pattern: `[A-Za-z][A-Za-z0-9-]{0,${MAX_NAME_LENGTH - 1}}`,
    rule: `a letter and then at most ${MAX_NAME_LENGTH - 1} letters, digits or hyphens`,
    // The default name for the cluster's stand-in, so one search finds both a given name and a default one.
    standIn: `berth-${SETTINGS.clusterName.standIn}`,
    shapes: {},
  },
  /**
   * For a cluster outside EKS: a Secrets Manager secret in the stack's region that holds a kubeconfig.
   * @default - the EKS cluster called `clusterName` in the stack's account and region
   */
  kubeconfigSecretArn: arn('secretsmanager', 'secret:[\\w/+=.@-]+', 'secret:xsecretx', 'a secret'),
  /** The KMS key of the kubeconfig's secret, if the key is customer managed. @default - Secrets Manager's own key */
  kubeconfigKeyArn: {
    ...arn('kms', 'key/[\\w-]+', 'key/xkeyx', 'a KMS key'),
    needs: 'kubeconfigSecretArn',
    shapes: { with: 'kubeconfigSecretArn' },
  },
  /**
   * On EKS, whether the stack makes access entries that put its roles in the Kubernetes group `berth`. Turn them off
   * for a cluster that uses only the `aws-auth` ConfigMap.
   * @default - true on EKS
   */
  accessEntries: { kind: 'flag', default: true, shapes: {} },
  /**
   * Subnets for the functions, to reach a private API endpoint. The subnets need a route to AWS's APIs, by NAT or by
   * interface endpoints.
   * @default - the functions run outside the VPC
   */
  subnetIds: {
    ...awsId('subnet', 'a list of subnet ids'),
    kind: 'list',
    max: 16,
    standIn: ['subnet-5ca1ab1e'],
    shapes: {},
  },
  /**
   * The security group in front of a private API endpoint. It gets a rule that admits the functions on port 443.
   * @remarks Needs `subnetIds`.
   * @default - you admit `Berth.securityGroupId` yourself
   */
  apiSecurityGroupId: {
    ...awsId('sg', 'a security group id'),
    needs: 'subnetIds',
    standIn: 'sg-5ca1ab1e',
    shapes: { with: 'subnetIds' },
  },
  /** An SNS topic that is told when an alarm starts and when it ends. @default - the alarms notify nobody */
  alarmTopicArn: arn('sns', '[\\w-]+', 'xtopicx', 'a standard SNS topic'),
  /** Whether to make a CloudWatch dashboard. @default true */
  dashboard: { kind: 'flag', default: true, shapes: {} },
  /** How long the functions' logs are kept. It must be a period that CloudWatch Logs offers. @default 30 */
  logRetentionDays: { kind: 'number', default: 30, choices: RETENTION_DAYS, standIn: 2557 },
  /** The least severe level that is logged. @default 'info' */
  logLevel: { kind: 'text', default: 'info', choices: ['debug', 'info', 'warn', 'error'], standIn: 'debug' },
  /** Whether X-Ray traces the functions' invocations. @default false */
  tracing: { kind: 'flag', default: false, shapes: {} },
  /**
   * The memory of the `watch` function, which always runs and so makes most of the idle bill. The default
   * suits up to 5,000 nodes.
   * @default 168
   */
  watchMemoryMb: {
    kind: 'number',
    default: MEMORY_MB.watch,
    min: 128,
    max: 10_240,
    rule: 'a whole number from 128 to 10240',
    controllerOnly: true,
    standIn: 7919,
  },
} as const satisfies SettingTable;

/** The settings of `Berth`. In the app, each is a context key of the same name. */
export interface BerthProps extends Given<typeof SETTINGS>, Given<typeof STACK_SETTINGS> {}

export const PROPS: Record<keyof BerthProps, Setting> = { ...SETTINGS, ...STACK_SETTINGS };
