// No CDK here: the command line imports this file to find a deployed stack.
import { createHash } from 'node:crypto';

/** A function's name has 64 characters at most, and `-reconcile` takes ten. */
export const MAX_NAME_LENGTH = 54;

/** The stack's default name, and the prefix of its resources' names. */
export function stackName(clusterName: string): string {
  const plain = `berth-${clusterName}`;
  if (plain.length <= MAX_NAME_LENGTH && /^[A-Za-z0-9-]+$/.test(plain)) return plain;
  // Without the hash, deploying for `a.b` would overwrite the stack of `a-b`.
  const hash = createHash('sha256').update(clusterName).digest('hex').slice(0, 8);
  return `${plain.replaceAll(/[^A-Za-z0-9]/g, '-').slice(0, MAX_NAME_LENGTH - 9)}-${hash}`;
}

/** The keys of the stack's outputs. Lists are joined with commas. */
export const OUTPUT = {
  version: 'Version',
  clusterName: 'ClusterName',
  vpcId: 'VpcId',
  mode: 'Mode',
  roleArns: 'RoleArns',
  sweepFunction: 'SweepFunctionName',
  /** This and the next two are absent in sweeper mode. */
  watchFunction: 'WatchFunctionName',
  busName: 'EventBusName',
  deadLetterQueues: 'DeadLetterQueueUrls',
  /** The metrics' dimension `stack`. Only when the prop `name` is set. */
  metricStack: 'MetricStack',
  /** Only when the functions are in the VPC. */
  securityGroup: 'SecurityGroupId',
} as const;
