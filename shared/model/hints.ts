import * as z from 'zod';
import { digest } from './names.ts';
import { FULL_NAME } from './service.ts';

/** Queued messages outlive a deployment, so a later release must go on reading this format. */

/** How much of a key a pass needs to look at. Any pass may decide to look at more. */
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
] as const;

export type Scope = (typeof SCOPES)[number];

const hintSchema = z.object({
  v: z.literal(1),
  /** `namespace/name`. Absent for the cluster key. */
  service: z.string().regex(FULL_NAME).optional(),
  /** Absent for whichever cluster answers now. */
  clusterUid: z.string().min(1).max(256).optional(),
  // A scope from a later release, met after a rollback, is covered by a full pass.
  scope: z.enum(SCOPES).catch('full'),
  /** From a sweep whose brake is off. Only such a pass deletes what is merely orphaned. */
  swept: z.boolean().optional(),
  /** How many passes in a row have asked for another, and when the first did. */
  retry: z.object({ attempt: z.int().min(1), since: z.number() }).optional(),
  /** Follows one change from its event to its writes, in the logs. */
  correlationId: z.string().max(128),
  /** When it entered the FIFO queue. A pass that began later has seen its cause. */
  at: z.number().optional(),
});

export type Hint = z.infer<typeof hintSchema>;

/** `cause` tells one reason to look at a key from another; SQS drops a repeat of it for five minutes. */
const cause = z.string().max(256);

const delayedSchema = z.discriminatedUnion('type', [
  z.object({ v: z.literal(1), type: z.literal('hint'), hint: hintSchema, cause }),
  z.object({
    v: z.literal(1),
    type: z.literal('nodes'),
    scope: z.enum(['joined', 'targets']).catch('targets'),
    correlationId: z.string().max(128),
    cause,
  }),
]);

/** A message in the delay queue. */
export type Delayed = z.infer<typeof delayedSchema>;

/** Input that no retry will make sense of. */
export class Refusal extends Error {
  override name = 'Refusal';
}

export function check<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new Refusal(
    result.error.issues.map(({ path, message }) => `${path.join('.') || 'it'}: ${message}`).join('; '),
  );
}

export const MAX_MESSAGE_BYTES = 8192;

function parseJson(body: string): unknown {
  if (body.length > MAX_MESSAGE_BYTES) throw new Refusal(`it is longer than ${MAX_MESSAGE_BYTES} bytes`);
  try {
    return JSON.parse(body);
  } catch {
    throw new Refusal('it is not JSON');
  }
}

export const parseHint = (body: string): Hint => check(hintSchema, parseJson(body));
export const parseDelayed = (body: string): Delayed => check(delayedSchema, parseJson(body));

/** The FIFO group, which gives each key one writer. It leaves out the cluster uid, which a hint may lack. */
export function groupOf(hint: Pick<Hint, 'service'>): string {
  return hint.service ?? 'cluster';
}

export function deduplicationId(hint: Hint, why: string): string {
  return digest([groupOf(hint), hint.clusterUid, hint.scope, hint.swept, why], 64);
}

const COVERS: Record<Scope, readonly Scope[]> = {
  full: SCOPES,
  targets: ['targets', 'joined', 'gates'],
  joined: ['joined'],
  gates: ['gates'],
  provisioning: ['provisioning'],
};

export function covers(wide: Scope, narrow: Scope): boolean {
  return COVERS[wide].includes(narrow);
}

/** One hint that stands for several of the same key. A fresh hint restarts the backoff. */
export function merge([first, ...rest]: [Hint, ...Hint[]]): Hint {
  const all = [first, ...rest];
  const scope =
    [first.scope, 'targets' as const].find((wide) => all.every((hint) => covers(wide, hint.scope))) ?? 'full';
  const retries = all.flatMap(({ retry }) => retry ?? []);
  return {
    ...first,
    scope,
    swept: all.some(({ swept }) => swept) || undefined,
    retry: retries.length === all.length ? retries.reduce((a, b) => (a.since <= b.since ? a : b)) : undefined,
  };
}

/** 2 s, doubling to 30 s. */
export function backoffSeconds(attempt: number): number {
  return Math.min(2 ** attempt, 30);
}

/**
 * A retry is due at the next multiple of its delay, so two chains of retries for one key meet in one slot
 * and merge. Keys that are due together come in one batch and share its listings. Registering targets is
 * limited by a bucket that fills in five seconds, so those retries are spread out by a hash of the key.
 */
export function nextSlot(hint: Pick<Hint, 'service' | 'scope'>, seconds: number, now: number): number {
  const period = seconds * 1000;
  const spread = hint.scope === 'targets' || hint.scope === 'joined';
  const offset = spread ? Number.parseInt(digest([groupOf(hint)], 8), 16) % period : 0;
  return (Math.floor((now - offset) / period) + 1) * period + offset;
}
