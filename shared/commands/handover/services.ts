import { once } from 'es-toolkit';
import pMap from 'p-map';
import { Failure } from '../../core/failure.ts';
import { type CallContext, paced } from '../../core/retry.ts';
import { SERVICES } from '../../kube/api.ts';
import type { ServiceName } from '../../model/kubernetes.ts';
import { type Balancer, balancersIn } from '../../model/resources.ts';
import { type AwsRuntime, connect } from '../../cluster/connect.ts';
import { adopt } from './adopt.ts';
import { proposeAdoption } from './adopt-proposal.ts';
import { candidatesAmong } from './candidates.ts';
import { drive, NOT_BEGUN } from './drive.ts';
import { handBack } from './hand-back.ts';
import { proposeHandBack } from './hand-back-proposal.ts';
import { freshSnapshot, type Operator } from './handover.ts';
import { PEERS } from './peers/all.ts';
import type { Proposal } from './proposal.ts';
import type { Verb } from './record.ts';

// Runs a verb on several Services. A failure of one Service does not stop the others.

const ROUNDS = { adopt, 'hand-back': handBack };

/** A failure without a proposal is a refusal, which has changed nothing. With neither, the Service needs no work. */
export interface Entry {
  name: ServiceName;
  proposal?: Proposal;
  failure?: Failure;
  /** The closing message, once the handover has finished. */
  done?: string;
}

/** A handover waits minutes for health checks, and all of them poll within one rate limit. */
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

/** Reads only. Without names, takes every Service that another controller serves. */
export async function propose(
  operator: Operator,
  verb: Verb,
  { names = [], namespace }: { names?: ServiceName[]; namespace?: string },
): Promise<Entry[]> {
  const snapshot = freshSnapshot(operator);
  const { kube } = operator.cluster;
  const balancers = once(async (): Promise<Balancer[]> => balancersIn(await snapshot.inventory.resources()));
  const proposeFor = async (name: ServiceName): Promise<Entry> => {
    const service = await kube.get(SERVICES, name);
    if (!service) throw new Failure('blocked', 'There is no such Service.');
    if (verb === 'adopt') return { name, proposal: await proposeAdoption(snapshot, service, balancers) };
    return { name, proposal: await proposeHandBack(snapshot, service) };
  };
  const chosen =
    names.length > 0 ? names : candidatesAmong(await kube.list(SERVICES, { namespace }), snapshot);
  const one = (name: ServiceName): Promise<Entry> =>
    proposeFor(name).catch((error) => failed({ name }, error));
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
    const { service, record } = entry.proposal;
    const peer = PEERS[record.origin.controller];
    return drive({ operator, service, record, timeoutMs }, (handover) => ROUNDS[verb](handover, peer)).then(
      (done) => ({ ...entry, done }),
      (error: unknown) => failed(entry, error),
    );
  };
  return pMap(entries, one, { concurrency: AT_ONCE });
}
