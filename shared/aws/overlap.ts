import pMap from 'p-map';
import type { CallContext } from '../core/retry.ts';

/** Work that takes longer makes way for the next. With four at once, that starts at most eight slow calls a second. */
const PATIENCE_MS = 500;

/**
 * Like `pMap`, but slow answers do not slow the start of further work. Without that, a Service with many
 * ports could spend every invocation on reading, and never come to a write.
 */
export async function overlapping<T, R>(
  { clock }: CallContext,
  items: readonly T[],
  work: (item: T) => Promise<R>,
  concurrency = 4,
): Promise<R[]> {
  const results: Promise<R>[] = [];
  let hasFailed = false;
  const start = async (item: T): Promise<void> => {
    if (hasFailed) return;
    const finished = new AbortController();
    const result = work(item);
    results.push(result);
    void result.catch(() => (hasFailed = true)).then(() => finished.abort());
    await clock.sleep(PATIENCE_MS, finished.signal);
  };
  if (items.length <= concurrency) results.push(...items.map(work));
  else await pMap(items, start, { concurrency });
  // Nothing may outlive its invocation.
  await Promise.allSettled(results);
  return Promise.all(results);
}
