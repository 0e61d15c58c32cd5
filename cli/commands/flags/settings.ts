import { type Command, InvalidArgumentError, Option } from 'commander';
import { kebabCase } from 'es-toolkit';
import { ConfigurationError } from '../../../shared/core/failure.ts';
import { DEFAULT_CLASS, parseSettings, type Settings } from '../../../shared/core/settings.ts';
import { pairs } from '../../../shared/service/values.ts';
import { durationOption } from './duration.ts';

/** The flags that several verbs share. */

export interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
  region?: string;
  profile?: string;
}

export interface SettingOptions {
  clusterName?: string;
  vpcId?: string;
  loadBalancerClass?: string;
  defaultTags?: Record<string, string>;
  nodeSecurityGroup?: string;
  nodeHealthCheck?: boolean;
  nodePortRange?: number[];
  /** In milliseconds. */
  grace?: number;
  includeForeign?: boolean;
  includeIngress?: boolean;
  maxDeletions?: number;
  targetGroupsPerSecond?: number;
}

export type CommonOptions = ConnectionOptions & SettingOptions;

function parseTags(text: string): Record<string, string> {
  try {
    return Object.fromEntries(pairs(text).map(([key, value = '']) => [key, value]));
  } catch {
    throw new InvalidArgumentError('Give pairs such as team=edge,env=prod.');
  }
}

function withGroup(command: Command, heading: string, options: Option[]): Command {
  for (const option of options) command.addOption(option.helpGroup(heading));
  return command;
}

/** Which cluster and account, and how to reach them. */
export function withTarget(command: Command): Command {
  return withGroup(command, 'Cluster and account:', [
    new Option('--cluster-name <name>', "the cluster's name").env('BERTH_CLUSTER_NAME'),
    new Option('--vpc-id <id>', 'the VPC of its nodes; optional on EKS').env('BERTH_VPC_ID'),
    new Option('--load-balancer-class <class>', "the class of berth's Services").default(DEFAULT_CLASS),
    new Option('--kubeconfig <file>', 'instead of $KUBECONFIG or ~/.kube/config'),
    new Option('--context <name>', 'the kubeconfig context'),
    new Option('--region <region>', 'the AWS region'),
    new Option('--profile <name>', 'the AWS profile'),
  ]);
}

export function nodeGroupOption(): Option {
  return new Option('--node-security-group <id>', 'the security group that gets the node rules');
}

/** The settings that shape what berth builds. A verb that plans needs the same values as the controller. */
export function withControllerSettings(command: Command): Command {
  return withGroup(command, "The controller's settings:", [
    new Option('--default-tags <key=value,...>', 'tags for every resource').argParser(parseTags),
    nodeGroupOption(),
    new Option('--no-node-health-check', "check the traffic port, not kube-proxy's"),
    new Option('--node-port-range <from-to>', 'the node ports (default: 30000-32767)').argParser((text) =>
      text.split('-').map(Number),
    ),
  ]);
}

export function graceOption(): Option {
  return durationOption('--grace', 'how long an orphan stays marked before it is deleted', '10m');
}

export function includeIngressOption(): Option {
  return new Option('--include-ingress', 'also cover what was made for Ingresses and Gateways');
}

export function timeoutOption(initial: string): Option {
  return durationOption('--timeout', 'how long to wait for AWS to finish deleting', initial);
}

const FLAGS: Record<string, string> = {
  nodeSecurityGroupId: '--node-security-group',
  graceSeconds: '--grace',
};

export function settingsFrom(options: SettingOptions): Settings {
  const { nodeSecurityGroup: nodeSecurityGroupId, grace } = options;
  const input = { ...options, nodeSecurityGroupId, graceSeconds: grace && Math.ceil(grace / 1000) };
  return parseSettings(input, (name) => FLAGS[name] ?? `--${kebabCase(name)}`);
}

/** Finds mistakes in the flags before any call is made, while the VPC may still have to be looked up. */
export function checkSettings(options: SettingOptions): void {
  if (!options.clusterName) {
    const remedy = 'Or set BERTH_CLUSTER_NAME.';
    throw new ConfigurationError(`--cluster-name must be set to the name of the cluster. ${remedy}`);
  }
  settingsFrom({ ...options, vpcId: options.vpcId || 'vpc-00000000' });
}
