import { minBy, zipWith } from 'es-toolkit';

import { readAttributes } from '../aws/attributes.ts';
import type { Inventory } from '../aws/inventory.ts';
import { overlapping } from '../aws/overlap.ts';
import { Failure } from '../core/failure.ts';
import type * as aws from '../model/aws.ts';
import type { Service } from '../model/kubernetes.ts';
import { TAG } from '../model/tags.ts';
import type { ServiceConfig } from '../sources/service/config.ts';

/** What the bulk listings show, at no further call. */
export function fromListings(owned: aws.ServiceResources, service: Service): aws.ObservedState {
  const { loadBalancers, targetGroups, securityGroups } = owned;
  // Stale listings and a quick edit can leave a Service two NLBs. The one that clients know, or use, counts.
  const loadBalancer =
    loadBalancers.find(({ dnsName }) => dnsName === service.hostname) ??
    loadBalancers.find(({ arn }) => targetGroups.some((each) => each.loadBalancerArns.includes(arn))) ??
    minBy(loadBalancers, ({ createdAt }) => createdAt);
  return { loadBalancer, targetGroups, securityGroup: securityGroups[0] };
}

export function withTargets<T extends aws.ObservedTargetGroup>(inventory: Inventory, all: T[]): Promise<T[]> {
  return overlapping(inventory.aws, all, async (each) => ({
    ...each,
    targets: await inventory.targets(each.arn),
  }));
}

/** Reads the rest. Without a config nothing but targets will be planned, so nothing else is read. */
export async function observe(
  inventory: Inventory,
  seen: aws.ObservedState,
  config: ServiceConfig | undefined,
): Promise<aws.ObservedState> {
  // Attributes that berth has never set, and is not asked to, are none of its business.
  const attributesOf = async (
    owner: aws.AttributeOwner,
    { arn, tags }: aws.Tagged<{ arn: string }>,
    asked: aws.Attributes = {},
  ): Promise<aws.Attributes | undefined> => {
    const needed = config && (TAG.attributes in tags || Object.keys(asked).length > 0);
    return needed ? readAttributes(inventory.aws, owner, arn) : undefined;
  };
  const asked = new Map(config?.listeners.map((each) => [each.port, each]));

  const readListener = async (each: aws.ObservedListener): Promise<aws.ObservedListener> => {
    // Only TCP listeners have attributes, and asking for those of a TLS listener fails.
    if (!each.protocol.startsWith('TCP')) return { ...each, attributes: {} };
    const attributes = await attributesOf('listener', each, asked.get(each.port)?.attributes);
    return { ...each, attributes };
  };
  const readListeners = async (arn: string): Promise<aws.ObservedListener[]> => {
    const listed = await inventory.listeners(arn);
    const tagged = await inventory.tagged(listed);
    if (tagged.length === listed.length) return overlapping(inventory.aws, tagged, readListener);
    throw new Failure('not-visible', 'A listener is listed but has no tags yet');
  };
  const readTargetGroup = async (each: aws.ObservedTargetGroup): Promise<aws.ObservedTargetGroup> => {
    const wanted = asked.get(Number(each.tags[TAG.port]))?.targetGroup.attributes;
    return { ...each, attributes: await attributesOf('target-group', each, wanted) };
  };

  const { loadBalancer } = seen;
  const [filled, configured, listeners, attributes] = await Promise.all([
    withTargets(inventory, seen.targetGroups),
    overlapping(inventory.aws, seen.targetGroups, readTargetGroup),
    config && loadBalancer && readListeners(loadBalancer.arn),
    loadBalancer && attributesOf('load-balancer', loadBalancer, config?.attributes),
  ]);
  const targetGroups = zipWith(filled, configured, (each, { attributes: read }) => ({
    ...each,
    attributes: read,
  }));
  return { ...seen, targetGroups, loadBalancer: loadBalancer && { ...loadBalancer, listeners, attributes } };
}
