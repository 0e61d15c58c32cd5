import { setMaxListeners } from 'node:events';
import { Failure } from '../../shared/core/failure.ts';

const controller = new AbortController();
setMaxListeners(0, controller.signal);

function stop(signal: NodeJS.Signals): void {
  // The terminal has echoed ^C.
  if (signal === 'SIGINT' && process.stderr.isTTY) process.stderr.write('\n');
  process.off('SIGINT', stop).off('SIGTERM', stop);
  controller.abort();
}

/** From now on the first signal asks for a clean stop. A second one finds no handler, and ends the process. */
export function interruption(): AbortSignal {
  if (!wasInterrupted() && !process.listeners('SIGINT').includes(stop)) {
    process.on('SIGINT', stop).on('SIGTERM', stop);
  }
  return controller.signal;
}

export function wasInterrupted(): boolean {
  return controller.signal.aborted;
}

export function throwIfInterrupted(): void {
  if (wasInterrupted()) throw new Failure('transient', 'Interrupted.');
}
