import { Inventory } from '../aws/inventory.ts';
import type { OwnerInCluster } from '../cluster/snapshot.ts';
import type { Route, TargetGroup } from '../model/aws.ts';
import type { Link } from '../model/backend.ts';
import { isWithin } from '../model/cidr.ts';
import { boundSpecs } from '../model/intent.ts';
import { type Bindings, isCalled, resolveBindings } from './resolve.ts';

async function readLink(inventory: Inventory, { vpcId, targetType }: TargetGroup): Promise<Link | undefined> {
  if (vpcId === inventory.aws.vpcId || targetType !== 'ip') return undefined;
  if ((await inventory.peers()).includes(vpcId)) return 'peering';
  const ranges = (await inventory.subnetsOf(vpcId)).flatMap(({ cidrs }) => cidrs);
  const leadsThere = ({ cidr, isTransit }: Route): boolean =>
    isTransit && ranges.some((each) => isWithin(each, cidr));
  return (await inventory.routes()).some(leadsThere) ? 'transit' : undefined;
}

/** The owner's bound target groups, from the listings and their tags. */
export async function readBindings({ snapshot, intent }: OwnerInCluster): Promise<Bindings> {
  const { inventory, settings } = snapshot;
  const names = [
    ...boundSpecs(intent).map(({ group }) => group),
    ...intent.facts.boundGroups.map(({ arn }) => arn),
  ];
  if (names.length === 0) return { groups: [], problems: [], warnings: [] };
  const [all, loadBalancers] = await Promise.all([inventory.targetGroups(), inventory.loadBalancers()]);
  const found = await inventory.tagged(all.filter((each) => names.some((name) => isCalled(each, name))));
  const linked = await Promise.all(
    found.map(async (each) => ({
      ...each,
      link: intent.mode === 'remove' ? undefined : await readLink(inventory, each),
    })),
  );
  return resolveBindings(intent, linked, loadBalancers, settings);
}
