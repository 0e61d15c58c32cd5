import { Option } from 'commander';
import { printableJson } from '../../shared/core/text.ts';
import type { CheckVerdict } from '../../shared/commands/checks.ts';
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
export const MARKS: Record<CheckVerdict, { text: string; style: Style }> = {
  pass: { text: '✓', style: 'green' },
  warn: { text: '!', style: 'yellow' },
  fail: { text: '✗', style: 'red' },
  unknown: { text: '?', style: 'yellow' },
  skip: { text: '-', style: 'dim' },
};
