import { on } from 'node:events';
import { printable } from '../../shared/core/text.ts';
import { interruption } from './interruption.ts';

/** Leaves the later lines unread, since they may answer the next question. */
async function readLine(): Promise<string> {
  const { stdin } = process;
  if (stdin.readableEnded) return '';
  let text = '';
  try {
    for await (const [chunk] of on(stdin.resume(), 'data', { signal: interruption(), close: ['end'] })) {
      text += String(chunk);
      if (text.includes('\n')) break;
    }
  } finally {
    // A flowing stdin would keep the process from ending.
    stdin.pause();
  }
  const [line = '', ...later] = text.split('\n');
  if (!stdin.readableEnded) stdin.unshift(later.join('\n'));
  return line.trim();
}

/** For a profile with `mfa_serial`. The question goes to stderr, so that a report on stdout stays clean. */
export async function askMfaCode(serial: string): Promise<string> {
  process.stderr.write(`MFA code for ${printable(serial)}: `);
  const code = await readLine();
  if (!process.stdin.isTTY) process.stderr.write('\n');
  if (!code) throw new Error(`no MFA code was entered for ${serial}`);
  return code;
}
