import { LRUCache } from 'lru-cache';
import type { Work } from '../../model/work.ts';
import { extrasOf, kindCovers, type ReconcileRequest } from '../../queue/requests.ts';

/** The clocks of two functions may differ by this much. */
const SKEW_MS = 100;

/** When this function last began a reconcile of each owner. Forgetting that costs only reconciles that find nothing. */
export class RecentReconciles {
  readonly #began = new LRUCache<string, Map<Work['kind'], number>>({ max: 5000 });

  record(owner: string, kind: Work['kind'], at: number): void {
    this.#began.set(owner, (this.#began.get(owner) ?? new Map<Work['kind'], number>()).set(kind, at));
  }

  /** Whether a reconcile that began after the request was sent has looked at all that the request asks for. */
  cover(owner: string, { work, at }: ReconcileRequest): boolean {
    if (at === undefined || extrasOf(work).length > 0) return false;
    return [...(this.#began.get(owner) ?? [])].some(
      ([done, began]) => kindCovers(done, work.kind) && began > at + SKEW_MS,
    );
  }
}
