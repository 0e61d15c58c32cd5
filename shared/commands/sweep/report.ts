import type { Deletion } from '../../orphans/delete/loop.ts';
import { entryOf, type SweepEntry, type SweepVerdict, type Total, totalOf } from '../../orphans/report.ts';

/** What `berth sweep` and `berth teardown` print. People's scripts rely on the JSON form. */
export interface SweepReport {
  cluster: string;
  vpcId: string;
  findings: SweepEntry[];
  totals: Record<'orphaned' | 'removed', Total>;
  blockers: { resource: string; reason: string }[];
  error: string | null;
}

const ORDER: SweepVerdict[] = ['removed', 'orphaned', 'unknown', 'kept', 'in-use'];

export function sweepReport(
  { clusterName, vpcId }: { clusterName: string; vpcId: string },
  { findings = [], removed = [], blockers = [], failure }: Partial<Deletion>,
): SweepReport {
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
        Number(!a.name) - Number(!b.name) ||
        (a.name ?? '').localeCompare(b.name ?? ''),
    ),
    totals: {
      orphaned: totalOf(entries.filter(({ verdict }) => verdict === 'orphaned')),
      removed: totalOf(entries.filter(({ verdict }) => verdict === 'removed')),
    },
    blockers: blockers.map(({ what, why }) => ({ resource: what, reason: why })),
    error: failure?.message ?? null,
  };
}
