import { compact } from 'es-toolkit';
import { TAG, type Tags } from './tags.ts';

/** The controllers from which berth adopts NLBs. Tags and conditions store these ids. */
export const PEER_IDS = ['cloud-provider', 'load-balancer-controller'] as const;
export type PeerId = (typeof PEER_IDS)[number];

export const CONTROLLER_NAMES = {
  berth: 'berth',
  'cloud-provider': 'the cloud provider',
  'load-balancer-controller': 'AWS Load Balancer Controller',
  'auto-mode': 'EKS Auto Mode',
} as const;

/** Where an adopted NLB came from, and that controller's defaults, which berth cannot read from AWS later. */
export interface Origin {
  controller: PeerId;
  /** The class that the Service had, if any. */
  class?: string;
  /** The clients that the NLB admits while the Service has no source ranges. Absent for everybody. */
  sources?: string[];
  /** The traffic policy and the health check's protocol, port and interval, as in `Cluster:TCP:traffic-port:30`. */
  check?: string;
  /** `ignored` if the cloud provider served the Service with target group attributes that its later releases refuse. */
  attributes?: string;
}

export function originTag({ sources, ...rest }: Origin): Tags {
  const fields = { ...rest, sources: sources?.join('+') };
  const keys = ['controller', 'class', 'check', 'attributes', 'sources'] as const;
  return { [TAG.adoptedFrom]: compact(keys.map((key) => fields[key] && `${key}=${fields[key]}`)).join(' ') };
}

export function originOf(tags: Tags): Origin | undefined {
  const pairs = tags[TAG.adoptedFrom]?.split(' ').map((pair) => pair.split('=')) ?? [];
  const fields = Object.fromEntries(pairs) as Partial<Record<keyof Origin, string>>;
  const controller = PEER_IDS.find((each) => each === fields.controller);
  return controller && { ...fields, controller, sources: fields.sources?.split('+') };
}

export function isAdopted({ tags }: { tags: Tags }): boolean {
  return TAG.adoptedFrom in tags;
}
