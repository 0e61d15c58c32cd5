export type Fields = Record<string, unknown>;

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (message: string, fields?: Fields) => void>;

/** Also makes a `Log` of Powertools' logger, which takes no `undefined` for its fields. */
export function withFields(
  log: Record<keyof Log, (message: string, fields: Fields) => void>,
  common: Fields,
): Log {
  const at =
    (level: keyof Log): Log[keyof Log] =>
    (message, fields) =>
      log[level](message, { ...common, ...fields });
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
