import { createInterface } from 'node:readline';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';

/** `done` is what happens to things after a yes, as in "nothing was removed". */
export async function confirm(
  signal: AbortSignal,
  { question = 'Remove them? This cannot be undone.', done = 'removed' } = {},
): Promise<void> {
  process.stderr.write(`${question} Type yes to go on: `);
  // The terminal edits the line itself, and so turns Ctrl-C into the usual signal.
  const input = createInterface({ input: process.stdin, terminal: false, signal });
  const { value } = (await input[Symbol.asyncIterator]().next()) as { value?: string };
  input.close();
  if (value === undefined || !process.stdin.isTTY) process.stderr.write('\n');
  if (signal.aborted) throw new Failure('transient', 'Interrupted.');
  if (value === undefined) {
    throw new ConfigurationError(
      `Nobody answered, so nothing was ${done}. Pass --yes to go on without asking.`,
    );
  }
  if (!/^y(es)?$/i.test(value.trim())) throw new Failure('blocked', `Nothing was ${done}.`);
}
