import type { Client, Command, MetadataBearer } from '@smithy/types';
import { hasCode } from '../model/failure.ts';
import { PASSING, retry, type Attempts, type Budget } from '../retry.ts';
import type { Clients } from './clients.ts';
import { ALREADY_GONE, classify } from './errors.ts';

/** One invocation's access to the VPC. */
export type Aws = Budget & Pick<Clients, 'ec2' | 'elb'> & { vpcId: string };

/** Every AWS call goes through here, and fails only with a classified `Failure`. */
export function call<I extends object, O extends MetadataBearer, C, In extends I, Out extends O>(
  budget: Budget,
  client: Client<I, O, C>,
  command: Command<I, In, O, Out, C>,
  attempts: Attempts = PASSING,
): Promise<Out> {
  return retry(budget, attempts, async () => {
    await budget.pace?.();
    try {
      return await client.send(command, { abortSignal: budget.signal });
    } catch (error) {
      throw classify(error);
    }
  });
}

/** Reads every page or fails: a partial list must never pass for a whole one. */
export async function allPages<T>(
  page: (token: string | undefined) => Promise<[items: T[] | undefined, next: string | undefined]>,
): Promise<T[]> {
  const all: T[] = [];
  let token: string | undefined;
  do {
    const [items = [], next] = await page(token);
    all.push(...items);
    token = next;
  } while (token);
  return all;
}

/** Resolves to undefined where the resource does not exist. */
export async function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasCode(error, ...ALREADY_GONE)) return undefined;
    throw error;
  }
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/**
 * For batches that AWS refuses whole because of one item: halves the batch until the culprits stand
 * alone, and returns them.
 */
export async function sparingCulprits<T>(
  items: readonly T[],
  codes: string[],
  send: (batch: T[]) => Promise<unknown>,
): Promise<T[]> {
  try {
    await send([...items]);
    return [];
  } catch (error) {
    if (!hasCode(error, ...codes)) throw error;
    if (items.length === 1) return [...items];
    const culprits: T[] = [];
    for (const half of chunks(items, Math.ceil(items.length / 2))) {
      culprits.push(...(await sparingCulprits(half, codes, send)));
    }
    return culprits;
  }
}
