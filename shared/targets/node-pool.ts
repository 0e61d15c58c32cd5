import { groupBy, uniq } from 'es-toolkit';
import type { Instance } from '../model/aws.ts';
import type { Node } from '../model/kubernetes.ts';
import { answersNodeCheck } from '../sources/service/health-check.ts';
import { selects } from '../annotations/node-selector.ts';

/** Which nodes are instance targets. It is worked out once for each reading of the cluster, not for each Service. */

const REMOVAL_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
];

const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';

/**
 * Why a node is no instance target, if it is not. Readiness is left to the health check, so that a fault
 * in the control plane empties nothing.
 */
export function exclusionOf({
  instanceId,
  labels,
  terminating,
  taints,
}: Node): 'fargate' | 'no-instance' | 'excluded' | 'leaving' | undefined {
  if (labels['eks.amazonaws.com/compute-type'] === 'fargate') return 'fargate';
  if (instanceId === undefined) return 'no-instance';
  if (EXCLUDE_LABEL in labels) return 'excluded';
  return terminating || taints.some((taint) => REMOVAL_TAINTS.includes(taint)) ? 'leaving' : undefined;
}

export function isTargetNode(node: Node): node is Node & { instanceId: string } {
  return exclusionOf(node) === undefined;
}

/** The nodes that one set of labels selects, by instance id. */
export interface NodePool {
  selected: ReadonlySet<string>;
  running: string[];
  /** EC2 does not list them as running yet. */
  undecided: string[];
  runningZones: string[];
  /** The running instances, by the security groups of their primary interface. */
  firewalls: { groups: string[]; ids: string[] }[];
  /** Whether kube-proxy's health port answers on them all. */
  answersNodeCheck: boolean;
  /** Of every node's instance, selected or not. */
  zones: ReadonlyMap<string, string | undefined>;
}

interface Reading {
  nodes: Node[];
  instances: ReadonlyMap<string, Instance>;
}

function buildPool({ nodes, instances }: Reading, nodeLabels: string | undefined): NodePool {
  const members = nodes.filter(isTargetNode).filter(({ labels }) => selects(nodeLabels, labels));
  const ids = uniq(members.map(({ instanceId }) => instanceId));
  const running = ids.flatMap((id) => instances.get(id) ?? []).filter(({ state }) => state === 'running');
  const groupsOf = (instance?: Instance): string[] => instance?.interfaces[0]?.groups ?? [];
  const zones = nodes.flatMap(({ instanceId: id, labels }) =>
    id ? [[id, instances.get(id)?.zone ?? labels['topology.kubernetes.io/zone']] as const] : [],
  );
  return {
    selected: new Set(ids),
    running: running.map(({ id }) => id),
    undecided: ids.filter((id) => (instances.get(id)?.state ?? 'pending') === 'pending'),
    runningZones: uniq(running.map(({ zone }) => zone)),
    firewalls: Object.values(groupBy(running, (each) => groupsOf(each).join())).map((alike) => ({
      groups: groupsOf(alike[0]),
      ids: alike.map(({ id }) => id),
    })),
    answersNodeCheck: members.every(answersNodeCheck),
    zones: new Map(zones),
  };
}

const pools = new WeakMap<Reading['instances'], Map<string | undefined, NodePool>>();

/** `instances` must be those of these very nodes: the result is remembered by it. */
export function poolOf(reading: Reading, nodeLabels?: string): NodePool {
  const known = pools.get(reading.instances) ?? new Map<string | undefined, NodePool>();
  const pool = known.get(nodeLabels) ?? buildPool(reading, nodeLabels);
  pools.set(reading.instances, known.set(nodeLabels, pool));
  return pool;
}

const names = new WeakMap<Node[], Map<string, Node>>();

export function nodeNamed(nodes: Node[], name: string | undefined): Node | undefined {
  const byName = names.get(nodes) ?? new Map(nodes.map((node) => [node.name, node]));
  names.set(nodes, byName);
  return byName.get(name ?? '');
}
