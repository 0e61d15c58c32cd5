// Whether clients get through the parts of a load balancer that are not berth's: its listeners and security groups.

import { groupBy, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { unlessGone } from '../aws/call.ts';
import type { Inventory } from '../aws/inventory.ts';
import { listSome } from '../core/text.ts';
import {
  covers,
  type ListenerSettings,
  type LoadBalancer,
  type SecurityGroup,
  servingIn,
  transportsOf,
} from '../model/aws.ts';
import type { DesiredState } from '../model/desired.ts';
import { concerning, type Diagnostic } from '../model/diagnostic.ts';
import type { Group } from '../model/group.ts';
import { groupWithId } from '../model/rules.ts';

/** A listener through which a port's clients come. */
export interface Entrance extends Pick<ListenerSettings, 'protocol' | 'port'> {
  servicePort: number;
  loadBalancer: Pick<LoadBalancer, 'name' | 'filtersPrivateLink' | 'securityGroups'>;
  /** Whether the listener gives the port's target group the weight 0. */
  isStandby: boolean;
}

/** It costs one call for each load balancer that forwards to a bound group. */
export async function readBoundEntrances(inventory: Inventory, groups: Group[]): Promise<Entrance[]> {
  const read = async ({ arn, front, isNamed, backend }: Group): Promise<Entrance[]> => {
    if (!front || !isNamed) return [];
    const all = (await unlessGone(inventory.listeners(front.arn))) ?? [];
    const naming = all.filter(({ forward }) => forward.some(({ targetGroup }) => targetGroup === arn));
    // If no default action names the group, a rule of any listener may.
    return (naming.length > 0 ? naming : all).map(({ protocol, port, forward }) => ({
      protocol,
      port,
      servicePort: backend.servicePort,
      loadBalancer: front,
      isStandby: naming.length > 0 && !servingIn(forward).includes(arn),
    }));
  };
  return (await pMap(groups, read, { concurrency: 4 })).flat();
}

/** berth keeps its own security group open, so only an NLB with the user's groups has to be judged. */
export function ownEntrances({ listeners, loadBalancer, userSecurityGroups }: DesiredState): Entrance[] {
  const front = { ...loadBalancer, securityGroups: userSecurityGroups.map(({ id }) => id) };
  return listeners.map(({ protocol, port }) => ({
    protocol,
    port,
    servicePort: port,
    loadBalancer: front,
    isStandby: false,
  }));
}

function isClosed({ loadBalancer, protocol, port }: Entrance, all: SecurityGroup[]): boolean {
  const groups = loadBalancer.securityGroups.map((id) => groupWithId(all, id));
  // Clients that come through PrivateLink may need no rule, and the groups of another VPC are not listed.
  if (groups.length === 0 || !loadBalancer.filtersPrivateLink || groups.includes(undefined)) return false;
  const rules = groups.flatMap((each) => each?.ingress ?? []);
  return transportsOf(protocol).some(
    (each) => !rules.some((rule) => covers(rule, { protocol: each, from: port, to: port })),
  );
}

export function judgeEntrances(
  all: Entrance[],
  groups: SecurityGroup[],
): Record<'faults' | 'warnings', Diagnostic[]> {
  const [faults, warnings]: [Diagnostic[], Diagnostic[]] = [[], []];
  for (const [port, entrances] of Object.entries(groupBy(all, ({ servicePort }) => servicePort))) {
    const name = (each: Entrance): string =>
      `listener ${each.protocol}:${each.port} of ${each.loadBalancer.name}`;
    const live = entrances.filter(({ isStandby }) => !isStandby);
    const closed = live.filter((each) => isClosed(each, groups));
    if (live.length === 0) {
      const message = `Port ${port} is on standby: it has the weight 0 in ${listSome(entrances.map(name))}.`;
      warnings.push(concerning('Standby', port, message));
    } else if (closed.length > 0) {
      const ids = uniq(closed.flatMap(({ loadBalancer }) => loadBalancer.securityGroups));
      const message = `No client reaches port ${port} through ${listSome(closed.map(name))}. Add an inbound rule for that listener to the security group ${ids.join(' or ')}.`;
      (closed.length === live.length ? faults : warnings).push(concerning('ListenerClosed', port, message));
    }
  }
  return { faults, warnings };
}
