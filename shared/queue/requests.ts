// Reconcile requests: their stored form, and how several become one.
import { compact, maxBy, minBy, uniq } from 'es-toolkit';
import * as z from 'zod';
import { digest } from '../core/text.ts';
import type { OwnerRef } from '../model/intent.ts';
import { FULL_NAME, fullName } from '../model/kubernetes.ts';
import { GATEWAY_NAME, gatewayNamed, ownerKey, parseOwnerKey } from '../model/owner-key.ts';
import { detailsOf, type Task, type Work } from '../model/work.ts';
import { parseJson, parseWith } from './bad-message.ts';

export interface ReconcileRequest {
  owner: OwnerRef;
  work: Work;
  /** Follows one change from its event to its writes, in the logs. */
  correlationId: string;
  /** When the request entered the work queue. A reconcile that began later has seen its cause. */
  at?: number;
  /**
   * `turn`: `route` has spaced the request out within the rate limit. `background`: it gives way to all other work.
   * `line`: it is an owner's turn to get an NLB.
   */
  origin?: 'turn' | 'background' | 'line';
  /** Since when the request has been waiting for room in the rate limit. */
  putOffAt?: number;
}

const KINDS = ['full', 'provisioning', 'targets', 'joined', 'gates', 'health'] as const;

/** Queued messages outlive a deployment, so every later release must read this form. `Work` explains the fields. */
export const storedRequest = z.object({
  v: z.literal(1),
  /** `namespace/name`. Without this or `gateway`, it is the cluster's own reconcile. */
  service: z.string().regex(FULL_NAME).optional(),
  gateway: z.string().regex(GATEWAY_NAME).optional(),
  ports: z.array(z.int()).optional(),
  clusterUid: z.string().min(1).max(256).optional(),
  // After a rollback, a full reconcile covers a scope that only the later release knows.
  scope: z.enum(KINDS).catch('full'),
  swept: z.boolean().optional(),
  braked: z.boolean().optional(),
  retry: z.object({ attempt: z.int().min(1), since: z.number() }).optional(),
  health: z
    .object({
      targetGroups: z.array(z.string()),
      seen: z.string(),
      since: z.number(),
      urgent: z.boolean().optional(),
    })
    .optional(),
  obstacle: z.string().optional(),
  stranded: z.array(z.string()).optional(),
  moved: z.array(z.string()).optional(),
  nodes: z.boolean().optional(),
  freshSince: z.number().optional(),
  correlationId: z.string().max(128),
  at: z.number().optional(),
  origin: z.enum(['turn', 'background', 'line']).optional().catch(undefined),
  putOffAt: z.number().optional(),
});

export type StoredRequest = z.infer<typeof storedRequest>;

/** The owner with this key, as `ownerKey` gives it, or the cluster if there is no key. */
export function ownerNamed(key = '', clusterUid?: string): OwnerRef {
  const name = parseOwnerKey(key);
  return name ? { kind: 'Service', ...name, clusterUid } : { kind: 'Cluster', clusterUid };
}

function taskIn({ scope, health, swept, braked, obstacle, stranded, moved, nodes }: StoredRequest): Task {
  if (scope === 'health') return health ? { kind: scope, poll: health } : { kind: 'targets' };
  if (scope !== 'full') return { kind: scope };
  const brake = braked ? 'on' : swept ? 'off' : undefined;
  return { kind: scope, brake, obstacle, stranded, moved, missedNodes: nodes };
}

export function fromStored(stored: StoredRequest): ReconcileRequest {
  const { service, clusterUid, retry, freshSince, correlationId, at, origin, putOffAt } = stored;
  const work = { ...taskIn(stored), retry, freshSince, ports: stored.ports };
  const gateway = gatewayNamed(stored.gateway);
  return {
    owner: gateway ? { ...gateway, clusterUid } : ownerNamed(service, clusterUid),
    work,
    correlationId,
    at,
    origin,
    putOffAt,
  };
}

export function toStored({
  owner,
  work,
  correlationId,
  at,
  origin,
  putOffAt,
}: ReconcileRequest): StoredRequest {
  const { brake, obstacle, stranded, moved, missedNodes } = detailsOf(work);
  return {
    v: 1,
    service: owner.kind === 'Service' ? fullName(owner) : undefined,
    gateway: owner.kind === 'Gateway' ? fullName(owner) : undefined,
    ports: work.ports,
    clusterUid: owner.clusterUid,
    scope: work.kind,
    swept: brake === 'off' || undefined,
    braked: brake === 'on' || undefined,
    retry: work.retry,
    health: work.kind === 'health' ? work.poll : undefined,
    obstacle,
    stranded,
    moved,
    nodes: missedNodes,
    freshSince: work.freshSince,
    correlationId,
    at,
    origin,
    putOffAt,
  };
}

/** Throws a `BadMessage`. */
export function parseRequest(body: string): ReconcileRequest {
  return fromStored(parseWith(storedRequest, parseJson(body)));
}

/** The FIFO group, which gives each owner one writer. It leaves out the cluster's uid, which a request may lack. */
export function messageGroupOf(owner: OwnerRef): string {
  const key = owner.kind === 'Cluster' ? 'cluster' : ownerKey(owner);
  // SQS takes 128 characters.
  return key.length > 128 ? digest([key], 64) : key;
}

/** What the work asks for beyond its kind. No other reconcile can stand in for work that has extras. */
export function extrasOf(work: Work): unknown[] {
  const { brake, obstacle, stranded, moved, missedNodes } = detailsOf(work);
  return compact([brake, obstacle, stranded, moved, missedNodes, work.freshSince, work.ports]);
}

const COVERS: Record<Work['kind'], readonly Work['kind'][]> = {
  full: KINDS,
  targets: ['targets', 'joined', 'gates', 'health'],
  // Another poll may read other target groups.
  health: [],
  joined: ['joined'],
  gates: ['gates'],
  provisioning: ['provisioning'],
};

export function kindCovers(wide: Work['kind'], narrow: Work['kind']): boolean {
  return COVERS[wide].includes(narrow);
}

function mergeTasks(first: Work, all: Work[]): Task {
  const coversAll = (wide: Work['kind']): boolean => all.every(({ kind }) => kindCovers(wide, kind));
  if (all.length === 1 || (first.kind !== 'full' && coversAll(first.kind))) return first;
  if (coversAll('targets')) return { kind: 'targets' };
  const details = all.map(detailsOf);
  return {
    kind: 'full',
    brake: (['on', 'off'] as const).find((value) => details.some(({ brake }) => brake === value)),
    obstacle: details.find(({ obstacle }) => obstacle)?.obstacle,
    stranded: details.find(({ stranded }) => stranded)?.stranded,
    moved: details.find(({ moved }) => moved)?.moved,
    missedNodes: details.some(({ missedNodes }) => missedNodes),
  };
}

/** The work that stands for several requests for one owner. A request that is no retry restarts the backoff. */
export function mergeWork(all: [Work, ...Work[]]): Work {
  const retries = all.flatMap(({ retry }) => retry ?? []);
  const ports = uniq(all.flatMap((each) => each.ports ?? []));
  return {
    ...mergeTasks(all[0], all),
    ports: ports.length > 0 ? ports : undefined,
    freshSince: maxBy(all, ({ freshSince = 0 }) => freshSince).freshSince,
    retry: retries.length === all.length ? minBy(retries, ({ since }) => since) : undefined,
  };
}
