import { LRUCache } from 'lru-cache';
import { scopeCovers, type ReconcileRequest, type ReconcileScope } from '../../queue/requests.ts';

/** Allows for the clocks of two functions. */
const SKEW_MS = 100;

/** When this function last began a reconcile of each owner. Forgetting costs only reconciles that find nothing. */
export class RecentReconciles {
  readonly #began = new LRUCache<string, Map<ReconcileScope, number>>({ max: 5000 });

  record(owner: string, scope: ReconcileScope, at: number): void {
    this.#began.set(owner, (this.#began.get(owner) ?? new Map<ReconcileScope, number>()).set(scope, at));
  }

  /** Whether a reconcile that began after the request was sent has looked at all that it asks for. */
  cover(owner: string, { scope, at, ...request }: ReconcileRequest): boolean {
    const { swept, braked, obstacle, stranded, nodes, freshSince } = request;
    if ([swept, braked, obstacle, stranded, nodes, freshSince].some(Boolean) || at === undefined) {
      return false;
    }
    const recent = [...(this.#began.get(owner) ?? [])];
    return recent.some(([done, began]) => scopeCovers(done, scope) && began > at + SKEW_MS);
  }
}
