import * as z from 'zod';
import { ConfigurationError } from './failure.ts';
import { tagError } from './user-tags.ts';

export const DEFAULT_CLASS = 'berth/nlb';

export const CLUSTER_NAME = /^[A-Za-z0-9][\w.-]{0,99}$/;

const PORTS = 'must be ports from 1 to 65535';
const port = z.int(PORTS).min(1, PORTS).max(65535, PORTS);

const defaultTags = z
  .record(z.string(), z.string('must have text values'), 'must be pairs such as team=edge')
  .superRefine((tags, context) => {
    for (const [key, value] of Object.entries(tags)) {
      const message = tagError(key, value);
      if (message) context.addIssue({ code: 'custom', message });
    }
  });

const schema = z.object({
  clusterName: z
    .string('must be set to the name of the cluster')
    .regex(CLUSTER_NAME, 'must be 1 to 100 letters, digits, dots, hyphens or underscores'),
  vpcId: z
    .string('must be set to the id of the VPC')
    .regex(/^vpc-[0-9a-f]{8,17}$/, 'must be a VPC id such as vpc-0123456789abcdef0'),
  /** `sweeper` creates nothing and only reads from Kubernetes. */
  mode: z.enum(['controller', 'sweeper'], 'must be controller or sweeper').default('controller'),
  loadBalancerClass: z
    .string()
    .regex(/^([a-z0-9][a-z0-9.-]*\/)?[A-Za-z0-9][\w.-]{0,62}$/, 'must be a class name such as berth/nlb')
    .default(DEFAULT_CLASS),
  /** Tags for every resource that berth makes. They win over a Service's additional tags. */
  defaultTags: defaultTags.default({}),
  /** The security group that gets the node rules, where berth's own choice is not wanted. */
  nodeSecurityGroupId: z
    .string()
    .regex(/^sg-[0-9a-f]{8,17}$/, 'must be a security group id such as sg-0123456789abcdef0')
    .optional(),
  /** Off where nothing answers on kube-proxy's health port, as with Cilium in its place. */
  nodeHealthCheck: z.boolean('must be true or false').default(true),
  nodePortRange: z
    .tuple([port, port], 'must be two ports such as 30000-32767')
    .refine(([from, to]) => from <= to, 'must start with the lower port')
    .default([30000, 32767]),
  /** When nodes come or go, how many target groups berth updates a second. ELB allows the whole account four. */
  targetGroupsPerSecond: z.number('must be a number').min(0.1, 'must be at least 0.1').default(3.3),
  /** How long an orphan stays marked before it is deleted. */
  graceSeconds: z.int('must be a whole number of seconds').min(0, 'must not be negative').default(600),
  /** Whether a sweep deletes other controllers' orphans, or only reports them. */
  includeForeign: z.boolean('must be true or false').default(false),
  /** Whether a sweep also judges what was made for Ingresses and Gateways. Deleting it takes `includeForeign` too. */
  includeIngress: z.boolean('must be true or false').default(false),
  /** The brake: a scheduled sweep that would delete more of a live cluster's load balancers deletes none. */
  maxDeletions: z.int('must be a whole number').min(0, 'must not be negative').default(10),
});

export const SETTING_NAMES: string[] = Object.keys(schema.shape);

export type Settings = z.output<typeof schema>;
export type SettingsInput = z.input<typeof schema>;

/** Validates settings and fills in the defaults. `label` gives a setting the name that the user typed. */
export function parseSettings(input: unknown, label: (name: string) => string = (name) => name): Settings {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  const errors = result.error.issues.map(({ path, message, input: value }) => {
    const found = value === undefined || typeof value === 'object' ? '' : `, not ${JSON.stringify(value)}`;
    return `${label(String(path[0] ?? 'settings'))} ${message}${found}`;
  });
  throw new ConfigurationError(errors.join('; '));
}
