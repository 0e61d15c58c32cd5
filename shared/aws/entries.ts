import { chunk } from 'es-toolkit';
import { type CallContext, DEFAULT_ATTEMPTS, retry } from '../core/retry.ts';
import { classifyCode } from './errors.ts';

interface Rejected<T> {
  entry: T;
  code: string;
  message: string;
  byClient: boolean;
}

const ENTRIES_PER_CALL = 10;

/** SQS and EventBridge accept or reject each entry of a successful call. Resends only the rejected ones. */
export async function sendEntries<T>(
  ctx: CallContext,
  entries: T[],
  send: (batch: T[]) => Promise<Rejected<T>[]>,
): Promise<void> {
  for (let batch of chunk(entries, ENTRIES_PER_CALL)) {
    await retry(ctx, DEFAULT_ATTEMPTS, async () => {
      const rejected = await send(batch);
      batch = rejected.map(({ entry }) => entry);
      const [first] = rejected;
      if (first) throw classifyCode(first.code.replace(/Exception$/, ''), first.message, first.byClient);
    });
  }
}
