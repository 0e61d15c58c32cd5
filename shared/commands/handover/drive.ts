import { MINUTE, SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { withFields } from '../../core/log.ts';
import type { Service } from '../../model/kubernetes.ts';
import { fullName } from '../../model/service.ts';
import { LiveHandover, type Operator } from './handover.ts';
import type { HandoverRecord } from './record.ts';

/** What a command found, before it changed anything. */
export interface Proposal {
  service: Service;
  record: HandoverRecord;
  /** What changes hands. */
  resources: string[];
  /** What will differ afterwards. */
  differences: string[];
  /** The lines to change in the Service's manifest. */
  manifest: string[];
  notes: string[];
}

/** How one round ends: read everything again, wait, or finish with these words. */
export type Turn = 'again' | { waitFor: string; seconds?: number } | { done: string };

/** Does all that can be done now, going only by what it reads. So any later round, or run, can carry on. */
export type Round = (handover: LiveHandover) => Promise<Turn>;

const REPEAT_MS = 20 * SECOND;

function isPassing({ kind, code = '' }: Failure): boolean {
  const isRefused = /^4\d\d$/.test(code) && code !== '409' && code !== '429';
  return kind !== 'blocked' && kind !== 'invalid' && !isRefused;
}

/** Runs rounds until the handover is done. Resolves to its last words. */
export async function drive(
  operator: Operator,
  { service, record }: Proposal,
  round: Round,
  timeoutMs: number,
): Promise<string> {
  const { clock, signal } = operator.ctx;
  const log = withFields(operator.runtime.log, { key: fullName(service) });
  const began = clock.now();
  let said = { text: '', at: 0 };
  for (;;) {
    const turn = await LiveHandover.read(operator, service, record)
      .then(round)
      .catch((error: unknown): Turn => {
        if (!(error instanceof Failure) || !isPassing(error) || signal?.aborted) throw error;
        return error.code === '409' ? 'again' : { waitFor: `another try: ${error.message}` };
      });
    if (turn !== 'again' && 'done' in turn) return turn.done;

    const { waitFor = 'its changes to show', seconds = clock.now() - began < MINUTE ? 2 : 5 } =
      turn === 'again' ? { seconds: 0.25 } : turn;
    const left = began + timeoutMs - clock.now();
    if (left <= 0) {
      throw new Failure('blocked', `The time is up while waiting for ${waitFor.replace(/\.?$/, '.')}`);
    }
    if (turn !== 'again' && (waitFor !== said.text || clock.now() - said.at >= REPEAT_MS)) {
      said = { text: waitFor, at: clock.now() };
      log.info(`(${Math.ceil(left / SECOND)}s left) Waiting for ${waitFor}`);
    }
    await clock.sleep(Math.min(seconds * SECOND, left), signal);
  }
}
