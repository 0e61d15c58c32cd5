import type { Filter } from '@aws-sdk/client-ec2';
import type { Client, Command, MetadataBearer } from '@smithy/types';
import { chunk } from 'es-toolkit';
import { hasCode } from '../core/failure.ts';
import { type Attempts, type CallContext, DEFAULT_ATTEMPTS, retry } from '../core/retry.ts';
import type { VpcClients } from './clients.ts';
import { ALREADY_GONE, classify } from './errors.ts';

/** One invocation's access to the VPC. */
export type Aws = CallContext & VpcClients & { vpcId: string };

/** Every AWS call goes through here, and fails only with a classified `Failure`. */
export function call<I extends object, O extends MetadataBearer, C, In extends I, Out extends O>(
  ctx: CallContext,
  client: Client<I, O, C>,
  command: Command<I, In, O, Out, C>,
  attempts: Attempts = DEFAULT_ATTEMPTS,
): Promise<Out> {
  return retry(ctx, attempts, async () => {
    await ctx.pace?.();
    try {
      return await client.send(command, { abortSignal: ctx.signal });
    } catch (error) {
      throw classify(error);
    }
  });
}

/** Every page, or a failure: a partial list must never pass for a whole one. */
export async function allPages<I extends object, O extends MetadataBearer, C, In extends I, Out extends O>(
  ctx: CallContext,
  client: Client<I, O, C>,
  command: (token: string | undefined) => Command<I, In, O, Out, C>,
): Promise<Out[]> {
  const pages: Out[] = [];
  let token: string | undefined;
  do {
    const page: Out & { NextToken?: string; NextMarker?: string } = await call(ctx, client, command(token));
    pages.push(page);
    token = page.NextToken ?? page.NextMarker;
  } while (token);
  return pages;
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

/**
 * For batches that AWS refuses whole because of one item: halves the batch until the culprits stand
 * alone, and returns them.
 */
export async function bisectOnError<T>(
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
    for (const half of chunk(items, Math.ceil(items.length / 2))) {
      culprits.push(...(await bisectOnError(half, codes, send)));
    }
    return culprits;
  }
}

/** `*` and `?` are wildcards in a filter, and values come from Kubernetes objects. */
export function inVpc({ vpcId }: Aws, name?: string, values: readonly string[] = []): Filter[] {
  const literal = values.map((value) => value.replaceAll(/[*?\\]/g, '\\$&'));
  return [{ Name: 'vpc-id', Values: [vpcId] }, ...(name ? [{ Name: name, Values: literal }] : [])];
}
