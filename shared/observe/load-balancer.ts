import pMap from 'p-map';
import { readAttributes } from '../aws/attributes.ts';
import type { Inventory } from '../aws/inventory.ts';
import { listListeners } from '../aws/listeners.ts';
import { Failure } from '../core/failure.ts';
import type {
  AttributeOwner,
  Attributes,
  LoadBalancer,
  ObservedListener,
  ObservedState,
  ObservedTargetGroup,
  ServiceResources,
  Tagged,
  TargetGroup,
} from '../model/aws.ts';
import type { Service } from '../model/kubernetes.ts';
import { TAG, type Tags } from '../model/tags.ts';
import type { ServiceConfig } from '../service/config.ts';

const CALLS_AT_ONCE = { concurrency: 4 };

/** Stale listings and a quick edit can leave a key two NLBs. The one that clients know, or use, counts. */
function inUse(
  { loadBalancers, targetGroups }: ServiceResources,
  service: Service,
): Tagged<LoadBalancer> | undefined {
  return (
    loadBalancers.find(({ dnsName }) => dnsName === service.hostname) ??
    loadBalancers.find(({ arn }) =>
      targetGroups.some(({ loadBalancerArns }) => loadBalancerArns.includes(arn)),
    ) ??
    loadBalancers.toSorted((a, b) => a.createdAt - b.createdAt)[0]
  );
}

/** What the bulk listings show, at no further call. */
export function fromListings(owned: ServiceResources, service: Service): ObservedState {
  return {
    loadBalancer: inUse(owned, service),
    targetGroups: owned.targetGroups,
    securityGroup: owned.securityGroups[0],
  };
}

export function withTargets(
  inventory: Inventory,
  groups: Tagged<TargetGroup>[],
): Promise<ObservedTargetGroup[]> {
  return pMap(
    groups,
    async (group) => ({ ...group, targets: await inventory.targets(group.arn) }),
    CALLS_AT_ONCE,
  );
}

/** Reads the rest. Without a spec nothing but targets will be planned, so nothing else is read. */
export async function observe(
  inventory: Inventory,
  seen: ObservedState,
  config: ServiceConfig | undefined,
): Promise<ObservedState> {
  const { aws } = inventory;
  const { loadBalancer } = seen;
  // Attributes that berth has never set, and is not asked to, are none of its business.
  const attributesOf = async (
    owner: AttributeOwner,
    { arn, tags }: { arn: string; tags: Tags },
    asked: Attributes = {},
  ): Promise<Attributes | undefined> =>
    config && (TAG.attributes in tags || Object.keys(asked).length > 0)
      ? readAttributes(aws, owner, arn)
      : undefined;
  const asked = (port: number): ServiceConfig['listeners'][number] | undefined =>
    config?.listeners.find((each) => each.port === port);

  const readListeners = async (arn: string): Promise<ObservedListener[]> => {
    const listed = await listListeners(aws, arn);
    const tagged = await inventory.tagged(listed);
    if (tagged.length < listed.length) {
      throw new Failure('not-visible', 'A listener is listed but has no tags yet');
    }
    return pMap(
      tagged,
      async (each) => ({
        ...each,
        attributes: await attributesOf('listener', each, asked(each.port)?.attributes),
      }),
      CALLS_AT_ONCE,
    );
  };
  const readGroups = async (): Promise<ObservedTargetGroup[]> =>
    pMap(
      await withTargets(inventory, seen.targetGroups),
      async (group) => ({
        ...group,
        attributes: await attributesOf(
          'target-group',
          group,
          asked(Number(group.tags[TAG.port]))?.targetGroup.attributes,
        ),
      }),
      CALLS_AT_ONCE,
    );

  const [targetGroups, listeners, attributes] = await Promise.all([
    readGroups(),
    config && loadBalancer && readListeners(loadBalancer.arn),
    loadBalancer && attributesOf('load-balancer', loadBalancer, config?.attributes),
  ]);
  return { ...seen, targetGroups, loadBalancer: loadBalancer && { ...loadBalancer, listeners, attributes } };
}
