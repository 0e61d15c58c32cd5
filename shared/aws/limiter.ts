// Keeps one process within its share of ELB's rate limit, which everything in an account and region shares.

import { mapValues } from 'es-toolkit';
import { type Clock, SECOND } from '../core/clock.ts';
import { Failure } from '../core/failure.ts';
import { ELB_LIMITS, type ElbBucket, type RateSettings, ratesOf } from '../core/rate-limits.ts';
import type { CallContext, Pace } from '../core/retry.ts';

/** A token bucket that can go into debt. */
class Bucket {
  readonly #burst: number;
  readonly #perMs: number;
  #tokens: number;
  #at = -Infinity;

  constructor(burst: number, perSecond: number) {
    this.#tokens = this.#burst = burst;
    this.#perMs = perSecond / SECOND;
  }

  #level(now: number): number {
    return Math.min(this.#burst, this.#tokens + (now - this.#at) * this.#perMs);
  }

  msUntil(tokens: number, now: number): number {
    return Math.max(0, (tokens - this.#level(now)) / this.#perMs);
  }

  take(tokens: number, now: number, floor = -Infinity): void {
    this.#tokens = Math.max(this.#level(now) - tokens, floor);
    this.#at = now;
  }
}

/** ELB's bucket for creating NLBs is too slow to wait for in a function, so the owners line up for it instead. */
function bucketsOf(action: string): ElbBucket[] {
  if (/^(Describe|CreateLoadBalancer$|SetSubnets$)/.test(action)) return ['all'];
  return [action.endsWith('egisterTargets') ? 'targets' : 'writes', 'all'];
}

/** How long a worker assumes that the others are busy too, after a sign of that. */
const CROWDED_MS = 15 * SECOND;

/** How far a crowded worker may overdraw. New work starts only without a debt, so this leaves room for an edit. */
const OVERDRAFT = { all: 2, writes: 2, targets: 0 };

/** A worker that has been alone owes no more than this. It has only used what the idle workers did not. */
const MAX_DEBT = 6;

/** Being throttled makes each call count for more, up to this factor. The factor halves every ten seconds. */
const MAX_STRAIN = 8;
const STRAIN_HALF_LIFE_MS = 10 * SECOND;

/**
 * The workers are separate processes, and cannot ask each other. So each uses berth's whole share while it seems to
 * be alone, and keeps to its own part of that while it is crowded. AWS's throttling slows it further.
 */
export class Limiter {
  readonly #clock: Clock;
  readonly #whole: Record<ElbBucket, Bucket>;
  readonly #own: Record<ElbBucket, Bucket>;
  #crowdedUntil = 0;
  #throttled = { at: -Infinity, strain: 1 };

  constructor(clock: Clock, settings: RateSettings, workers = 1) {
    const buckets = (parts: number): Record<ElbBucket, Bucket> =>
      mapValues(ratesOf(settings), (rate, name) => {
        const { burst, perSecond } = ELB_LIMITS[name];
        return new Bucket(Math.max(1, (burst * rate) / perSecond / parts), rate / parts);
      });
    this.#clock = clock;
    this.#whole = buckets(1);
    this.#own = buckets(workers);
  }

  get isCrowded(): boolean {
    return this.#clock.now() < this.#crowdedUntil;
  }

  get wasThrottled(): boolean {
    return this.#strain > 1;
  }

  noteCrowding(): void {
    this.#crowdedUntil = this.#clock.now() + CROWDED_MS;
  }

  get #strain(): number {
    const { at, strain } = this.#throttled;
    return Math.max(1, strain * 0.5 ** ((this.#clock.now() - at) / STRAIN_HALF_LIFE_MS));
  }

  /** How long until this worker's own part has room for so many calls. */
  msUntilRoom(bucket: ElbBucket, calls: number): number {
    return this.#own[bucket].msUntil(calls * this.#strain, this.#clock.now());
  }

  /** Counts calls that other processes are about to make on this one's word. */
  spend(bucket: ElbBucket, calls: number): void {
    this.#own[bucket].take(calls, this.#clock.now());
  }

  #noteThrottling(action: string): void {
    const now = this.#clock.now();
    this.noteCrowding();
    // Calls that were under way together tell of one shortage.
    if (now - this.#throttled.at < SECOND || action === 'CreateLoadBalancer') return;
    this.#throttled = { at: now, strain: Math.min(2 * this.#strain, MAX_STRAIN) };
  }

  async #wait({ deadline, signal }: CallContext, name: ElbBucket, isPrepaid: boolean): Promise<void> {
    const [whole, own, now, cost] = [this.#whole[name], this.#own[name], this.#clock.now(), this.#strain];
    const keepsToOwn = this.isCrowded && !isPrepaid;
    const ms = Math.max(whole.msUntil(cost, now), keepsToOwn ? own.msUntil(cost - OVERDRAFT[name], now) : 0);
    if (now + ms >= deadline) throw new Failure('throttled', "berth's share of ELB's rate limit is used up");
    whole.take(cost, now);
    if (!isPrepaid) own.take(cost, now, keepsToOwn ? -Infinity : -MAX_DEBT);
    if (ms > 0) await this.#clock.sleep(ms, signal);
  }

  /** Makes the context's ELB calls wait their turn. Prepaid calls were spaced out for all the workers together. */
  pace(ctx: CallContext, isPrepaid = false): CallContext {
    const pace: Pace = async (action, send) => {
      for (const name of bucketsOf(action)) await this.#wait(ctx, name, isPrepaid);
      return send().catch((error: unknown) => {
        if (error instanceof Failure && error.kind === 'throttled') this.#noteThrottling(action);
        throw error;
      });
    };
    return { ...ctx, pace };
  }
}

/** For a command or a sweep, which must leave room for the reconciles. */
export function paced(ctx: CallContext, rateLimitPercent = 50): CallContext {
  return new Limiter(ctx.clock, { rateLimitPercent }).pace(ctx);
}
