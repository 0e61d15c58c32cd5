import { LRUCache } from 'lru-cache';
import { scopeCovers, type ReconcileRequest, type ReconcileScope } from '../queue/requests.ts';

/** Allows for the clocks of two functions. */
const SKEW_MS = 100;

/** When this function last began a pass for each key. Forgetting it costs only passes that find nothing. */
export class RecentReconciles {
  readonly #began = new LRUCache<string, Map<ReconcileScope, number>>({ max: 5000 });

  record(key: string, scope: ReconcileScope, at: number): void {
    this.#began.set(key, (this.#began.get(key) ?? new Map<ReconcileScope, number>()).set(scope, at));
  }

  /** Whether a pass that began after the hint was sent has looked at all that it asks for. */
  cover(key: string, { scope, at, swept, braked }: ReconcileRequest): boolean {
    if (swept || braked || at === undefined) return false;
    return [...(this.#began.get(key) ?? [])].some(
      ([done, began]) => scopeCovers(done, scope) && began > at + SKEW_MS,
    );
  }
}
