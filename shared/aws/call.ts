import type { Filter } from '@aws-sdk/client-ec2';
import type * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Client, Command, MetadataBearer, StaticOperationSchema } from '@smithy/types';
import { chunk, isString } from 'es-toolkit';
import { Failure, hasCode, ignoring } from '../core/failure.ts';
import { type Attempts, type CallContext, DEFAULT_ATTEMPTS, retry, UNTIL_VISIBLE } from '../core/retry.ts';
import { listSome } from '../core/text.ts';
import type { VpcClients } from './clients.ts';
import { ALREADY_GONE, classify } from './errors.ts';

/** One invocation's access to the VPC. */
export type Aws = CallContext & VpcClients & { vpcId: string };

/** What a read asks about, as far as its input names it. */
function resourceIn(input: object): string {
  const named = Object.entries(input).flatMap(([key, value]: [string, unknown]) => {
    if (key === 'Filters') return (value as Filter[] | undefined)?.at(-1)?.Values ?? [];
    return /(arn|name|id)s?$/i.test(key) ? [value].flat().filter(isString) : [];
  });
  return named.length > 0 ? ` for ${listSome(named, 2)}` : '';
}

/** Every AWS call goes through here, and fails only with a classified `Failure`. */
export function call<I extends object, O extends MetadataBearer, C, In extends I, Out extends O>(
  ctx: CallContext,
  client: Client<I, O, C>,
  command: Command<I, In, O, Out, C>,
  attempts: Attempts = DEFAULT_ATTEMPTS,
): Promise<Out> {
  const [, namespace, action] = command.schema as StaticOperationSchema;
  const send = (): Promise<Out> =>
    client.send(command, { abortSignal: ctx.signal }).catch((error: unknown) => {
      const failure = classify(error);
      // A write is named by its step, which says more.
      if (!action.startsWith('Describe')) throw failure;
      throw new Failure(
        failure.kind,
        `${action} failed${resourceIn(command.input)}. ${failure.message}`,
        failure,
      );
    });
  const pace = namespace.includes('elasticloadbalancing') ? ctx.pace : undefined;
  return retry(ctx, attempts, () => pace?.(action, send) ?? send());
}

/** For a change to an ELB resource, which may be so new that ELB does not know it yet. */
export function writeElb<In extends elb.ServiceInputTypes, Out extends elb.ServiceOutputTypes>(
  aws: Aws,
  command: Command<elb.ServiceInputTypes, In, elb.ServiceOutputTypes, Out, Aws['elb']['config']>,
): Promise<Out> {
  return call(aws, aws.elb, command, UNTIL_VISIBLE);
}

/** Every page, or a failure: a partial list must never be taken for a whole one. */
export async function allPages<I extends object, O extends MetadataBearer, C, In extends I, Out extends O>(
  ctx: CallContext,
  client: Client<I, O, C>,
  List: new (input: NoInfer<In>) => Command<I, In, O, Out, C>,
  input: NoInfer<In>,
): Promise<Out[]> {
  const page: Out & { NextToken?: string; NextMarker?: string } = await call(ctx, client, new List(input));
  const { NextToken, NextMarker: Marker } = page;
  const next = NextToken ? { NextToken } : Marker && { Marker };
  return next ? [page, ...(await allPages(ctx, client, List, { ...input, ...next }))] : [page];
}

/** Resolves to undefined where the resource does not exist. */
export function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  return ignoring(ALREADY_GONE, work);
}

/**
 * Sends items in batches. AWS refuses a whole batch because of one item, so a batch that fails with one of
 * `codes` is halved until the bad items stand alone. Returns those.
 */
export async function bisectOnError<T>(
  items: readonly T[],
  { codes, batchSize = items.length || 1 }: { codes: string[]; batchSize?: number },
  send: (batch: T[]) => Promise<unknown>,
): Promise<T[]> {
  const refused: T[] = [];
  for (const batch of chunk(items, batchSize)) {
    try {
      await send(batch);
    } catch (error) {
      if (!hasCode(error, ...codes)) throw error;
      const halves = { codes, batchSize: Math.ceil(batch.length / 2) };
      refused.push(...(batch.length === 1 ? batch : await bisectOnError(batch, halves, send)));
    }
  }
  return refused;
}

export type VpcQuery = { Filters: Filter[]; MaxResults: number };

/** The input of an EC2 listing. `*` and `?` are wildcards in a filter, and values come from Kubernetes objects. */
export function inVpc({ vpcId }: Aws, name?: string, values: string[] = []): VpcQuery {
  const literal = values.map((value) => value.replaceAll(/[*?\\]/g, '\\$&'));
  const Filters = [{ Name: 'vpc-id', Values: [vpcId] }, ...(name ? [{ Name: name, Values: literal }] : [])];
  return { Filters, MaxResults: 1000 };
}
