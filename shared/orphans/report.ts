// A finding as the commands print it. People's scripts rely on the JSON form.
import { sumBy } from 'es-toolkit';
import type { Decision } from './decide.ts';
import type { Finding } from './findings.ts';
import { monthlyDollars } from './prices.ts';
import { type Controller, type ObjectKind, type Resource, serviceOf } from '../model/resources.ts';

export type SweepVerdict = Decision['verdict'] | 'removed';

export interface ReportedResource {
  type: 'nlb' | 'classic' | 'alb' | 'gwlb' | 'target-group' | 'security-group' | 'rule';
  /** For a rule, the id of the group that holds it. */
  id: string;
  name: string;
  createdAt: string | null;
  monthlyCost: number;
}

export interface SweepEntry {
  maker: Controller;
  service: string | null;
  /** The object that the resources were made for. `kind` and `name` are null for shared resources. */
  kind: ObjectKind | null;
  name: string | null;
  verdict: SweepVerdict;
  /** What `--delete` does next, with the same flags. */
  action: Decision['action'] | null;
  evidence: string;
  /** When the grace period ends, for an orphan that is marked. */
  due: string | null;
  resources: ReportedResource[];
}

export interface Total {
  loadBalancers: number;
  resources: number;
  monthlyCost: number;
}

const TYPES: Record<string, ReportedResource['type']> = {
  network: 'nlb',
  classic: 'classic',
  gateway: 'gwlb',
};

export function typeOf(resource: Resource): ReportedResource['type'] {
  return resource.kind === 'load-balancer' ? (TYPES[resource.type] ?? 'alb') : resource.kind;
}

function reported(resource: Resource): ReportedResource {
  return {
    type: typeOf(resource),
    id: resource.kind === 'rule' ? resource.groupId : resource.id,
    name: resource.name,
    // AWS gives a creation time only for load balancers.
    createdAt: resource.kind === 'load-balancer' ? new Date(resource.createdAt).toISOString() : null,
    monthlyCost: monthlyDollars(resource),
  };
}

export function entryOf({ owner, decision, resources }: Finding, verdict: SweepVerdict): SweepEntry {
  return {
    maker: owner.controller,
    service: serviceOf(owner) ?? null,
    kind: owner.object?.kind ?? null,
    name: owner.object?.name ?? null,
    verdict,
    action: verdict === 'removed' ? null : decision.action,
    evidence: decision.why,
    due: decision.action === 'wait' && decision.due ? new Date(decision.due).toISOString() : null,
    resources: resources.map(reported),
  };
}

export function totalOf(entries: SweepEntry[]): Total {
  const resources = entries.flatMap((each) => each.resources);
  return {
    loadBalancers: resources.filter(({ createdAt }) => createdAt).length,
    resources: resources.length,
    monthlyCost: Math.round(sumBy(resources, ({ monthlyCost }) => monthlyCost) * 100) / 100,
  };
}
