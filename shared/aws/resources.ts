import { DELETION_PROTECTION } from '../model/aws.ts';
import type { Tags } from '../model/tags.ts';
import {
  asBalancer,
  type Balancer,
  balancersIn,
  type Resource,
  type VpcInventory,
} from '../ownership/resources.ts';
import { readAttributes } from './attributes.ts';
import { type Aws, unlessGone } from './call.ts';
import {
  addClassicTags,
  type AwsWithClassic,
  deleteClassic,
  listClassic,
  readClassicTags,
  removeClassicTags,
} from './classic.ts';
import type { Inventory } from './inventory.ts';
import { deleteLoadBalancer } from './load-balancers.ts';
import { deleteSecurityGroup, revoke } from './security-groups.ts';
import { addTags, readTags, removeTags } from './tags.ts';
import { deleteTargetGroup } from './target-groups.ts';

/** Reads and changes resources of any maker. */

/** Bulk reads only, which the inventory keeps for whoever asks next. */
export async function readVpcInventory(aws: AwsWithClassic, inventory: Inventory): Promise<VpcInventory> {
  const inVpc = <T extends { vpcId: string }>(all: T[]): T[] =>
    all.filter((each) => each.vpcId === aws.vpcId);
  const [allBalancers, allGroups, securityGroups, classic] = await Promise.all([
    inventory.loadBalancers(),
    inventory.targetGroups(),
    inventory.securityGroups(),
    listClassic(aws),
  ]);
  const balancers = inVpc(allBalancers);
  const [tags, targetGroups] = await Promise.all([
    inventory.tags(balancers.map(({ arn }) => arn)),
    inventory.tagged(inVpc(allGroups)),
  ]);
  // A load balancer whose tags cannot be read yet is nobody's, but it still uses its groups.
  const tagged = balancers.map((each) => asBalancer({ ...each, tags: tags.get(each.arn) ?? {} }));
  return { balancers: [...tagged, ...classic], targetGroups, securityGroups };
}

/** Classic load balancers have no deletion protection. */
export async function isProtected(aws: Aws, resources: Resource[]): Promise<boolean> {
  for (const { id } of balancersIn(resources).filter(({ type }) => type !== 'classic')) {
    const attributes = await unlessGone(readAttributes(aws, 'load-balancer', id));
    if (attributes?.[DELETION_PROTECTION] === 'true') return true;
  }
  return false;
}

const isClassic = (resource: Resource): boolean =>
  resource.kind === 'load-balancer' && resource.type === 'classic';

/** Undefined if it is gone. */
export async function currentTags(aws: AwsWithClassic, balancer: Balancer): Promise<Tags | undefined> {
  return (await (isClassic(balancer) ? readClassicTags : readTags)(aws, [balancer.id])).get(balancer.id);
}

export function tagResource(aws: AwsWithClassic, resource: Resource, tags: Tags): Promise<unknown> {
  return unlessGone((isClassic(resource) ? addClassicTags : addTags)(aws, resource.id, tags));
}

export function untagResource(aws: AwsWithClassic, resource: Resource, keys: string[]): Promise<unknown> {
  return unlessGone((isClassic(resource) ? removeClassicTags : removeTags)(aws, resource.id, keys));
}

export function deleteResource(aws: AwsWithClassic, resource: Resource): Promise<void> {
  switch (resource.kind) {
    case 'load-balancer':
      return (isClassic(resource) ? deleteClassic : deleteLoadBalancer)(aws, resource.id);
    case 'target-group':
      return deleteTargetGroup(aws, resource.id);
    case 'rule':
      return revoke(aws, resource.groupId, [resource.rule]);
    case 'security-group':
      return deleteSecurityGroup(aws, resource.id);
  }
}
