import { type Command, InvalidArgumentError, Option } from 'commander';
import { kebabCase, pickBy } from 'es-toolkit';
import { DEFAULT_CLASS, parseSettings, type Settings } from '../../../shared/core/settings.ts';
import { pairs } from '../../../shared/annotations/values.ts';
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
  /** The stack whose settings to take, or false for none. */
  stack?: string | false;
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

function parseStackName(text: string): string {
  if (/^[A-Za-z][A-Za-z0-9-]{0,127}$/.test(text)) return text;
  throw new InvalidArgumentError("A stack's name has letters, digits and hyphens, and starts with a letter.");
}

/** A flag's default must not hide the stack's setting. Where there is no stack, the settings have the same defaults. */
function dropDefaults(command: Command): void {
  for (const key of ['loadBalancerClass', 'grace']) {
    if (command.getOptionValueSource(key) === 'default') command.setOptionValue(key, undefined);
  }
}

/** Which cluster and account, and how to reach them. `berth run` is a controller itself, and has no stack. */
export function withTarget(command: Command, { hasStack = true } = {}): Command {
  const stack = [
    new Option('--stack <name>', 'the stack whose settings to use, if there are several').argParser(
      parseStackName,
    ),
    new Option('--no-stack', 'look for no stack, as with "berth run"'),
  ];
  return withGroup(command.hook('preAction', dropDefaults), 'Cluster and account:', [
    new Option('--cluster-name <name>', "the cluster's name; on EKS, the context's").env(
      'BERTH_CLUSTER_NAME',
    ),
    new Option('--vpc-id <id>', 'the VPC of its nodes, unless EKS or the stack knows it').env('BERTH_VPC_ID'),
    ...(hasStack ? stack : []),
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

/** The settings that shape what berth builds. They replace those that the stack has published. */
export function withControllerSettings(command: Command): Command {
  return withGroup(command, "The controller's settings:", [
    new Option('--default-tags <key=value,...>', 'tags for every resource').argParser(parseTags),
    nodeGroupOption(),
    new Option('--node-health-check', "check kube-proxy's health port, which is the default"),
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

export function flagOf(setting: string): string {
  return FLAGS[setting] ?? `--${kebabCase(setting)}`;
}

/** The flags that were given, under the settings' names. */
export function givenSettings(options: SettingOptions): Record<string, unknown> {
  const { nodeSecurityGroup: nodeSecurityGroupId, grace } = options;
  const input = { ...options, nodeSecurityGroupId, graceSeconds: grace && Math.ceil(grace / 1000) };
  return pickBy(input, (value) => value !== undefined);
}

export function settingsFrom(options: SettingOptions): Settings {
  return parseSettings(givenSettings(options), flagOf);
}

/** Finds mistakes in the flags before any call is made, while the name and the VPC may still have to be looked up. */
export function checkSettings(options: SettingOptions): void {
  settingsFrom({
    ...options,
    clusterName: options.clusterName || 'any',
    vpcId: options.vpcId || 'vpc-00000000',
  });
}
