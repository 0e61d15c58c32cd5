import { isEqual } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { withoutDeadline } from '../../core/retry.ts';
import { Kube } from '../../kube/api.ts';
import type { Handover, HandoverStage } from '../../model/kubernetes.ts';
import { drive, type Proposal, type Turn } from './drive.ts';
import type { LiveHandover, Operator } from './handover.ts';
import { requireAwsRights, requireKubernetesRights } from './permissions.ts';

/** How both verbs begin: with checks. If one fails, or the command is interrupted meanwhile, nothing has changed. */

/** One run's memory, which only spares it calls and times its waits. */
export interface Run {
  hasKubernetesRights?: boolean;
  /** Whether every check has passed. */
  mayWrite?: boolean;
  waiting?: { at: HandoverStage | undefined; since: number };
}

/** Whether this run has waited so long at the present stage. */
export function hasWaited(run: Run, { ctx, stage }: LiveHandover, seconds: number): boolean {
  if (!run.waiting || run.waiting.at !== stage) run.waiting = { at: stage, since: ctx.clock.now() };
  return ctx.clock.now() - run.waiting.since >= seconds * SECOND;
}

export const BERTHS_ANSWER: Turn = { waitFor: 'berth to answer', seconds: 1 };

/** The code of a failure that has left the Service as it was. */
export const NOT_BEGUN = 'NotBegun';

const WITHDRAW_WITHIN_MS = 10 * SECOND;

export async function checkKubernetesRights(run: Run, handover: LiveHandover): Promise<void> {
  if (!run.hasKubernetesRights) await requireKubernetesRights(handover);
  run.hasKubernetesRights = true;
}

/** The last check. */
export async function checkAwsRights(
  run: Run,
  handover: LiveHandover,
  verb: Handover['verb'],
): Promise<void> {
  if (!run.mayWrite) await requireAwsRights(handover, verb);
  run.mayWrite = true;
}

/** Whether the condition only asks berth for an answer, or holds that answer. Another run may have gone further. */
function isQuestion({ stage, record }: LiveHandover, { record: first }: Proposal): boolean {
  const asStored = (value: object): unknown => JSON.parse(JSON.stringify(value));
  const isUntouched = stage === 'Requested' || (stage === 'Holding' && isEqual(record, asStored(first)));
  return record.verb === 'adopt' && isUntouched;
}

/** Takes adopt's question back, even after Ctrl-C. Resolves to whether the Service is as it was. */
async function withdraw(operator: Operator, proposal: Proposal): Promise<boolean> {
  const ctx = withoutDeadline(operator.ctx);
  const cluster = { ...operator.cluster, kube: new Kube(operator.cluster.kube.transport, ctx) };
  let isAsItWas = false;
  const round = async (handover: LiveHandover): Promise<Turn> => {
    const wasAsked = isQuestion(handover, proposal);
    if (wasAsked) await handover.end();
    isAsItWas = wasAsked || !handover.stage;
    return { done: '' };
  };
  // If this fails too, the first failure is the one to report.
  await drive({ ...operator, ctx, cluster }, proposal, round, WITHDRAW_WITHIN_MS).catch(() => undefined);
  return isAsItWas;
}

/** Drives a verb whose rounds make the checks above before they change anything. */
export async function begin(
  operator: Operator,
  proposal: Proposal,
  round: (run: Run, handover: LiveHandover) => Promise<Turn>,
  timeoutMs: number,
): Promise<string> {
  const run: Run = {};
  const earlier = proposal.service.handover;
  const isNew = !earlier || (earlier.verb === 'adopt' && earlier.stage === 'Requested');
  try {
    return await drive(operator, proposal, (handover) => round(run, handover), timeoutMs);
  } catch (error) {
    if (!(error instanceof Failure) || run.mayWrite || !isNew) throw error;
    const mayHaveAsked = earlier ?? run.hasKubernetesRights;
    if (mayHaveAsked && !(await withdraw(operator, proposal))) throw error;
    const why = operator.ctx.signal?.aborted ? 'Interrupted.' : error.message.replace(/\.?$/, '.');
    throw new Failure('blocked', `${why} Nothing was changed.`, { code: NOT_BEGUN, cause: error });
  }
}
