import { compact } from 'es-toolkit';
import { TAG, type Tags } from './tags.ts';

export const PEERS = ['cloud-provider', 'load-balancer-controller'] as const;
export type Peer = (typeof PEERS)[number];

export const CONTROLLER_NAMES = {
  berth: 'berth',
  'cloud-provider': 'the cloud provider',
  'load-balancer-controller': 'AWS Load Balancer Controller',
  'auto-mode': 'EKS Auto Mode',
} as const;

/** Where an adopted NLB came from, and the defaults of that controller which AWS does not remember. */
export interface Origin {
  controller: Peer;
  /** The class that the Service had, if any. */
  class?: string;
  /** Whom the NLB admits while the Service names no source, if that is not everybody. */
  sources?: string[];
  /** The traffic policy, and the protocol, port and interval of its health check, as in `Cluster:TCP:traffic-port:30`. */
  check?: string;
}

export function originTag({ sources, ...rest }: Origin): Tags {
  const fields = { ...rest, sources: sources?.join('+') };
  const keys = ['controller', 'class', 'check', 'sources'] as const;
  return { [TAG.adoptedFrom]: compact(keys.map((key) => fields[key] && `${key}=${fields[key]}`)).join(' ') };
}

export function originOf(tags: Tags): Origin | undefined {
  const pairs = tags[TAG.adoptedFrom]?.split(' ').map((pair) => pair.split('=')) ?? [];
  const fields = Object.fromEntries(pairs) as Partial<Record<keyof Origin, string>>;
  const controller = PEERS.find((each) => each === fields.controller);
  return controller && { ...fields, controller, sources: fields.sources?.split('+') };
}

export function isAdopted({ tags }: { tags: Tags }): boolean {
  return TAG.adoptedFrom in tags;
}
