import { listSome } from '../core/text.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { type Decision, graceEnd } from './decide.ts';
import { balancersIn, describeResource, type Resource, type ResourceSet } from './resources.ts';

export type FindingStatus =
  /** There is evidence that its Service or its cluster is gone. */
  | 'orphaned'
  | 'in-use'
  /** Retained, protected, or not made by a controller for a Service. */
  | 'kept'
  /** There is no evidence either way. */
  | 'unknown';

/** A lot, and what a sweep makes of it. */
export interface Finding extends ResourceSet {
  status: FindingStatus;
  decision: Decision;
  /** Set if it belongs to a cluster other than the one that answers. The uid is empty if no tag gives it. */
  deletedCluster?: ClusterIdentity;
}

/** Holds back each lot that a resource relies on which is not being deleted. */
export function afterUsers(findings: Finding[]): Finding[] {
  const owners = new Map(findings.flatMap((each) => each.resources.map(({ id }) => [id, each])));
  const settle = (finding: Finding): Finding => {
    if (finding.status !== 'orphaned') return finding;
    const users = finding.users.map((user) => {
      const owner = owners.get(user.id);
      return { name: describeResource(user), owner: owner && settle(owner) };
    });
    const staying = users.filter(({ owner }) => owner?.status !== 'orphaned').map(({ name }) => name);
    if (staying.length > 0) {
      return {
        ...finding,
        status: 'in-use',
        decision: { action: 'keep', why: `it is needed by ${listSome(staying, 3)}` },
      };
    }
    const later = users.filter(({ owner }) => owner?.decision.action !== 'delete').map(({ name }) => name);
    return finding.decision.action === 'delete' && later.length > 0
      ? { ...finding, decision: { action: 'keep', why: `it goes after ${listSome(later, 3)}` } }
      : finding;
  };
  return findings.map(settle);
}

/** Nobody may have looked since an old mark was set, and its Service may have come and gone meanwhile. */
const MARK_LASTS_MS = 24 * 3_600_000;

/** When the grace period of another controller's resource ends, if it carries a mark that still counts. */
export function markDue({ tags }: Resource, now: number, graceSeconds: number): number | undefined {
  const due = graceEnd([tags], now, graceSeconds);
  return due !== undefined && now - due <= MARK_LASTS_MS ? due : undefined;
}

/** Rules take no mark. One that stands alone names a load balancer that is gone, and needs none. */
export function markable({ resources }: ResourceSet): Resource[] {
  return resources.filter(({ kind }) => kind !== 'rule');
}

/** Safety rule 2 for another controller's lot: seen twice, a grace period apart. */
export function decideAfterObservation(
  resourceSet: ResourceSet,
  why: string,
  now: number,
  graceSeconds: number,
): Decision {
  const dues = markable(resourceSet).map((each) => markDue(each, now, graceSeconds));
  if (!dues.every((due) => due !== undefined)) return { action: 'mark', why, due: now + graceSeconds * 1000 };
  const due = Math.max(now, ...dues);
  return due > now ? { action: 'wait', why, due } : { action: 'delete', why };
}

export function countBalancers(resourceSets: ResourceSet[]): number {
  return balancersIn(resourceSets.flatMap(({ resources }) => resources)).length;
}

/**
 * What the brake counts: the live cluster's load balancers that are on their way out of service, at whatever
 * stage. Counting only those that are due would let a large loss through in several small parts.
 */
export function countPendingDeletion(findings: Finding[]): number {
  return countBalancers(
    findings.filter(({ deletedCluster, decision }) => !deletedCluster && decision.action !== 'keep'),
  );
}
