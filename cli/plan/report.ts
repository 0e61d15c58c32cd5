import type { Attributes, HealthCheck, Scheme, TargetType } from '../../shared/model/cloud.ts';
import type { ResourceKind } from '../../shared/model/steps.ts';
import type { Tags } from '../../shared/model/tags.ts';
import type { Manifest, Remark } from '../manifests.ts';

/** What `berth plan` finds. `--output json` prints it as it is, so scripts depend on these names. */

/** One value of a resource. It has no `from` if it is new, and no `to` if it goes. */
export interface Field {
  name: string;
  from?: string;
  to?: string;
}

export interface ResourceChange {
  action: 'create' | 'change' | 'delete';
  kind: ResourceKind;
  name: string;
  id?: string;
  fields: Field[];
}

/** What a valid Service asks for, as far as that can be told without a cluster. */
export interface Outline {
  scheme: Scheme;
  ipAddressType: string;
  targetType: TargetType;
  /** Who may connect, or the user's own security groups. */
  sources: string[];
  listeners: {
    port: number;
    protocol: string;
    backend: string;
    healthCheck: HealthCheck;
    attributes: Attributes;
  }[];
  attributes: Attributes;
  tags: Tags;
}

export interface ServicePlan {
  /** `namespace/name`. */
  service: string;
  file?: string;
  line?: number;
  /** `skip` is for a Service that is not berth's, and `accept` for one that is valid offline. */
  action: 'create' | 'change' | 'delete' | 'retain' | 'none' | 'refuse' | 'skip' | 'accept';
  changes: ResourceChange[];
  outline?: Outline;
  errors: Remark[];
  warnings: Remark[];
  /** How berth differs from the controller that the Service was written for. */
  differences: Remark[];
  notes: Remark[];
}

export interface Report {
  offline: boolean;
  services: ServicePlan[];
  /** The backend security group and the rules on the nodes, which all Services share. */
  cluster: ResourceChange[];
  /** `create`, `change` and `delete` count resources, and `refused` counts Services. */
  summary: Record<ResourceChange['action'] | 'refused' | 'warnings', number>;
}

/** A message about a Service is put on the line of the first annotation or field that it names. */
export function remarks(messages: string[], manifest?: Manifest): Remark[] {
  return messages.map((message) => {
    const named = [...(manifest?.lines ?? [])]
      .filter(([name]) => message.includes(name))
      .sort(([a], [b]) => message.indexOf(a) - message.indexOf(b) || b.length - a.length);
    return { message, line: named[0]?.[1] };
  });
}

/** A plan with nothing to do, which holds what reading the manifest found. */
export function blankPlan(service: string, manifest?: Manifest): ServicePlan {
  return {
    service,
    file: manifest?.file,
    line: manifest?.line,
    action: 'none',
    changes: [],
    errors: manifest?.problems ?? [],
    warnings: manifest?.warnings ?? [],
    differences: [],
    notes: [],
  };
}

export function reportOf(services: ServicePlan[], cluster: ResourceChange[], offline: boolean): Report {
  const changes = [...cluster, ...services.flatMap((each) => each.changes)];
  const count = (action: string): number => changes.filter((each) => each.action === action).length;
  const summary = {
    create: count('create'),
    change: count('change'),
    delete: count('delete'),
    refused: services.filter(({ action }) => action === 'refuse').length,
    warnings: services.flatMap(({ warnings }) => warnings).length,
  };
  return { offline, services, cluster, summary };
}
