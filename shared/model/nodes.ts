import type { Node } from './kubernetes.ts';

const REMOVAL_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
];

const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';

/**
 * Why a node cannot be an instance target. A node that is not Ready stays a target and is left to the health
 * check, so that a fault in the control plane empties no target group.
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
