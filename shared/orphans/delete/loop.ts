import { partition } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { asFailure, Failure } from '../../core/failure.ts';
import { repeat } from '../../core/repeat.ts';
import type { CallContext } from '../../core/retry.ts';
import type { Finding } from '../findings.ts';
import type { Judged } from '../read-vpc.ts';
import { type Blocker, blockerOf } from './blockers.ts';
import type { Deleter } from './deleter.ts';

export interface WaitOptions {
  until: number;
  onWait?: (blockers: Blocker[]) => void;
}

const LONGEST_PAUSE_SECONDS = 15;

/**
 * Repeats a round while it deletes something, even past `until`, and waits for AWS up to `until`. Each round
 * starts from a new reading of AWS, so a run may stop at any point.
 */
export function inRounds(
  ctx: CallContext,
  deleter: Deleter,
  { until, onWait }: WaitOptions,
  round: () => Promise<Blocker[]>,
): Promise<Blocker[]> {
  let pauses = 0;
  const runUntilStuck = async (): Promise<Blocker[]> => {
    const before = deleter.progress;
    const blockers = await round().catch((error: unknown) => {
      const unread = blockerOf('', 'AWS to answer', error);
      if (!(error instanceof Failure) || !unread.passing || ctx.clock.now() >= until) throw error;
      return [unread];
    });
    if (ctx.signal?.aborted || deleter.progress <= before) return blockers;
    pauses = 0;
    return runUntilStuck();
  };
  return repeat(ctx, until, runUntilStuck, (blockers) => {
    // Every refusal gets a second try, because IAM also refuses to delete what another sweep has just deleted.
    const awaited = blockers.filter(({ passing }) => passing || pauses === 0);
    if (awaited.length === 0) return undefined;
    if (pauses > 0) onWait?.(awaited);
    return Math.min(2 ** pauses++, LONGEST_PAUSE_SECONDS) * SECOND;
  });
}

export interface DeletionJob {
  /** Reads AWS and the cluster, and decides. Every round starts with this. */
  judge: () => Promise<Judged>;
  /** By default the deleter carries out every decision. */
  mayActOn?: (finding: Finding) => boolean;
  /** The caller's own work at the end of a round. `skipped` has the findings that `mayActOn` refused. */
  afterRound?: (judged: Judged, skipped: Finding[]) => Promise<Blocker[]>;
}

export interface Deletion {
  /** What the loop deleted, with the evidence that it first had. */
  removed: Finding[];
  /** What stays, as last seen. */
  findings: Finding[];
  blockers: Blocker[];
  failure?: Failure;
}

/** Reads, decides and deletes until nothing is left to wait for. Both sweeps and the teardown run this loop. */
export async function deleteUntilDone(
  ctx: CallContext,
  deleter: Deleter,
  wait: WaitOptions,
  { judge, mayActOn = () => true, afterRound }: DeletionJob,
): Promise<Deletion> {
  const doomed: Finding[] = [];
  let [findings, blockers]: [Finding[], Blocker[]] = [[], []];

  const round = async (): Promise<Blocker[]> => {
    const judged = await judge();
    findings = judged.findings;
    const [allowed, skipped] = partition(deleter.remaining(findings), mayActOn);
    doomed.push(...allowed.filter(({ decision }) => decision.action === 'delete'));
    blockers = await deleter.execute(judged, allowed);
    blockers.push(...((await afterRound?.(judged, skipped)) ?? []));
    return blockers;
  };
  const failure = await inRounds(ctx, deleter, wait, round).then(() => undefined, asFailure);

  // A set that takes several rounds is reported once, with the first round's finding.
  const unreported = new Set(deleter.removed.keys());
  const removed = doomed
    .map((each) => ({ ...each, resources: each.resources.filter(({ id }) => unreported.delete(id)) }))
    .filter(({ resources }) => resources.length > 0);
  return { removed, findings: deleter.remaining(findings), blockers, failure };
}
