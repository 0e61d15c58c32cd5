import { LRUCache } from 'lru-cache';
import { covers, type Hint, type Scope } from '../model/hints.ts';

/** Allows for the clocks of two functions. */
const SKEW_MS = 100;

/** When this function last began a pass for each key. Forgetting it costs only passes that find nothing. */
export class RecentPasses {
  readonly #began = new LRUCache<string, Map<Scope, number>>({ max: 5000 });

  record(key: string, scope: Scope, at: number): void {
    this.#began.set(key, (this.#began.get(key) ?? new Map<Scope, number>()).set(scope, at));
  }

  /** Whether a pass that began after the hint was sent has looked at all that it asks for. */
  cover(key: string, { scope, at, swept }: Hint): boolean {
    if (swept || at === undefined) return false;
    return [...(this.#began.get(key) ?? [])].some(
      ([done, began]) => covers(done, scope) && began > at + SKEW_MS,
    );
  }
}
