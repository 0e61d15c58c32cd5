import { stripVTControlCharacters } from 'node:util';
import { DENIED } from '../../../shared/aws/errors.ts';
import { hasCode, messageOf } from '../../../shared/core/failure.ts';
import { CASES } from '../cases.ts';
import { HEALTH_QUESTIONS, type LiveSite, type Question, TAG_QUESTIONS } from '../questions.ts';
import { CannotTell } from '../site.ts';

export interface Verdict {
  result: 'held' | 'FAILED' | 'unknown';
  detail?: string;
}

export type Check = [name: string, run: (site: LiveSite) => Promise<Verdict>];

/** These say nothing about the assumption. */
const OBSTACLES = [
  ...DENIED,
  'ExpiredToken',
  'TooManyLoadBalancers',
  'AddressLimitExceeded',
  'VcpuLimitExceeded',
];

function judge(error: unknown): Verdict {
  const result = error instanceof CannotTell || hasCode(error, ...OBSTACLES) ? 'unknown' : 'FAILED';
  return { result, detail: stripVTControlCharacters(messageOf(error)) };
}

const word = (answer: boolean) => (answer ? 'yes' : 'no');

function fromQuestion({ text, assumed, ask }: Question<LiveSite>): Check {
  const verdict = (answer: boolean): Verdict => ({
    result: answer === assumed ? 'held' : 'FAILED',
    detail: `${word(answer)}; berth assumes ${word(assumed)}`,
  });
  return [text, (site) => ask(site).then(verdict, judge)];
}

export const CHECKS: Check[] = [
  ...[...TAG_QUESTIONS, ...HEALTH_QUESTIONS].map(fromQuestion),
  ...CASES.map(([name, run]): Check => [name, (site) => run(site).then(() => ({ result: 'held' }), judge)]),
];

export function verdictLines(name: string, { result, detail = '' }: Verdict): string {
  const indented = detail
    .split('\n')
    .filter(Boolean)
    .slice(0, 30)
    .map((line) => `${' '.repeat(12)}${line}`);
  return [`${result.padEnd(10)}${name}`, ...indented].join('\n');
}
