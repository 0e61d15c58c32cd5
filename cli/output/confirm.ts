import { createInterface } from 'node:readline';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';

export async function confirm(signal: AbortSignal): Promise<void> {
  process.stderr.write('Remove them? This cannot be undone. Type yes to go on: ');
  // The terminal edits the line itself, and so turns Ctrl-C into the usual signal.
  const input = createInterface({ input: process.stdin, terminal: false, signal });
  const { value } = (await input[Symbol.asyncIterator]().next()) as { value?: string };
  input.close();
  if (value === undefined || !process.stdin.isTTY) process.stderr.write('\n');
  if (signal.aborted) throw new Failure('transient', 'Interrupted.');
  if (value === undefined) {
    throw new ConfigurationError(
      'Nobody answered, so nothing was removed. Pass --yes to go on without asking.',
    );
  }
  if (!/^y(es)?$/i.test(value.trim())) throw new Failure('blocked', 'Nothing was removed.');
}
