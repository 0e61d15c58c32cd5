import { sumBy } from 'es-toolkit';
import type { Blocker } from '../cleanup/blockers.ts';
import type { Decision } from '../ownership/decide.ts';
import type { Finding } from '../ownership/findings.ts';
import { monthlyDollars } from '../ownership/prices.ts';
import { balancersIn, type Controller, type Resource, serviceOf } from '../ownership/resources.ts';

/** What `berth sweep` and `berth teardown` print. As JSON it is a contract with people's scripts. */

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

export interface SweepReport {
  cluster: string;
  vpcId: string;
  findings: SweepEntry[];
  totals: Record<'orphaned' | 'removed', Total>;
  blockers: { resource: string; reason: string }[];
  error: string | null;
}

const TYPES: Record<string, ReportedResource['type']> = {
  network: 'nlb',
  classic: 'classic',
  gateway: 'gwlb',
};

const ORDER: SweepVerdict[] = ['removed', 'orphaned', 'unknown', 'kept', 'in-use'];

function reported(resource: Resource): ReportedResource {
  const isBalancer = resource.kind === 'load-balancer';
  return {
    type: isBalancer ? (TYPES[resource.type] ?? 'alb') : resource.kind,
    id: resource.kind === 'rule' ? resource.groupId : resource.id,
    name: resource.name,
    // AWS does not say when the others were made.
    createdAt: isBalancer ? new Date(resource.createdAt).toISOString() : null,
    monthlyCost: monthlyDollars(resource),
  };
}

function entryOf({ owner, decision, resources }: Finding, verdict: SweepVerdict): SweepEntry {
  return {
    maker: owner.controller,
    service: serviceOf(owner) ?? null,
    verdict,
    action: verdict === 'removed' ? null : decision.action,
    evidence: decision.why,
    due: decision.action === 'wait' && decision.due ? new Date(decision.due).toISOString() : null,
    resources: resources.map(reported),
  };
}

function totalOf(findings: Finding[]): Total {
  const resources = findings.flatMap((each) => each.resources);
  const dollars = sumBy(resources, monthlyDollars);
  return {
    loadBalancers: balancersIn(resources).length,
    resources: resources.length,
    monthlyCost: Math.round(dollars * 100) / 100,
  };
}

export function sweepReport(
  { clusterName, vpcId }: { clusterName: string; vpcId: string },
  result: { findings: Finding[]; removed?: Finding[]; blockers?: Blocker[]; failure?: Error },
): SweepReport {
  const { findings, removed = [], blockers = [], failure } = result;
  const entries = [
    ...removed.map((each) => entryOf(each, 'removed')),
    ...findings.map((each) => entryOf(each, each.decision.verdict)),
  ];
  return {
    cluster: clusterName,
    vpcId,
    findings: entries.toSorted(
      (a, b) =>
        ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict) ||
        Number(!a.service) - Number(!b.service) ||
        (a.service ?? '').localeCompare(b.service ?? ''),
    ),
    totals: {
      orphaned: totalOf(findings.filter(({ decision }) => decision.verdict === 'orphaned')),
      removed: totalOf(removed),
    },
    blockers: blockers.map(({ what, why }) => ({ resource: what, reason: why })),
    error: failure?.message ?? null,
  };
}
