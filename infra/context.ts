import { fromText } from '../shared/core/setting-values.ts';
import { type BerthProps, PROPS } from './props.ts';

/** Feature flags, cached look-ups and the preferences of CDK's command line share the context. */
const CDK_OWN = /[:@]|^(cli-telemetry|acknowledged-issue-numbers)$/;

/** The props that a CDK context spells out. The construct validates them, and refuses unknown keys. */
export function propsFromContext(context: Record<string, unknown>): BerthProps {
  const settings = new Map(Object.entries(PROPS));
  const entries = Object.entries(context)
    .filter(([key]) => !CDK_OWN.test(key))
    .map(([key, value]) => {
      const setting = settings.get(key);
      return [key, setting && typeof value === 'string' ? fromText(setting, value.trim()) : value];
    });
  return Object.fromEntries(entries) as BerthProps;
}
