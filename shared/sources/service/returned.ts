import { carriesTraffic, hasNoGroups } from '../../model/aws.ts';
import { NAMED_PORT } from '../../model/desired.ts';
import type { Service } from '../../model/kubernetes.ts';
import { directRulesIn, findBackendGroup } from '../../model/owner-tags.ts';
import { CONTROLLER_FINALIZER, CONTROLLER_RULE_DESCRIPTION } from '../../peers/load-balancer-controller.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';

/** Whether AWS Load Balancer Controller has taken a Service back so far that no rule of berth's is needed for it. */
export async function hasOwnNodeRules(
  { inventory, cluster }: ClusterSnapshot,
  { handover, finalizers }: Service,
): Promise<boolean> {
  if (!finalizers.includes(CONTROLLER_FINALIZER)) return false;
  const [loadBalancers, targetGroups, securityGroups] = await Promise.all([
    inventory.loadBalancers(),
    inventory.targetGroups(),
    inventory.securityGroups(),
  ]);
  const loadBalancer = loadBalancers.find(({ arn }) => arn === handover?.loadBalancerArn);
  if (!loadBalancer || hasNoGroups(loadBalancer)) return false;
  const carried = loadBalancer.securityGroups;
  if (carried.includes(findBackendGroup(securityGroups, cluster)?.id ?? '')) return false;

  const serving = targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.includes(loadBalancer.arn));
  const bridged = [...directRulesIn(securityGroups, cluster)].filter(([, rules]) =>
    rules.some(({ source }) => carried.includes(source)),
  );
  return bridged.every(([id]) => {
    const theirs = (securityGroups.find((each) => each.id === id)?.ingress ?? []).filter(
      ({ source, description }) => description === CONTROLLER_RULE_DESCRIPTION && carried.includes(source),
    );
    return serving.every((each) =>
      theirs.some((rule) => each.port === NAMED_PORT || carriesTraffic(each, rule)),
    );
  });
}
