import type { Inventory } from '../../aws/inventory.ts';
import { listInterfaces } from '../../aws/network.ts';
import { asBlocked, Failure } from '../../core/failure.ts';
import { listSome } from '../../core/text.ts';
import type { Ref } from '../../model/steps.ts';
import { rulesIn } from '../../model/resources.ts';

/** Something that should be gone and is not. */
export interface Blocker {
  id: string;
  /** Such as `security group k8s-elb-a1`. */
  what: string;
  why: string;
  /** Whether waiting should be enough to clear the blocker. */
  passing: boolean;
  failure?: Failure;
}

export function blockerOf(id: string, what: string, error: unknown): Blocker {
  const failure = asBlocked(error);
  return { id, what, why: failure.message, passing: failure.kind !== 'blocked', failure };
}

/** Finds interfaces, other than a load balancer's, that have the group. They rely on the rules that cite the group. */
export async function attachmentOf({ aws }: Inventory, groupId: string): Promise<Failure | undefined> {
  const others = (await listInterfaces(aws, groupId)).filter(({ balancer }) => !balancer);
  const message = `${groupId} is attached to ${listSome(others.map(({ id, holder }) => `${id} (${holder})`))}. Take it off there.`;
  return others.length > 0 ? new Failure('blocked', message, { code: 'DependencyViolation' }) : undefined;
}

/** Says what holds a resource that AWS would not delete. `isGoing` is true of the other resources being deleted. */
export async function explain(
  inventory: Inventory,
  { kind, id = '' }: Ref,
  failure: Failure,
  isGoing: (id: string) => boolean,
): Promise<Failure> {
  const held = (message: string): Failure => new Failure('blocked', message, failure);
  if (kind === 'load-balancer' && failure.code === 'ResourceInUse') {
    return held(`${failure.message}. Remove the VPC endpoint service or VPC link that uses it.`);
  }
  if (failure.code !== 'DependencyViolation') return failure;
  const rules = rulesIn(await inventory.securityGroups(), ({ source }) => source === id).filter(
    (rule) => !isGoing(rule.id) && !isGoing(rule.groupId),
  );
  if (rules.length > 0) {
    const names = listSome(rules.map(({ name }) => name));
    return held(`it is cited by rules that its controller did not write: ${names}. Remove them.`);
  }
  const attached = await attachmentOf(inventory, id);
  return attached ?? new Failure('conflict', 'AWS has not yet released its network interfaces', failure);
}
