import { isEqual } from 'es-toolkit';
import { MINUTE, SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { withFields } from '../../core/log.ts';
import { repeat } from '../../core/repeat.ts';
import { withoutDeadline } from '../../core/retry.ts';
import { withFullStop } from '../../core/text.ts';
import { Kube, SERVICES } from '../../kube/api.ts';
import { ApiFailure } from '../../kube/http.ts';
import { fullName } from '../../model/kubernetes.ts';
import { ENDED, LiveHandover, type Operator, type Run, type Turn } from './handover.ts';

/** A round decides only from what it has just read, so any later round or run can carry on. */
type Round = (handover: LiveHandover) => Promise<Turn>;

/** The code of a failure that has left the Service as it was. */
export const NOT_BEGUN = 'NotBegun';

export function notBegun(cause: Failure, { ctx }: Operator): Failure {
  const why = ctx.signal?.aborted ? 'Interrupted.' : withFullStop(cause.message);
  return new Failure('blocked', `${why} Nothing was changed.`, { code: NOT_BEGUN, cause });
}

const LOG_AGAIN_MS = 20 * SECOND;
const WITHDRAW_WITHIN_MS = 10 * SECOND;

function isWorthRetrying({ kind, code = '' }: Failure): boolean {
  const isRefused = /^4\d\d$/.test(code) && code !== '409' && code !== '429';
  return kind !== 'blocked' && kind !== 'invalid' && !isRefused;
}

/** Repeats a round until it is done, has failed for good, or has run out of time. */
export async function repeatRounds(
  run: Pick<Run, 'operator' | 'service' | 'timeoutMs'>,
  round: () => Promise<Turn>,
): Promise<string> {
  const { ctx, runtime } = run.operator;
  const log = withFields(runtime.log, { key: fullName(run.service) });
  const began = ctx.clock.now();
  const attempt = (): Promise<Turn> =>
    round().catch((error: unknown): Turn => {
      // The next round finds out what has become of the Service.
      if (error instanceof ApiFailure && error.subject?.kind === SERVICES.plural && error.code === '404') {
        return 'again';
      }
      if (!(error instanceof Failure) || !isWorthRetrying(error) || ctx.signal?.aborted) throw error;
      return error.code === '409' ? 'again' : { waitFor: `another try: ${error.message}` };
    });
  let logged = { text: '', at: 0 };
  const last = await repeat(ctx, began + run.timeoutMs, attempt, (turn) => {
    if (turn === 'again') return SECOND / 4;
    if ('done' in turn) return undefined;
    const now = ctx.clock.now();
    if (turn.waitFor !== logged.text || now - logged.at >= LOG_AGAIN_MS) {
      logged = { text: turn.waitFor, at: now };
      log.info(`(${Math.ceil((began + run.timeoutMs - now) / SECOND)}s left) Waiting for ${turn.waitFor}`);
    }
    return (turn.seconds ?? (now - began < MINUTE ? 2 : 5)) * SECOND;
  });
  if (last !== 'again' && 'done' in last) return last.done;
  if (ctx.signal?.aborted) throw new Failure('transient', 'Interrupted.');
  const awaited = last === 'again' ? 'its changes to show' : last.waitFor;
  throw new Failure('blocked', `The time is up while waiting for ${withFullStop(awaited)}`);
}

function runRounds(run: Run, round: Round): Promise<string> {
  return repeatRounds(run, () => LiveHandover.read(run).then(round));
}

/** Whether the condition holds only adopt's question to berth, or berth's answer. Another run may have gone further. */
function isOnlyQuestion({ stage, record, run }: LiveHandover): boolean {
  const isUnchanged = isEqual(record, JSON.parse(JSON.stringify(run.record)));
  return record.verb === 'adopt' && (stage === 'Requested' || (stage === 'Holding' && isUnchanged));
}

/** Removes the condition with which adopt asked for berth, even after Ctrl-C. Resolves to whether the Service is as it was. */
async function withdraw({ id, operator, service, record }: Run): Promise<boolean> {
  const ctx = withoutDeadline(operator.ctx);
  const cluster = { ...operator.cluster, kube: new Kube(operator.cluster.kube.transport, ctx) };
  const run = { id, operator: { ...operator, ctx, cluster }, service, record, timeoutMs: WITHDRAW_WITHIN_MS };
  const round: Round = async (handover) => {
    if (isOnlyQuestion(handover)) await handover.end();
    else if (handover.stage) throw new Failure('blocked', 'Another run has gone further.');
    return { done: 'withdrawn' };
  };
  // If the withdrawal fails too, the caller reports the first failure.
  return runRounds(run, round).then(Boolean, () => false);
}

/** Runs rounds until the handover is done. A failure or Ctrl-C during the opening checks leaves nothing changed. */
export async function drive(run: Run, round: Round): Promise<string> {
  const earlier = run.service.handover;
  const isNew = !earlier || (earlier.verb === 'adopt' && earlier.stage === 'Requested');
  try {
    return await runRounds(run, round);
  } catch (error) {
    if (!(error instanceof Failure) || error.code === ENDED || run.passedChecks || !isNew) throw error;
    const mayHaveAsked = earlier ?? run.hasKubernetesRights;
    if (mayHaveAsked && !(await withdraw(run))) throw error;
    throw notBegun(error, run.operator);
  }
}
