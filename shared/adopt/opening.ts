import { SECOND } from '../core/clock.ts';
import { Failure } from '../core/failure.ts';
import type { Turn } from './drive.ts';
import type { LiveHandover } from './handover.ts';
import { checkAwsRights } from './probes.ts';
import { checkKubernetesRights } from './rights.ts';

/** How both verbs begin. Nothing that serves is changed until it is over. */

/** One run's memory, which only spares it calls and times its waits. */
export interface Run {
  /** Whether this run wrote the condition, and has changed nothing else since. */
  isFresh?: boolean;
  mayWrite?: boolean;
  waitingSince?: number;
}

export function hasWaited(run: Run, { ctx }: LiveHandover, seconds: number): boolean {
  run.waitingSince ??= ctx.clock.now();
  const isOver = ctx.clock.now() - run.waitingSince >= seconds * SECOND;
  if (isOver) run.waitingSince = undefined;
  return isOver;
}

export const BERTHS_ANSWER: Turn = { waitFor: 'berth to answer', seconds: 1 };

/** The code of a failure that has left the Service as it was. */
export const NOT_BEGUN = 'NotBegun';

function notBegun({ message }: Failure): Failure {
  return new Failure('blocked', `${message} Nothing was changed.`, { code: NOT_BEGUN });
}

export async function request(
  run: Run,
  handover: LiveHandover,
  stage: 'Requested' | 'Serving',
): Promise<Turn> {
  const { kube, service, record } = handover;
  const denial = await checkKubernetesRights(kube, service.namespace, record.origin.controller);
  if (denial) throw notBegun(denial);
  run.isFresh = true;
  await handover.save({}, stage);
  return 'again';
}

/** Takes the request back, so that the Service is as it was, and fails. */
export async function withdraw(handover: LiveHandover, cause: Failure): Promise<never> {
  await handover.end();
  throw notBegun(cause);
}

export async function checkRights(run: Run, handover: LiveHandover): Promise<void> {
  run.waitingSince = run.mayWrite ? run.waitingSince : undefined;
  if (run.mayWrite) return;
  const denial = await checkAwsRights(handover);
  if (denial) throw run.isFresh ? await withdraw(handover, denial) : denial;
  run.mayWrite = true;
}
