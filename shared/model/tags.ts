import { quote } from './values.ts';

export type Tags = Readonly<Record<string, string>>;

/** Tags are berth's only state. Their names and values are a contract with every earlier release. */
export const TAG = {
  cluster: 'berth/cluster',
  clusterUid: 'berth/cluster-uid',
  clusterArn: 'berth/cluster-arn',
  service: 'berth/service',
  serviceUid: 'berth/service-uid',
  deletionPolicy: 'berth/deletion-policy',
  /** On an NLB: the Service's class, so that a berth with another class setting leaves it alone. */
  class: 'berth/class',
  orphanedAt: 'berth/orphaned-at',
  retained: 'berth/retained',
  /** On a target group: the Service port that it serves. */
  port: 'berth/port',
  /** On a target group: the labels that select its nodes. */
  nodeLabels: 'berth/node-labels',
  /** On a target group: the default health check that it was born with. */
  healthDefault: 'berth/health-default',
  /** Short hashes of the attribute keys that berth set, so that it can restore them. */
  attributes: 'berth/attributes',
  /** Short hashes of the user's tag keys that berth set, so that it removes those and no others. */
  userTags: 'berth/tags',
} as const;

export const MAX_TAGS = 50;

/** What AWS's limit leaves for users once a resource carries every tag of berth's. */
export const MAX_USER_TAGS = MAX_TAGS - Object.keys(TAG).length;

const RESERVED =
  /^(aws:|berth\/|kubernetes\.io\/(cluster\/|service-name$)|KubernetesCluster$|eks:|[\w.]+\.k8s\.aws[\w.]*\/|\w+\.eks\.amazonaws\.com\/)/i;
const ALLOWED = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;

/** Why a user may not set this tag, if there is a reason. */
export function tagProblem(key: string, value: string): string | undefined {
  const name = quote(key);
  if (key.length === 0 || key.length > 128) return `needs a key of 1 to 128 characters in ${name}`;
  if (RESERVED.test(key)) return `cannot set ${name}, which is reserved for AWS, berth or another controller`;
  if (value.length > 256) return `needs a value of at most 256 characters for ${name}`;
  if (!ALLOWED.test(key + value)) return `takes only letters, digits, spaces and _.:/=+-@ in ${name}`;
  return undefined;
}
