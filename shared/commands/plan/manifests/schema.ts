// What the API server demands of the fields of a Service that berth reads. An empty field counts as absent.
import { sumBy } from 'es-toolkit';
import * as z from 'zod';
import { DNS_LABEL } from '../../../model/kubernetes.ts';

const optional = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);

const choice = (...all: string[]): z.ZodType<string | undefined> =>
  z.preprocess((value) => value || undefined, optional(z.enum(all, `must be one of ${all.join(', ')}`)));

const NAME = 'must be 1 to 63 lower-case letters, digits or inner hyphens';
const name = z.string(NAME).regex(DNS_LABEL, NAME);
const nameOrEmpty = z.preprocess((value) => (value === '' ? undefined : value), optional(name));
const text = z.string('must be text');

const PORT = 'must be a port number from 1 to 65535, without quotes';
const port = (least: number): z.ZodType<number> => z.int(PORT).min(least, PORT).max(65535, PORT);

const TARGET = "must be a port number without quotes, or the name of a container's port";
const targetPort = z.custom<number | string>(
  (value) => (typeof value === 'string' ? !/^\d+$/.test(value) : port(0).safeParse(value).success),
  TARGET,
);

const servicePort = z.looseObject(
  {
    name: nameOrEmpty,
    protocol: choice('TCP', 'UDP', 'SCTP'),
    port: port(1),
    targetPort: optional(targetPort),
    nodePort: optional(port(0)),
  },
  'must be a mapping such as "port: 80"',
);

const ports = z.array(servicePort, 'must be a list').superRefine((all, context) => {
  const seen = new Set<string>();
  for (const [index, each] of all.entries()) {
    const refuse = (field: 'name' | 'port', message: string): void =>
      context.addIssue({ code: 'custom', path: [index, field], input: each[field], message });
    const id = `${each.protocol ?? 'TCP'} ${each.port}`;
    if (all.length > 1 && (!each.name || seen.has(each.name))) {
      refuse('name', 'must be set and unique, since there are several ports');
    }
    if (seen.has(id)) refuse('port', 'must be listed once for each protocol');
    seen.add(id).add(each.name ?? '');
  }
});

const MAPPING = 'must be a mapping';

const spec = z.looseObject(
  {
    type: choice('ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'),
    loadBalancerClass: optional(text),
    ports: optional(ports),
    allocateLoadBalancerNodePorts: optional(z.boolean('must be true or false, without quotes')),
    externalTrafficPolicy: choice('Cluster', 'Local'),
    healthCheckNodePort: optional(port(0)),
    loadBalancerSourceRanges: optional(z.array(text, 'must be a list')),
    ipFamilies: optional(z.array(z.enum(['IPv4', 'IPv6'], 'must be IPv4 or IPv6'), 'must be a list')),
    sessionAffinity: choice('None', 'ClientIP'),
    loadBalancerIP: optional(text),
  },
  MAPPING,
);

export const SPEC_FIELDS: string[] = [
  ...Object.keys(spec.shape),
  'clusterIP',
  'clusterIPs',
  'externalIPs',
  'externalName',
  'internalTrafficPolicy',
  'ipFamilyPolicy',
  'publishNotReadyAddresses',
  'selector',
  'sessionAffinityConfig',
  'trafficDistribution',
];

const annotations = z.record(z.string(), z.unknown(), MAPPING).refine((all) => {
  const texts = Object.entries(all)
    .flat()
    .filter((each) => typeof each === 'string');
  return sumBy(texts, (each) => Buffer.byteLength(each)) <= 256 * 1024;
}, 'must hold at most 256 KiB');

export const serviceSchema = z.object({
  apiVersion: z.literal('v1', 'must be v1'),
  kind: z.literal('Service', 'must be Service'),
  metadata: z.looseObject({ name, namespace: nameOrEmpty, annotations: optional(annotations) }, MAPPING),
  spec: optional(spec),
});
