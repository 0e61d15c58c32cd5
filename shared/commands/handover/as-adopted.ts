import { emptyCache } from '../../aws/cache.ts';
import { Inventory } from '../../aws/inventory.ts';
import type { SecurityGroup } from '../../model/aws.ts';
import type { Step } from '../../model/steps.ts';
import type { Tags } from '../../model/tags.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';

function retagged(id: string, tags: Tags, steps: Step[]): Tags {
  const entries = new Map(Object.entries(tags));
  for (const step of steps.filter(({ on }) => on.id === id)) {
    if (step.kind === 'tag') for (const [key, value] of Object.entries(step.to)) entries.set(key, value);
    if (step.kind === 'untag') for (const key of step.keys) entries.delete(key);
  }
  return Object.fromEntries(entries);
}

/** The VPC as it would be after some changes of tags. */
class Retagged extends Inventory {
  override readonly securityGroups: () => Promise<SecurityGroup[]>;
  override readonly loadBalancers: Inventory['loadBalancers'];
  override readonly targetGroups: Inventory['targetGroups'];
  override readonly tags: Inventory['tags'];
  override readonly freshSubnets: Inventory['freshSubnets'];

  constructor(live: Inventory, groups: SecurityGroup[], steps: Step[]) {
    super(live.aws, live.clusterName, emptyCache(live.aws.clock));
    const changed = groups.map((each) => ({ ...each, tags: retagged(each.id, each.tags, steps) }));
    this.securityGroups = async () => changed;
    this.loadBalancers = live.loadBalancers;
    this.targetGroups = live.targetGroups;
    this.freshSubnets = live.freshSubnets;
    this.tags = async (arns) =>
      new Map([...(await live.tags(arns))].map(([arn, tags]) => [arn, retagged(arn, tags, steps)]));
  }
}

/** Lets the planner say what berth would do with an NLB that does not have berth's tags yet. */
export async function withTags(live: ClusterSnapshot, steps: Step[]): Promise<ClusterSnapshot> {
  const inventory = new Retagged(live.inventory, await live.inventory.securityGroups(), steps);
  return new ClusterSnapshot(live.settings, live.cluster, inventory);
}
