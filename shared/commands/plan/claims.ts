// What only one Service can have. Each is planned on its own, so a clash shows only when they are compared.
import { uniqBy } from 'es-toolkit';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { boundSpecs } from '../../model/intent.ts';
import type { Service } from '../../model/service.ts';
import type { ParsedService } from '../../sources/service/parse.ts';
import type { Manifest } from './manifests/read.ts';
import { located, refused, type ServicePlan } from './report.ts';
import { isStandIn } from './stand-ins.ts';

export interface Claim {
  field: string;
  /** Such as "the NLB name shop". */
  what: string;
}

export function claimsOf(
  { spec }: Service,
  { loadBalancer, targetGroups = [] }: Partial<ParsedService>,
): Claim[] {
  const { name, eipAllocations = [], privateIpv4Addresses = [], ipv6Addresses = [] } = loadBalancer ?? {};
  const all = (field: string, noun: string, values: (string | number | undefined)[]): Claim[] =>
    values.flatMap((value) => (value ? { field, what: `the ${noun} ${value}` } : []));
  const chosen = (port: number | undefined): number | undefined =>
    port && !isStandIn(port) ? port : undefined;
  const claims = [
    ...all(ANNOTATIONS.name.name, 'NLB name', [name]),
    ...all(
      ANNOTATIONS.targetGroups.name,
      'target group',
      boundSpecs({ targetGroups }).map(({ group }) => (group.split('/')[1] ?? group).toLowerCase()),
    ),
    ...all(ANNOTATIONS.eipAllocations.name, 'Elastic IP', eipAllocations),
    ...all(ANNOTATIONS.privateIpv4Addresses.name, 'address', privateIpv4Addresses),
    ...all(ANNOTATIONS.ipv6Addresses.name, 'address', ipv6Addresses),
    ...all(
      'spec.ports',
      'node port',
      spec.ports.map(({ nodePort }) => chosen(nodePort)),
    ),
    ...all('spec.healthCheckNodePort', 'node port', [chosen(spec.healthCheckNodePort)]),
  ];
  return uniqBy(claims, ({ what }) => what);
}

export interface Claimant {
  plan: ServicePlan;
  claims: Claim[];
  manifest?: Manifest;
}

/** Refuses each Service that asks for what another has, or asks for first. `held` is by `namespace/name`. */
export function withoutClashes(claimants: Claimant[], held = new Map<string, Claim[]>()): ServicePlan[] {
  const owners = new Map<string, { service: string; says: string }>();
  for (const [service, claims] of held) {
    for (const { what } of claims) owners.set(what, { service, says: `${service} has it` });
  }
  return claimants.map(({ plan, claims, manifest }) => {
    if (plan.action === 'refuse') return plan;
    const { service, file, line } = plan;
    const clashes = claims.flatMap(({ field, what }) => {
      const owner = owners.get(what);
      if (!owner || owner.service === service) return [];
      return { field, message: `Only one Service can have ${what}, and ${owner.says}. Change one of them.` };
    });
    if (clashes.length > 0) return refused(plan, located(clashes, manifest));
    const says = `${service}${file ? ` (${file}:${line})` : ''} asks for it too`;
    for (const { what } of claims) if (!owners.has(what)) owners.set(what, { service, says });
    return plan;
  });
}
