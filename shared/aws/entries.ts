import { PASSING, retry, type Budget } from '../retry.ts';
import { chunks } from './call.ts';
import { classifyCode } from './errors.ts';

export interface Rejected<T> {
  entry: T;
  code: string;
  message: string;
  byClient: boolean;
}

const ENTRIES_PER_CALL = 10;

/** SQS and EventBridge accept or reject each entry of a successful call. Resends only the rejected ones. */
export async function sendEntries<T>(
  budget: Budget,
  entries: T[],
  send: (batch: T[]) => Promise<Rejected<T>[]>,
): Promise<void> {
  for (let batch of chunks(entries, ENTRIES_PER_CALL)) {
    await retry(budget, PASSING, async () => {
      const rejected = await send(batch);
      batch = rejected.map(({ entry }) => entry);
      if (rejected[0]) {
        throw classifyCode(
          rejected[0].code.replace(/Exception$/, ''),
          rejected[0].message,
          rejected[0].byClient,
        );
      }
    });
  }
}
