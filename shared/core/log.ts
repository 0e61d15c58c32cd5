export type Fields = Record<string, unknown>;

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (message: string, fields?: Fields) => void>;

export function createLog(write: (level: keyof Log, message: string, fields: Fields) => void): Log {
  const at =
    (level: keyof Log): Log[keyof Log] =>
    (message, fields = {}) =>
      write(level, message, fields);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** Powertools' logger takes no `undefined` for its fields. */
type StrictLog = Record<keyof Log, (message: string, fields: Fields) => void>;

export function withFields(log: StrictLog, common: Fields): Log {
  return createLog((level, message, fields) => log[level](message, { ...common, ...fields }));
}
