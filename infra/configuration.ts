import { type StackProps, Token } from 'aws-cdk-lib';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { pick } from 'es-toolkit';
import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { MEMORY_MB } from '../shared/core/deployment.ts';
import { ConfigurationError } from '../shared/core/failure.ts';
import { parseSettings, type Settings } from '../shared/core/settings.ts';
import { MAX_NAME_LENGTH, stackName } from '../shared/core/stack-names.ts';
import { CONTEXT_KEYS } from './context.ts';
import type { BerthProps } from './props.ts';

/** Lambda allows 4 KB of environment in all; the rest is for ARNs and queue URLs. */
const MAX_SETTINGS_BYTES = 3000;

export const RETENTION_DAYS = Object.values(RetentionDays).filter(
  (days) => typeof days === 'number' && days !== RetentionDays.INFINITE,
) as RetentionDays[];

/** A reference to another resource has no value until deployment, so only literals can be checked. */
function reference(pattern: RegExp, message: string): z.ZodString {
  const deferred = (value: string): boolean => Token.isUnresolved(value) || Token.isUnresolved([value]);
  return z.string(message).refine((value) => deferred(value) || pattern.test(value), message);
}

function arn(service: string, resource: string, message: string): z.ZodString {
  return reference(new RegExp(`^arn:aws[a-z-]*:${service}:[a-z0-9-]+:\\d{12}:${resource}$`), message);
}

const flag = z.boolean('must be true or false');
const memory = 'must be a whole number from 128 to 10240';
const subnets = 'must be a list of subnet ids such as subnet-0123456789abcdef0';

const schema = z.object({
  kubeconfigSecretArn: arn('secretsmanager', 'secret:[\\w/+=.@-]+', 'must be the ARN of a secret').optional(),
  kubeconfigKeyArn: arn('kms', 'key/[\\w-]+', 'must be the ARN of a KMS key').optional(),
  accessEntries: flag.optional(),
  subnetIds: z
    .array(reference(/^subnet-[0-9a-f]{8,17}$/, subnets), subnets)
    .min(1, 'must name a subnet, or be left out')
    .max(16, 'must name at most 16 subnets')
    .optional(),
  apiSecurityGroupId: reference(
    /^sg-[0-9a-f]{8,17}$/,
    'must be a security group id such as sg-0123456789abcdef0',
  ).optional(),
  alarmTopicArn: arn('sns', '[\\w-]+', 'must be the ARN of a standard SNS topic').optional(),
  dashboard: flag.default(true),
  watchMemoryMb: z.int(memory).min(128, memory).max(10_240, memory).default(MEMORY_MB.watch),
  logRetentionDays: z
    .literal(RETENTION_DAYS, `must be one of ${RETENTION_DAYS.join(', ')}`)
    .default(RetentionDays.ONE_MONTH),
  logLevel: z.enum(['debug', 'info', 'warn', 'error'], 'must be debug, info, warn or error').default('info'),
  tracing: flag.default(false),
  name: z
    .string()
    .regex(
      new RegExp(`^[A-Za-z][A-Za-z0-9-]{0,${MAX_NAME_LENGTH - 1}}$`),
      `must be a letter and then at most ${MAX_NAME_LENGTH - 1} letters, digits or hyphens`,
    )
    .optional(),
});

/** The props, validated and with their defaults. `settings` is the part that the functions receive. */
export type Configuration = z.output<typeof schema> & {
  name: string;
  metricStack?: string;
  settings: Settings;
};

/** Throws one {@link ConfigurationError} that names every wrong prop. */
export function configure(props: BerthProps): Configuration {
  if (typeof props !== 'object' || props === null) {
    throw new ConfigurationError(
      'The props are missing. Write new BerthStack(app, props), which takes no id, or new Berth(stack, id, props)',
    );
  }
  const errors = [...unknownProps(props), ...conflicts(props)];

  let settings: Settings | undefined;
  try {
    settings = settingsOf(props);
  } catch (error) {
    if (!(error instanceof ConfigurationError)) throw error;
    errors.push(error.message);
  }

  const { data, error } = schema.safeParse(props, { reportInput: true });
  for (const { path, message, input } of error?.issues ?? []) {
    const found = typeof input === 'object' ? '' : `, not ${JSON.stringify(input)}`;
    errors.push(`${String(path[0])} ${message}${found}`);
  }

  if (!settings || !data || errors.length > 0) throw new ConfigurationError(errors.join('; '));
  return { ...data, name: data.name ?? stackName(settings.clusterName), metricStack: data.name, settings };
}

function settingsOf(props: BerthProps): Settings {
  if (Token.isUnresolved(props.clusterName)) {
    throw new ConfigurationError(
      'clusterName must be a literal string, so that the stack outlives the cluster',
    );
  }
  const standIns = { vpcId: 'vpc-00000000', nodeSecurityGroupId: 'sg-00000000' };
  const keys = ['vpcId', 'nodeSecurityGroupId'] as const;
  const deferred = keys.filter((key) => Token.isUnresolved(props[key]));
  const checked = parseSettings({ ...props, ...pick(standIns, deferred) });
  const settings = { ...checked, ...pick(props, deferred) };

  const excess = Buffer.byteLength(JSON.stringify(settings)) - MAX_SETTINGS_BYTES;
  if (excess > 0) {
    throw new ConfigurationError(
      `defaultTags must be ${excess} bytes shorter to fit a function's environment`,
    );
  }
  return settings;
}

/** What CDK's own stacks take, and so the likeliest thing to be given in the wrong place. */
const STACK_PROPS = {
  analyticsReporting: true,
  crossRegionReferences: true,
  description: true,
  env: true,
  notificationArns: true,
  permissionsBoundary: true,
  propertyInjectors: true,
  stackName: true,
  suppressTemplateIndentation: true,
  synthesizer: true,
  tags: true,
  terminationProtection: true,
} satisfies Record<keyof StackProps, true>;

/** The settings that do the nearest thing. */
const INSTEAD: Partial<Record<string, keyof BerthProps>> = { stackName: 'name', tags: 'defaultTags' };

const isAnagram = (a: string, b: string): boolean => a.split('').sort().join() === b.split('').sort().join();

function helpFor(key: string, known: string[]): string {
  if (Object.hasOwn(STACK_PROPS, key)) {
    const setting = INSTEAD[key] ? `; or did you mean ${INSTEAD[key]}?` : '';
    return `it is a prop of CDK's Stack: pass it there, as in new BerthStack(app, props, { ${key} })${setting}`;
  }
  if (['account', 'region', 'profile'].includes(key)) {
    return "the stack goes where CDK's credentials point: set AWS_PROFILE and AWS_REGION, or the Stack's env";
  }
  const plain = (name: string): string => name.toLowerCase().replaceAll(/[-_]/g, '');
  const near = known.find((name) => plain(name).startsWith(plain(key)));
  const guess = near ?? closest(key, known);
  // In a short word, a few changes make any other word.
  const isTypo = distance(key, guess) <= Math.min(4, Math.ceil(key.length / 4)) || isAnagram(key, guess);
  return near || isTypo ? `did you mean ${guess}?` : 'see docs/settings.md';
}

function unknownProps(props: BerthProps): string[] {
  const known = Object.keys(CONTEXT_KEYS);
  return Object.keys(props)
    .filter((key) => !known.includes(key))
    .map((key) => `${key} is not a setting (${helpFor(key, known)})`);
}

function* conflicts(props: BerthProps): Iterable<string> {
  if (props.kubeconfigKeyArn && !props.kubeconfigSecretArn) {
    yield 'kubeconfigKeyArn needs kubeconfigSecretArn';
  }
  if (props.apiSecurityGroupId && !props.subnetIds) yield 'apiSecurityGroupId needs subnetIds';
  if (props.accessEntries && props.kubeconfigSecretArn) {
    yield 'accessEntries is for EKS, and cannot go with kubeconfigSecretArn';
  }
}
