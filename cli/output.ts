import { Option } from 'commander';
import type { Verdict } from '../shared/inspect/hops.ts';
import { printableJson } from './log.ts';
import type { Style } from './table.ts';

export interface OutputOptions {
  output: 'text' | 'json';
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'how to print the result')
    .choices(['text', 'json'])
    .default('text');
}

export function printJson(value: unknown): void {
  console.log(printableJson(value, 2));
}

/** The sign alone tells the verdict, for a reader who has no colours. */
export const MARKS: Record<Verdict, { text: string; style: Style }> = {
  pass: { text: '✓', style: 'green' },
  warn: { text: '!', style: 'yellow' },
  fail: { text: '✗', style: 'red' },
  unknown: { text: '?', style: 'yellow' },
  skip: { text: '-', style: 'dim' },
};

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
