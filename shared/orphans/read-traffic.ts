// Whom a load balancer serves (safety rule 9).
import { once } from 'es-toolkit';
import pMap from 'p-map';
import { unlessGone } from '../aws/call.ts';
import { instancesInService } from '../aws/classic.ts';
import type { Inventory } from '../aws/inventory.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import { ignoring } from '../core/failure.ts';
import { PODS } from '../kube/api.ts';
import { isActive, type RegisteredTarget } from '../model/aws.ts';
import { serviceAccepted } from '../model/binding.ts';
import { parseAddress } from '../model/cidr.ts';
import { directRuleDescription } from '../model/names.ts';
import {
  balancersIn,
  ofKind,
  type Resource,
  type ResourceSet,
  type RuleResource,
} from '../model/resources.ts';
import { readReliance, readRelyingTargets } from '../node-rules/read-reliance.ts';
import { isHeldByNode } from '../targets/read-foreign.ts';
import type { Evidence, TargetEvidence } from './evidence.ts';

/** A target whose first checks are under way, or are switched off, may be serving too. */
const SERVING = ['healthy', 'initial', 'unavailable'];

type Registration = Pick<TargetEvidence, 'target' | 'targetGroupArn'> & { isHealthy: () => Promise<boolean> };

function registrationOf(targetGroupArn: string, { state, id, port, zone }: RegisteredTarget): Registration {
  return { target: { id, port, zone }, targetGroupArn, isHealthy: async () => SERVING.includes(state) };
}

async function targetsBehind(inventory: Inventory, resources: Resource[]): Promise<Registration[]> {
  const balancers = balancersIn(resources);
  // A listener may forward to a group that somebody else made.
  const groups = (await inventory.targetGroups()).filter(({ arn, loadBalancerArns }) =>
    resources.some(({ id }) => id === arn || loadBalancerArns.includes(id)),
  );
  const found: Registration[] = [];
  for (const { arn } of groups) {
    const targets = ((await unlessGone(inventory.targets(arn))) ?? []).filter(isActive);
    found.push(...targets.map((each) => registrationOf(arn, each)));
  }
  for (const { name, instances = [] } of balancers) {
    const inService = once(() => unlessGone(instancesInService(inventory.aws, name)));
    for (const id of instances) {
      found.push({ target: { id, port: 0 }, isHealthy: async () => !!(await inService())?.includes(id) });
    }
  }
  return found;
}

/** berth's rules for bound target groups and for NLBs without security groups. */
function directRulesOf({ owner, resources }: ResourceSet): RuleResource[] {
  const description = directRuleDescription(owner.cluster);
  return ofKind('rule', resources).filter(({ rule }) => rule.description === description);
}

/**
 * The targets that other people's load balancers reach through the set's direct rules. Tags play no part, because a
 * bound group goes on serving after its owner has removed the consent tag. The set's `users` are judged by themselves.
 */
async function targetsThroughRules(inventory: Inventory, set: ResourceSet): Promise<Registration[]> {
  const relying = await readRelyingTargets(inventory, directRulesOf(set), (groups) =>
    groups.filter(({ loadBalancerArns }) => !set.users.some(({ id }) => loadBalancerArns.includes(id))),
  );
  return relying.map(({ targetGroupArn, target }) => registrationOf(targetGroupArn, target));
}

/** The name of another cluster's target group that serves through one of the set's direct rules. */
export async function findOtherClusterUsingRules(
  inventory: Inventory,
  set: ResourceSet,
): Promise<string | undefined> {
  const relying = await readReliance(inventory, set.owner.cluster.name, directRulesOf(set));
  return relying.find(({ state }) => SERVING.includes(state))?.targetGroup;
}

/** Whether one of the cluster's nodes or pods has the address. */
async function isOwnAddress(snapshot: ClusterSnapshot, address: string): Promise<boolean> {
  if (await isHeldByNode(snapshot, address)) return true;
  // The sweeper's role, which `berth scan` uses too, may not list pods.
  const query = { fieldSelector: `status.podIP=${address}` };
  const pods = await ignoring(['403'], snapshot.cluster.kube.list(PODS, query));
  return !!pods?.some(({ finished }) => !finished);
}

async function examineTargets(
  inventory: Inventory,
  all: Registration[],
  proven?: ClusterSnapshot,
): Promise<TargetEvidence[]> {
  const nodes = new Set(
    (proven && all.length > 0 ? await proven.nodes() : []).map(({ instanceId }) => instanceId),
  );
  const instances = await inventory.instances(
    all.map(({ target }) => target.id).filter((id) => id.startsWith('i-') && !nodes.has(id)),
  );
  const examine = async ({ isHealthy, ...found }: Registration): Promise<TargetEvidence> => {
    const { id } = found.target;
    if (nodes.has(id)) return { ...found, health: 'running', own: true };
    // ELB learns late that an instance has stopped. EC2 can hide an instance, so an unlisted one counts as running.
    const state = instances.get(id)?.state;
    if ((state ?? 'running') !== 'running' || !(await isHealthy())) {
      return { ...found, health: state === 'running' ? 'running' : 'dead', own: false };
    }
    const address = parseAddress(id);
    const own = !!proven && !!address && (await isOwnAddress(proven, address));
    return { ...found, health: 'healthy', own };
  };
  // Stryker disable next-line ObjectLiteral: the limit only spares the API server
  return pMap(all, examine, { concurrency: 4 });
}

/** `proven` is the set's own cluster, if it has answered. Without `proven`, no target counts as the cluster's own. */
export async function readTargets(
  inventory: Inventory,
  set: ResourceSet,
  proven?: ClusterSnapshot,
): Promise<TargetEvidence[]> {
  const behind = await targetsBehind(inventory, set.resources);
  const all = [...behind, ...(await targetsThroughRules(inventory, set))];
  // An Ingress's front NLB has the Ingress's own ALB as its target.
  const outside = all.filter(({ target }) => !set.resources.some(({ id }) => id === target.id));
  return examineTargets(inventory, outside, proven);
}

/** The ids of the healthy targets in the target groups that accept the inventory's cluster. */
export async function readHealthyBoundTargets(
  inventory: Inventory,
  resources: Resource[],
): Promise<string[]> {
  const groups = ofKind('target-group', resources).filter(({ tags }) =>
    serviceAccepted(tags, inventory.clusterName),
  );
  const targets = await examineTargets(inventory, await targetsBehind(inventory, groups));
  return targets.filter(({ health }) => health === 'healthy').map(({ target }) => target.id);
}

/** The targets that get traffic from the set's load balancers, or through its rules. */
export async function readUse(
  inventory: Inventory,
  set: ResourceSet,
  proven?: ClusterSnapshot,
): Promise<Pick<Evidence, 'targets' | 'sharedWith'>> {
  const targets = await readTargets(inventory, set, proven);
  return { targets, sharedWith: await findOtherClusterUsingRules(inventory, set) };
}
