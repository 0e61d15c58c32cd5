import { createLog, type Fields, type Log } from '../../shared/core/log.ts';
import { printable, printableJson } from '../../shared/core/text.ts';

export const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type Level = (typeof LEVELS)[number];

/** One line for each entry, on stderr: text for people, or JSON like the functions'. */
export function stderrLog(least: Level = 'info', format: 'text' | 'json' = 'text'): Log {
  const line = (level: Level, message: string, fields: Fields): string => {
    const timestamp = new Date().toISOString();
    if (format === 'json') {
      return printableJson({ level: level.toUpperCase(), message, timestamp, ...fields });
    }
    const key = typeof fields.key === 'string' ? `${fields.key}: ` : '';
    const request = typeof fields.requestId === 'string' ? ` (request ${fields.requestId})` : '';
    return printable(`${timestamp.slice(11, 19)} ${level.padEnd(5)} ${key}${message}${request}`);
  };
  return createLog((level, message, fields) => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(least)) return;
    process.stderr.write(`${line(level, message, fields)}\n`);
  });
}
