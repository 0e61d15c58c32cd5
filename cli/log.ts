import type { Fields, Log } from '../shared/log.ts';

export const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type Level = (typeof LEVELS)[number];

const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Text from a cluster or an account must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(UNPRINTABLE, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** JSON escapes only the first 32 control characters by itself. A parser gets the same value back. */
export function printableJson(value: unknown, indent?: number): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, undefined, indent).replaceAll(UNPRINTABLE, (char) =>
    char === '\n' ? char : char.split('').map(escape).join(''),
  );
}

/** One line for each entry, on stderr: text for people, or JSON like the functions'. */
export function stderrLog(least: Level = 'info', format: 'text' | 'json' = 'text'): Log {
  const line = (level: Level, message: string, fields: Fields): string => {
    const timestamp = new Date().toISOString();
    if (format === 'json') {
      return printableJson({ level: level.toUpperCase(), message, timestamp, ...fields });
    }
    const key = typeof fields.key === 'string' ? `${fields.key}: ` : '';
    return printable(`${timestamp.slice(11, 19)} ${level.padEnd(5)} ${key}${message}`);
  };
  const at =
    (level: Level): Log[Level] =>
    (message, fields = {}) => {
      if (LEVELS.indexOf(level) >= LEVELS.indexOf(least)) {
        process.stderr.write(`${line(level, message, fields)}\n`);
      }
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
