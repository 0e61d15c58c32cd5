import { once } from 'es-toolkit';
import pMap from 'p-map';
import { Failure } from '../../core/failure.ts';
import { type CallContext, paced } from '../../core/retry.ts';
import { SERVICES } from '../../kube/api.ts';
import type { Handover, Service, ServiceName } from '../../model/kubernetes.ts';
import { type AwsRuntime, connect } from '../../cluster/connect.ts';
import { adopt } from './adopt.ts';
import { proposeAdoption } from './adopt-proposal.ts';
import { candidatesAmong, readBalancers } from './candidates.ts';
import type { Proposal } from './drive.ts';
import { handBack } from './hand-back.ts';
import { proposeHandBack } from './hand-back-proposal.ts';
import { freshSnapshot, type Operator } from './handover.ts';
import { NOT_BEGUN } from './opening.ts';

/** Both verbs for several Services. What goes wrong with one stops no other. */

type Verb = Handover['verb'];

/** A failure without a proposal is a refusal, which has changed nothing. With neither, there is nothing to do. */
export interface Entry {
  name: ServiceName;
  proposal?: Proposal;
  failure?: Failure;
  /** How it ended, if it did. */
  done?: string;
}

/** Each waits minutes for health checks, and polls meanwhile within one rate limit. */
const AT_ONCE = 5;

export async function openOperator(runtime: AwsRuntime, ctx: CallContext): Promise<Operator> {
  const cluster = await connect(runtime, ctx);
  if (!cluster) throw new Failure('blocked', `EKS has no cluster ${runtime.settings.clusterName}.`);
  return { runtime, ctx: paced(ctx), cluster };
}

function failed(entry: Entry, error: unknown): Entry {
  if (!(error instanceof Failure)) throw error;
  return error.code === NOT_BEGUN ? { name: entry.name, failure: error } : { ...entry, failure: error };
}

/** Reads only. Without names, it takes every Service that another controller serves. */
export async function propose(
  operator: Operator,
  verb: Verb,
  { names = [], namespace }: { names?: ServiceName[]; namespace?: string },
): Promise<Entry[]> {
  const snapshot = freshSnapshot(operator);
  const { kube } = operator.cluster;
  const balancers = once(() => readBalancers(snapshot));
  const proposeFor = (service: Service | undefined): Promise<Proposal | undefined> => {
    if (!service) throw new Failure('blocked', 'There is no such Service.');
    return verb === 'adopt'
      ? proposeAdoption(snapshot, service, balancers)
      : proposeHandBack(snapshot, service);
  };
  const chosen =
    names.length > 0 ? names : candidatesAmong(await kube.list(SERVICES, { namespace }), snapshot);
  const one = (name: ServiceName): Promise<Entry> =>
    kube
      .get(SERVICES, name)
      .then(proposeFor)
      .then(
        (proposal) => ({ name, proposal }),
        (error: unknown) => failed({ name }, error),
      );
  return pMap(chosen, one, { concurrency: AT_ONCE });
}

/** `timeoutMs` is for each Service. */
export function carryOut(
  operator: Operator,
  verb: Verb,
  entries: Entry[],
  timeoutMs: number,
): Promise<Entry[]> {
  const one = async (entry: Entry): Promise<Entry> => {
    if (!entry.proposal) return entry;
    return (verb === 'adopt' ? adopt : handBack)(operator, entry.proposal, timeoutMs).then(
      (done) => ({ ...entry, done }),
      (error: unknown) => failed(entry, error),
    );
  };
  return pMap(entries, one, { concurrency: AT_ONCE });
}
