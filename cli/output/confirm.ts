// Questions go to stderr, so that a report on stdout stays clean.
import { on } from 'node:events';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import { printable } from '../../shared/core/text.ts';
import { interruption, throwIfInterrupted } from '../connect/interruption.ts';

/** Undefined if the input has ended. Later lines stay unread, since they may answer the next question. */
async function ask(question: string, signal: AbortSignal): Promise<string | undefined> {
  const { stdin, stderr } = process;
  stderr.write(question);
  let text = '';
  try {
    const chunks = stdin.readableEnded ? [] : on(stdin.resume(), 'data', { signal, close: ['end'] });
    for await (const [chunk] of chunks) {
      text += String(chunk);
      if (text.includes('\n')) break;
    }
  } catch (error) {
    throwIfInterrupted();
    throw error;
  } finally {
    // A flowing stdin would keep the process from ending.
    stdin.pause();
    if (!text || !stdin.isTTY) stderr.write('\n');
  }
  const [line = '', ...later] = text.split('\n');
  if (!stdin.readableEnded) stdin.unshift(later.join('\n'));
  return text ? line.trim() : undefined;
}

/** For a profile with `mfa_serial`. */
export async function askMfaCode(serial: string): Promise<string> {
  const code = await ask(`MFA code for ${printable(serial)}: `, interruption());
  if (!code) throw new Error(`no MFA code was entered for ${serial}`);
  return code;
}

/** `done` is what happens to things after a yes, as in "nothing was removed". */
export async function confirm(
  signal: AbortSignal,
  { question = 'Remove them? This cannot be undone.', done = 'removed' } = {},
): Promise<void> {
  const answer = await ask(`${question} Type yes to go on: `, signal);
  if (answer === undefined) {
    throw new ConfigurationError(
      `Nobody answered, so nothing was ${done}. Pass --yes to go on without asking.`,
    );
  }
  if (!/^y(es)?$/i.test(answer)) throw new Failure('blocked', `Nothing was ${done}.`);
}
