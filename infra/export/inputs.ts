// The construct's props, as the parameters of a template and the variables of a module.
import { CLUSTER_NAME, type Settings } from '../../shared/core/settings.ts';
import { MAX_NAME_LENGTH } from '../../shared/core/stack-names.ts';
import { RETENTION_DAYS } from '../configuration.ts';
import type { BerthProps } from '../props.ts';

export type InputName = Exclude<keyof BerthProps, 'mode'>;
export type Mode = Settings['mode'];

export interface Input {
  kind: 'text' | 'number' | 'flag' | 'list' | 'tags' | 'ports';
  description: string;
  /** What the whole of a value, or of each item of a list, must match. Java and Go must read it alike. */
  pattern?: string;
  choices?: readonly (string | number)[];
  between?: [number, number];
  /** Ends the sentence "It must be". */
  rule?: string;
  required?: boolean;
  /** It is a mistake without this other input. */
  needs?: InputName;
  controllerOnly?: boolean;
  /** A valid value that nothing else in a template equals, by which to find where the input is used. */
  standIn?: string | number | string[];
  /** Giving it, or for a flag turning it from its default, adds or removes something. It may do so only `with` another. */
  shapes?: { with?: InputName };
}

const id = (prefix: string): Pick<Input, 'pattern' | 'rule'> => ({
  pattern: `${prefix}-[0-9a-f]{8,17}`,
  rule: `an id such as ${prefix}-0123456789abcdef0`,
});

const arn = (service: string, resource: string, standIn: string): Pick<Input, 'pattern' | 'standIn'> => ({
  pattern: `arn:aws[a-z-]*:${service}:[a-z0-9-]+:\\d{12}:${resource}`,
  standIn: `arn:aws:${service}:xx-x-0:000000000000:${standIn}`,
});

const COUNT = { kind: 'number', pattern: '0|[1-9]\\d{0,8}', rule: 'a whole number' } as const;

/** Default names are made from the cluster's, so this one stands for a name that is given too. */
export const NAME_STAND_IN = 'berth-xclusterx';

// prettier-ignore
const TABLE = {
  clusterName: { kind: 'text', required: true, standIn: 'xclusterx', pattern: CLUSTER_NAME.source.slice(1, -1), rule: '1 to 100 letters, digits, dots, hyphens or underscores', description: "The cluster's name." },
  vpcId: { kind: 'text', required: true, standIn: 'vpc-5ca1ab1e', ...id('vpc'), description: 'The VPC of the nodes and the load balancers.' },
  name: { kind: 'text', shapes: {}, standIn: NAME_STAND_IN, pattern: `[A-Za-z][A-Za-z0-9-]{0,${MAX_NAME_LENGTH - 1}}`, rule: `a letter and then at most ${MAX_NAME_LENGTH - 1} letters, digits or hyphens`, description: "The prefix of the resources' names, instead of berth- and the cluster's name. Set it if two clusters share a name, or if that has over 48 characters." },
  loadBalancerClass: { kind: 'text', pattern: '([a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9][\\w.-]{0,62}', rule: 'a class name such as berth/nlb', description: "The spec.loadBalancerClass of berth's Services." },
  defaultTags: { kind: 'tags', controllerOnly: true, description: 'Tags for every resource that berth makes for a Service.' },
  nodeSecurityGroupId: { kind: 'text', controllerOnly: true, ...id('sg'), description: "Which of the nodes' security groups gets the rules that admit the load balancers." },
  nodeHealthCheck: { kind: 'flag', controllerOnly: true, description: "Whether nodes are checked on kube-proxy's health port. Turn it off where Cilium replaces kube-proxy." },
  nodePortRange: { kind: 'ports', controllerOnly: true, description: "The API server's --service-node-port-range." },
  targetGroupsPerSecond: { kind: 'number', controllerOnly: true, pattern: '[1-9]\\d{0,8}(\\.\\d+)?|0\\.[1-9]\\d*', rule: 'a number from 0.1 up', description: 'How fast berth updates target groups when nodes come or go. ELB allows the whole account 4.' },
  graceSeconds: { ...COUNT, description: 'How long an orphan stays marked before it is deleted.' },
  includeForeign: { kind: 'flag', shapes: {}, description: "Whether sweeps delete other controllers' orphans, or only report them." },
  includeIngress: { kind: 'flag', shapes: { with: 'includeForeign' }, description: 'Whether sweeps also judge what was made for Ingresses and Gateways.' },
  maxDeletions: { ...COUNT, description: "A sweep that would delete more of a live cluster's load balancers deletes none." },
  kubeconfigSecretArn: { kind: 'text', shapes: {}, ...arn('secretsmanager', 'secret:[\\w/+=.@-]+', 'secret:xsecretx'), rule: 'the ARN of a secret', description: 'For a cluster outside EKS: a Secrets Manager secret that holds a kubeconfig.' },
  kubeconfigKeyArn: { kind: 'text', needs: 'kubeconfigSecretArn', shapes: { with: 'kubeconfigSecretArn' }, ...arn('kms', 'key/[\\w-]+', 'key/xkeyx'), rule: 'the ARN of a KMS key', description: "That secret's KMS key, if it is a customer managed one." },
  accessEntries: { kind: 'flag', shapes: {}, description: "On EKS, whether to make access entries that put the functions' roles in the Kubernetes group berth." },
  subnetIds: { kind: 'list', shapes: {}, standIn: ['subnet-5ca1ab1e'], ...id('subnet'), description: 'Subnets to run the functions in, so that they reach a private API endpoint.' },
  apiSecurityGroupId: { kind: 'text', needs: 'subnetIds', shapes: { with: 'subnetIds' }, standIn: 'sg-5ca1ab1e', ...id('sg'), description: "The private endpoint's security group, which gets a rule that admits the functions on port 443." },
  alarmTopicArn: { kind: 'text', shapes: {}, ...arn('sns', '[\\w-]+', 'xtopicx'), rule: 'the ARN of a standard SNS topic', description: 'An SNS topic that the alarms notify.' },
  dashboard: { kind: 'flag', shapes: {}, description: 'Whether to make a CloudWatch dashboard.' },
  logRetentionDays: { kind: 'number', standIn: 2557, choices: RETENTION_DAYS, description: 'How long logs are kept.' },
  logLevel: { kind: 'text', standIn: 'debug', choices: ['debug', 'info', 'warn', 'error'], description: 'The least severe level that is logged.' },
  tracing: { kind: 'flag', shapes: {}, description: 'Whether X-Ray traces the invocations.' },
  watchMemoryMb: { kind: 'number', controllerOnly: true, standIn: 7919, between: [128, 10_240], description: 'The memory of the watch function. From about 1,000 nodes, give it 256.' },
} satisfies Record<InputName, Input>;

export const INPUTS: Record<InputName, Input> = TABLE;

export function inputsOf(mode: Mode): [InputName, Input][] {
  const all = Object.entries(INPUTS) as [InputName, Input][];
  return all.filter(([, { controllerOnly }]) => mode === 'controller' || !controllerOnly);
}

/** Lambda allows 4 KB of environment, and the tags are the one part of it that can grow. */
export const MAX_TAGS_LENGTH = 2500;
