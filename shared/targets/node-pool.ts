import { groupBy, uniq } from 'es-toolkit';
import { selects } from '../annotations/node-selector.ts';
import type { Instance } from '../model/aws.ts';
import type { Node } from '../model/kubernetes.ts';
import { isTargetNode } from '../model/nodes.ts';

/** Which nodes are instance targets. It is worked out once for each reading of the cluster, not for each Service. */

/** kube-proxy has served its health port since 1.7. */
function answersNodeCheck({ kubeletVersion }: Node): boolean {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(kubeletVersion) ?? [];
  return !(Number(major) < 1 || (Number(major) === 1 && Number(minor) < 7));
}

/** Some targets, and the security groups that they are all behind. */
export type Firewall = { groups: string[]; ids: string[] };

/** The nodes that one set of labels selects, by instance id. */
export interface NodePool {
  selected: ReadonlySet<string>;
  running: string[];
  /** EC2 does not list them as running yet. */
  undecided: string[];
  runningZones: string[];
  /** The running instances, by the security groups of their primary interface. */
  firewalls: Firewall[];
  /** Whether kube-proxy's health port answers on them all. */
  answersNodeCheck: boolean;
  /** The zone of every node's instance, selected or not. */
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

/** The result is cached by `instances`, so that map must belong to these nodes alone. */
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
