import type { SettingsInput } from '../shared/core/settings.ts';
import type { BerthProps } from './props.ts';

/** Text that does not convert is passed on as it is, so that the validation can quote it. */
type Conversion = (text: string) => unknown;

const text: Conversion = (value) => value;
const word: Conversion = (value) => value.toLowerCase();
const integer: Conversion = (value) => (/^-?\d+$/.test(value) ? Number(value) : value);
const decimal: Conversion = (value) => (/^-?\d*\.?\d+$/.test(value) ? Number(value) : value);
const flag: Conversion = (value) => (/^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : value);
const range: Conversion = (value) => /^(\d+)\s*-\s*(\d+)$/.exec(value)?.slice(1).map(Number) ?? value;

function list(value: string): string[] {
  return value
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

function pairs(value: string): unknown {
  const entries = list(value).map((item) => /^([^=]*?)\s*=\s*(.*)$/s.exec(item)?.slice(1));
  return entries.every((entry) => entry !== undefined) ? Object.fromEntries(entries) : value;
}

/** How each prop is read from the text of `-c key=value`. */
export const CONTEXT_KEYS = {
  clusterName: text,
  vpcId: text,
  mode: word,
  loadBalancerClass: text,
  defaultTags: pairs,
  nodeSecurityGroupId: text,
  nodeHealthCheck: flag,
  nodePortRange: range,
  targetGroupsPerSecond: decimal,
  graceSeconds: integer,
  includeForeign: flag,
  includeIngress: flag,
  maxDeletions: integer,
  kubeconfigSecretArn: text,
  kubeconfigKeyArn: text,
  accessEntries: flag,
  subnetIds: list,
  apiSecurityGroupId: text,
  alarmTopicArn: text,
  dashboard: flag,
  watchMemoryMb: integer,
  logRetentionDays: integer,
  logLevel: word,
  tracing: flag,
  name: text,
} satisfies Record<keyof BerthProps | keyof SettingsInput, Conversion>;

/** Feature flags, cached look-ups and the preferences of CDK's command line share the context. */
const CDK_OWN = /[:@]|^(cli-telemetry|acknowledged-issue-numbers)$/;

/** The props that a CDK context spells out. The construct validates them, and refuses unknown keys. */
export function propsFromContext(context: Record<string, unknown>): BerthProps {
  const conversions = new Map<string, Conversion>(Object.entries(CONTEXT_KEYS));
  const entries = Object.entries(context)
    .filter(([key]) => !CDK_OWN.test(key))
    .map(([key, value]) => [
      key,
      typeof value === 'string' ? (conversions.get(key) ?? text)(value.trim()) : value,
    ]);
  return Object.fromEntries(entries) as BerthProps;
}
