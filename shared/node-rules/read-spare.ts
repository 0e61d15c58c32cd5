import { compact, filterAsync } from 'es-toolkit';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import {
  covers,
  hasNoGroups,
  type Rule,
  ruleId,
  securityGroupsCalled,
  type TargetGroup,
  usesRule,
} from '../model/aws.ts';
import { NAMED_PORT, NODE_HEALTH_PORT } from '../model/backend.ts';
import type { Intent } from '../model/intent.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { ownerKey, type OwnerName } from '../model/owner-key.ts';
import { clusterOf, directRulesIn, findBackendGroup, objectIn } from '../model/owner-tags.ts';
import { type NodeRules, selectRules } from '../model/rules.ts';
import { TAG, type Tags, timeIn } from '../model/tags.ts';
import { readLastTargets, type RequiredRules } from './read-placement.ts';
import { placed, withoutSharedRules } from './read-reliance.ts';
import { type Admission, directRulesOf } from './read-senders.ts';

/** What one owner needs of the node rules. */
export interface OwnerNeeds extends RequiredRules {
  intent: Intent;
  admissions: Admission[];
  /** The ARNs of the load balancers that the rules are for. */
  fronts: string[];
}

/** A retained NLB has been emptied, unless it was released or tagged by hand. */
function isServing(tags: Tags, { uid }: ClusterIdentity): boolean {
  return clusterOf(tags)?.uid === uid && Number.isNaN(timeIn(tags[TAG.retained]));
}

/**
 * Whether a rule may serve a load balancer whose needs berth has not worked out. Such a load balancer is
 * changing hands, released, orphaned or somebody else's. EC2 holds only one rule for all who need it.
 */
async function readOthersUse(
  snapshot: ClusterSnapshot,
  intents: Intent[],
  known: Set<string>,
): Promise<(rule: Rule) => boolean> {
  const { inventory, cluster } = snapshot;
  const [loadBalancers, targetGroups] = await Promise.all([
    inventory.loadBalancers(),
    inventory.targetGroups(),
  ]);
  const unknown = inventory.inVpc(loadBalancers).filter((each) => hasNoGroups(each) && !known.has(each.arn));
  const own = (await inventory.tagged(unknown.filter(({ type }) => type === 'network'))).filter(({ tags }) =>
    isServing(tags, cluster),
  );
  const behind = (arns: string[]): TargetGroup[] =>
    targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.some((arn) => arns.includes(arn)));
  const changingHands = behind(intents.flatMap(({ handover }) => handover?.loadBalancerArn ?? []));
  const allKept = [...changingHands, ...behind(own.map(({ arn }) => arn))];
  const hostnames = intents.map(({ facts }) => facts.published);
  const published = behind(
    unknown.filter(({ dnsName }) => hostnames.includes(dnsName)).map(({ arn }) => arn),
  );
  // A rule for a Service that is being deleted could keep the other controller from deleting its security group.
  const ofHandovers = intents.filter(({ mode, handover }) => mode !== 'remove' && handover);
  // Another installation keeps the rules for a health check that it has replaced while all targets failed it.
  const owners = compact(own.map(({ tags }) => objectIn(tags))).map(ownerKey);
  const held = intents.filter(
    ({ mode, owner, handover }) => mode === 'hold' && !handover && owners.includes(ownerKey(owner)),
  );
  const ports = [
    ...ofHandovers.flatMap(({ nodeRules }) => nodeRules.ports ?? []),
    ...held.flatMap(({ nodeRules }) => [NODE_HEALTH_PORT, ...(nodeRules.ports ?? [])]),
  ];
  return (rule) => {
    // A rule that cites a security group cannot admit an NLB that has none.
    const [kept, others] = rule.source.startsWith('sg-') ? [changingHands, []] : [allKept, published];
    return (
      ports.some((port) => covers(rule, { protocol: rule.protocol, from: port, to: port })) ||
      [...kept, ...others].some((each) => usesRule(each, rule)) ||
      kept.some(({ port }) => port === NAMED_PORT || rule.protocol.startsWith('icmp'))
    );
  };
}

/**
 * The user's groups on the cluster's NLBs that lack the backend group. A rule that cites one stays whatever the owner
 * asks for now, because the NLB may be frozen, released, or about to get other groups.
 */
async function readUsersGroups(
  { inventory, cluster }: ClusterSnapshot,
  intents: Intent[],
  rules: NodeRules,
): Promise<string[]> {
  const cited = placed(rules).map(({ rule }) => rule.source);
  const all = await inventory.securityGroups();
  const backendGroup = findBackendGroup(all, cluster)?.id ?? '';
  const admitted = (await inventory.loadBalancers()).filter(
    ({ securityGroups: ids }) => !ids.includes(backendGroup) && ids.some((id) => cited.includes(id)),
  );
  const unmanaged = intents.flatMap(({ owner, nodeRules }) => (nodeRules.areManaged ? [] : ownerKey(owner)));
  const isUnmanaged = (owner?: OwnerName): boolean => !!owner && unmanaged.includes(ownerKey(owner));
  const carried = (await inventory.tagged(admitted))
    .filter(({ tags }) => isServing(tags, cluster) && !isUnmanaged(objectIn(tags)))
    .flatMap(({ securityGroups }) => securityGroups);
  // Another installation grants a rule before its NLB gets the group.
  const awaited = intents
    .filter(({ mode, nodeRules }) => mode === 'hold' && nodeRules.areManaged)
    .flatMap(({ nodeRules }) => nodeRules.usersGroups ?? [])
    .flatMap((name) => securityGroupsCalled(all, name));
  return [...carried, ...awaited.map(({ id }) => id)];
}

/** The ids of those of `rules` on which a port's last targets depend. */
async function readLastTargetsRules(
  snapshot: ClusterSnapshot,
  needs: OwnerNeeds[],
  rules: NodeRules,
): Promise<Set<string>> {
  const ids = new Set(placed(rules).map(({ rule }) => ruleId(rule)));
  const affected = needs
    .flatMap(({ idle }) => idle)
    .filter((each) => each.rules.some((rule) => ids.has(ruleId(rule))));
  const served = await filterAsync(
    affected,
    async (each) => (await readLastTargets(snapshot, each)).length > 0,
  );
  return new Set(directRulesOf(served).map(ruleId));
}

/** berth's direct rules that nothing needs any more. */
export async function readSpareRules(
  snapshot: ClusterSnapshot,
  intents: Intent[],
  needs: OwnerNeeds[],
): Promise<NodeRules> {
  const present = directRulesIn(await snapshot.inventory.securityGroups(), snapshot.cluster);
  const admissions = needs.flatMap((each) => each.admissions);
  const anywhere = new Set(directRulesOf(admissions).map(ruleId));
  // The rules for bound groups are few, and stay while an owner has no wanted target behind them.
  const lasting = new Set(directRulesOf(admissions.filter(({ front }) => front)).map(ruleId));
  const unneeded = selectRules(present, (rule, id) => {
    if (lasting.has(ruleId(rule))) return false;
    const onItsPorts = needs.flatMap(({ rules }) => rules.get(id) ?? []).filter((each) => covers(rule, each));
    // If no owner has a target behind this group, the last targets may still be draining, or about to come back.
    return onItsPorts.length > 0
      ? !onItsPorts.some(({ source }) => source === rule.source)
      : !anywhere.has(ruleId(rule));
  });
  if (unneeded.size === 0) return unneeded;
  const servesOthers = await readOthersUse(snapshot, intents, new Set(needs.flatMap(({ fronts }) => fronts)));
  const usersGroups = await readUsersGroups(snapshot, intents, unneeded);
  const ofLastTargets = await readLastTargetsRules(snapshot, needs, unneeded);
  const unused = selectRules(
    unneeded,
    (rule) => !servesOthers(rule) && !usersGroups.includes(rule.source) && !ofLastTargets.has(ruleId(rule)),
  );
  const spare = await withoutSharedRules(snapshot, unused);
  // A handover or a binding makes use of the rules that it finds, so one that came meanwhile outdates all this.
  return spare.size > 0 && (await snapshot.hasNewFronts()) ? new Map() : spare;
}
