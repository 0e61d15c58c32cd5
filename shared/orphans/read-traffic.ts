// Whom a load balancer serves (safety rule 9).
import { once } from 'es-toolkit';
import pMap from 'p-map';
import { unlessGone } from '../aws/call.ts';
import { instancesInService } from '../aws/classic.ts';
import { DENIED } from '../aws/errors.ts';
import type { Inventory } from '../aws/inventory.ts';
import { hasCode } from '../core/failure.ts';
import { PODS } from '../kube/api.ts';
import { isActive } from '../model/aws.ts';
import { parseAddress } from '../model/cidr.ts';
import { directRuleDescription } from '../model/names.ts';
import type { TargetEvidence } from './evidence.ts';
import { balancersIn, ofKind, type ResourceSet } from '../model/resources.ts';
import { isHeldByNode } from '../targets/own-targets.ts';
import { readReliance } from '../node-rules/read-reliance.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

/** A target whose first checks are under way, or are switched off, may be serving too. */
const SERVING = ['healthy', 'initial', 'unavailable'];

type Registration = Pick<TargetEvidence, 'target' | 'targetGroupArn'> & { passes: () => Promise<boolean> };

async function registrations(inventory: Inventory, { resources }: ResourceSet): Promise<Registration[]> {
  const balancers = balancersIn(resources);
  // A listener may forward to a group that somebody else made.
  const groups = (await inventory.targetGroups()).filter(({ arn, loadBalancerArns }) =>
    resources.some(({ id }) => id === arn || loadBalancerArns.includes(id)),
  );
  const found: Registration[] = [];
  for (const { arn } of groups) {
    for (const { state, id, port, zone } of ((await unlessGone(inventory.targets(arn))) ?? []).filter(
      isActive,
    )) {
      found.push({
        target: { id, port, zone },
        targetGroupArn: arn,
        passes: async () => SERVING.includes(state),
      });
    }
  }
  for (const { name, instances = [] } of balancers) {
    // An older policy lacks this action. Every instance then counts as healthy.
    const inService = once(() =>
      unlessGone(instancesInService(inventory.aws, name)).catch((error: unknown) => {
        if (hasCode(error, ...DENIED)) return instances;
        throw error;
      }),
    );
    found.push(
      ...instances.map((id) => ({
        target: { id, port: 0 },
        passes: async () => !!(await inService())?.includes(id),
      })),
    );
  }
  return found;
}

/** A target group of another cluster's that serves through one of berth's direct rules, which go with the backend group. */
export async function readBorrower(inventory: Inventory, set: ResourceSet): Promise<string | undefined> {
  const own = directRuleDescription(set.owner.cluster);
  const rules = ofKind('rule', set.resources).filter(({ rule }) => rule.description === own);
  const relying = await readReliance(inventory, set.owner.cluster.name, rules);
  return relying.find(({ state }) => SERVING.includes(state))?.targetGroup;
}

/** An address is the cluster's if one of its nodes holds it, or if a pod has it and berth may list pods. */
async function isOwnAddress(snapshot: ClusterSnapshot, address: string): Promise<boolean> {
  if (await isHeldByNode(snapshot, address)) return true;
  try {
    const pods = await snapshot.cluster.kube.list(PODS, { fieldSelector: `status.podIP=${address}` });
    return pods.some(({ finished }) => !finished);
  } catch (error) {
    if (hasCode(error, '403')) return false;
    throw error;
  }
}

/** `proven` is the set's own cluster, if it has answered. Without it no target counts as that cluster's. */
export async function readTargets(
  inventory: Inventory,
  set: ResourceSet,
  proven?: ClusterSnapshot,
): Promise<TargetEvidence[]> {
  // An Ingress's front NLB has the Ingress's own ALB as its target.
  const all = (await registrations(inventory, set)).filter(
    ({ target }) => !set.resources.some(({ id }) => id === target.id),
  );
  const nodes = new Set(
    (proven && all.length > 0 ? await proven.nodes() : []).map(({ instanceId }) => instanceId),
  );
  const instances = await inventory.instances(
    all.map(({ target }) => target.id).filter((id) => id.startsWith('i-') && !nodes.has(id)),
  );
  const weigh = async ({ passes, ...found }: Registration): Promise<TargetEvidence> => {
    const { id } = found.target;
    if (nodes.has(id)) return { ...found, health: 'running', own: true };
    // ELB learns late that an instance has stopped. One that EC2 does not list may only be hidden.
    const state = instances.get(id)?.state;
    if ((state ?? 'running') !== 'running' || !(await passes())) {
      return { ...found, health: state === 'running' ? 'running' : 'dead', own: false };
    }
    const address = parseAddress(id);
    return {
      ...found,
      health: 'healthy',
      own: !!proven && !!address && (await isOwnAddress(proven, address)),
    };
  };
  // Stryker disable next-line ObjectLiteral: the limit only spares the API server
  return pMap(all, weigh, { concurrency: 4 });
}
