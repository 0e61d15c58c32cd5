import { compact, maxBy, minBy } from 'es-toolkit';
import * as z from 'zod';
import { digest } from '../core/text.ts';
import { FULL_NAME } from '../model/service.ts';
import { parseJson, parseWith } from './bad-message.ts';

/** Queued messages outlive a deployment, so a later release must go on reading this format. */

/** How much a reconcile needs to look at. It may always decide to look at more. */
const SCOPES = [
  'full',
  /** Only whether the NLB has become active. */
  'provisioning',
  /** Only the targets. */
  'targets',
  /** Only nodes that joined, which can be registered without reading the targets first. */
  'joined',
  /** Only pods that wait at the readiness gate. */
  'gates',
  /** Only whether the health of some targets has changed. */
  'health',
] as const;

export type ReconcileScope = (typeof SCOPES)[number];

const healthSchema = z.object({
  targetGroups: z.array(z.string()),
  /** A hash of their targets' states, and when berth first saw them so. */
  seen: z.string(),
  since: z.number(),
  /** Targets that may stop at any moment are waiting to be deregistered. */
  urgent: z.boolean().optional(),
});
export type HealthPoll = z.infer<typeof healthSchema>;

const requestSchema = z.object({
  v: z.literal(1),
  /** `namespace/name`. Absent for the cluster's own reconcile, which keeps the backend group. */
  service: z.string().regex(FULL_NAME).optional(),
  /** Absent for whichever cluster answers now. */
  clusterUid: z.string().min(1).max(256).optional(),
  // A scope from a later release, met after a rollback, is covered by a full reconcile.
  scope: z.enum(SCOPES).catch('full'),
  /** From a sweep whose brake is off. Only such a reconcile deletes what is merely orphaned. */
  swept: z.boolean().optional(),
  /** From a sweep whose brake is on. The orphan's grace period stops. */
  braked: z.boolean().optional(),
  /** How many reconciles in a row have asked for another, and when the first did. */
  retry: z.object({ attempt: z.int().min(1), since: z.number() }).optional(),
  health: healthSchema.optional(),
  /** From the cluster's own reconcile: why it cannot make what this Service is waiting for. */
  obstacle: z.string().optional(),
  /** From a sweep: the bound target groups in which a Service that is gone has left targets. */
  stranded: z.array(z.string()).optional(),
  /** From a sweep, to the cluster's own reconcile: a change of nodes was missed, and is to be passed to `route`. */
  nodes: z.boolean().optional(),
  /** After `berth retry`: nothing that was cached before this time may be used. */
  freshSince: z.number().optional(),
  /** Follows one change from its event to its writes, in the logs. */
  correlationId: z.string().max(128),
  /** When it entered the FIFO queue. A reconcile that began later has seen its cause. */
  at: z.number().optional(),
});

export type ReconcileRequest = z.infer<typeof requestSchema>;

/** `cause` tells one reason to reconcile from another; SQS drops a repeat of it for five minutes. */
const cause = z.string().max(256);

const delayedSchema = z.discriminatedUnion('type', [
  z.object({ v: z.literal(1), type: z.literal('hint'), hint: requestSchema, cause }),
  z.object({
    v: z.literal(1),
    type: z.literal('nodes'),
    scope: z.enum(['joined', 'targets']).catch('targets'),
    /** Absent until `route` has shared the Services out. */
    turn: z.object({ services: z.array(z.string().regex(FULL_NAME)), due: z.number() }).optional(),
    correlationId: z.string().max(128),
    cause,
  }),
]);

/** A message in the delay queue. `hint` is the stored name of a reconcile request. */
export type DelayedMessage = z.infer<typeof delayedSchema>;

export const parseRequest = (body: string): ReconcileRequest => parseWith(requestSchema, parseJson(body));
export const parseDelayed = (json: unknown): DelayedMessage => parseWith(delayedSchema, json);

/** The FIFO group, which gives each owner one writer. It leaves out the cluster uid, which a request may lack. */
export function messageGroupOf(request: Pick<ReconcileRequest, 'service'>): string {
  return request.service ?? 'cluster';
}

export function deduplicationId(request: ReconcileRequest, why: string): string {
  const { clusterUid, scope, braked, swept, health, obstacle, stranded, nodes, freshSince } = request;
  const details = compact([health?.targetGroups, health?.seen, obstacle, stranded, nodes, freshSince]);
  return digest([messageGroupOf(request), clusterUid, scope, braked ? 'braked' : swept, why, ...details], 64);
}

const COVERS: Record<ReconcileScope, readonly ReconcileScope[]> = {
  full: SCOPES,
  targets: ['targets', 'joined', 'gates', 'health'],
  // Another poll may be of other target groups.
  health: [],
  joined: ['joined'],
  gates: ['gates'],
  provisioning: ['provisioning'],
};

export function scopeCovers(wide: ReconcileScope, narrow: ReconcileScope): boolean {
  return COVERS[wide].includes(narrow);
}

/** One request that stands for several with the same owner. A fresh request restarts the backoff. */
export function mergeRequests(all: [ReconcileRequest, ...ReconcileRequest[]]): ReconcileRequest {
  const [first] = all;
  const coversAll = (wide: ReconcileScope): boolean => all.every(({ scope }) => scopeCovers(wide, scope));
  const scope =
    all.length === 1 ? first.scope : ([first.scope, 'targets' as const].find(coversAll) ?? 'full');
  const retries = all.flatMap(({ retry }) => retry ?? []);
  return {
    ...first,
    scope,
    swept: all.some(({ swept }) => swept) || undefined,
    braked: all.some(({ braked }) => braked) || undefined,
    obstacle: all.find(({ obstacle }) => obstacle)?.obstacle,
    stranded: all.find(({ stranded }) => stranded)?.stranded,
    nodes: all.some(({ nodes }) => nodes) || undefined,
    freshSince: maxBy(all, ({ freshSince = 0 }) => freshSince).freshSince,
    retry: retries.length === all.length ? minBy(retries, ({ since }) => since) : undefined,
  };
}
