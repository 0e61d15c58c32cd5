import { InvalidArgumentError, Option, type Command } from 'commander';
import { DEFAULT_CLASS, parseSettings, type Settings } from '../shared/model/settings.ts';
import { pairs } from '../shared/model/values.ts';
import { parseDuration } from './duration.ts';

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
  maxDeletions?: number;
}

export type CommonOptions = ConnectionOptions & SettingOptions;

function parseTags(text: string): Record<string, string> {
  try {
    return Object.fromEntries(pairs(text).map(([key, value = '']) => [key, value]));
  } catch {
    throw new InvalidArgumentError('Give pairs such as team=edge,env=prod.');
  }
}

/** Which cluster and account, and how to reach them. */
export function withTarget(command: Command): Command {
  return command
    .addOption(new Option('--cluster-name <name>', "the cluster's name").env('BERTH_CLUSTER_NAME'))
    .addOption(
      new Option('--vpc-id <id>', 'the VPC of its nodes, unless EKS knows the cluster').env('BERTH_VPC_ID'),
    )
    .option('--load-balancer-class <class>', 'the class of the Services that berth serves', DEFAULT_CLASS)
    .option('--kubeconfig <file>', 'the kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--region <region>', 'the AWS region')
    .option('--profile <name>', 'the AWS profile');
}

/** The settings that shape what berth builds. A verb that plans needs the same values as the controller. */
export function withControllerSettings(command: Command): Command {
  return command
    .option('--default-tags <key=value,...>', 'tags for every resource', parseTags)
    .option('--node-security-group <id>', 'the group that gets the node rules')
    .option('--no-node-health-check', "check the traffic port instead of kube-proxy's health port")
    .option(
      '--node-port-range <from-to>',
      "the API server's node port range (default: 30000-32767)",
      (text) => text.split('-').map(Number),
    );
}

export function graceOption(): Option {
  return new Option('--grace <duration>', 'how long an orphan stays marked before it is deleted')
    .argParser(parseDuration)
    .default(parseDuration('10m'), '10m');
}

const FLAGS: Record<string, string> = {
  nodeSecurityGroupId: '--node-security-group',
  graceSeconds: '--grace',
};

export function settingsFrom(options: SettingOptions): Settings {
  const { nodeSecurityGroup, grace } = options;
  const input = {
    ...options,
    nodeSecurityGroupId: nodeSecurityGroup,
    graceSeconds: grace && Math.ceil(grace / 1000),
  };
  return parseSettings(
    input,
    (name) => FLAGS[name] ?? `--${name.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`,
  );
}

/** Finds mistakes in the flags before any call is made, while the VPC may still have to be looked up. */
export function checkSettings(options: SettingOptions): void {
  settingsFrom({ ...options, vpcId: options.vpcId || 'vpc-00000000' });
}
