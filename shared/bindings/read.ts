import type { OwnerInCluster } from '../cluster/snapshot.ts';
import { boundSpecs } from '../model/intent.ts';
import { type Bindings, isCalled, resolveBindings } from './resolve.ts';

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
  return resolveBindings(intent, found, loadBalancers, settings);
}
