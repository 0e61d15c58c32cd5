import { sumBy } from 'es-toolkit';
import { listSome } from '../core/text.ts';
import { describeRef } from '../model/describe.ts';
import { decide, type Decision } from './decide.ts';
import type { Evidence, OwnerEvidence, Policy } from './evidence.ts';
import { balancersIn, type ResourceSet } from '../model/resources.ts';

/** A set of resources, with the evidence and the decision. */
export interface Finding extends ResourceSet {
  evidence: Evidence;
  decision: Decision;
  /** Set if a failed read left the set without evidence. */
  unchecked?: true;
}

/** The evidence before the load balancer's targets and protection are read. */
export function unexamined(policy: Policy, owner: OwnerEvidence): Evidence {
  return { ...policy, owner, isProtected: false, targets: [] };
}

export function isLeak(verdict: string | undefined): boolean {
  return verdict === 'orphaned' || verdict === 'probably-orphaned';
}

export function findingOf(set: ResourceSet, evidence: Evidence): Finding {
  // The brake and the wait for a restore apply only to a live cluster's Services.
  const known: Evidence =
    evidence.owner.source === 'cluster' ? evidence : { ...evidence, brake: 'none', restoredAt: undefined };
  return { ...set, evidence: known, decision: decide(set, known) };
}

/** Keeps a shared set, such as a backend group, until every load balancer that uses it is being deleted. */
export function keepWhatOthersNeed(findings: Finding[]): Finding[] {
  const holders = new Map(findings.flatMap((each) => each.resources.map(({ id }) => [id, each])));
  const settle = (finding: Finding): Finding => {
    if (!isLeak(finding.decision.verdict)) return finding;
    const users = finding.users.map((user) => {
      const holder = holders.get(user.id);
      return { name: describeRef(user), ...(holder && settle(holder).decision) };
    });
    const keep = (verdict: Decision['verdict'], lead: string, named: typeof users): Finding => {
      const names = named.map(({ name }) => name);
      return { ...finding, decision: { action: 'keep', verdict, why: `${lead} ${listSome(names, 3)}` } };
    };
    const staying = users.filter(
      ({ verdict }) => verdict !== 'orphaned' && verdict !== finding.decision.verdict,
    );
    if (staying.length > 0) return keep('in-use', 'it is needed by', staying);
    const later = users.filter(({ action }) => action !== 'delete');
    return finding.decision.action === 'delete' && later.length > 0
      ? keep('orphaned', 'it goes after', later)
      : finding;
  };
  return findings.map(settle);
}

export function countBalancers(sets: ResourceSet[]): number {
  return sumBy(sets, ({ resources }) => balancersIn(resources).length);
}

/** Whether the brake counts the finding. Unmarked orphans count too, or a mass deletion would pass in small batches. */
export function isPendingDeletion({ evidence, decision, unchecked }: Finding): boolean {
  const { source, state } = evidence.owner;
  return unchecked ?? (source === 'cluster' && state === 'absent' && decision.action !== 'keep');
}

/** When an object was last restored from a backup. Such an object is newer than its load balancer. */
export function lastRestore(findings: Finding[]): number {
  const times = findings.flatMap(({ evidence: { owner }, resources }) => {
    const at = owner.state === 'in-use' ? ((owner.service ?? owner.ingress)?.createdAt ?? 0) : 0;
    return balancersIn(resources).some(({ createdAt }) => createdAt < at) ? at : [];
  });
  return Math.max(-Infinity, ...times);
}
