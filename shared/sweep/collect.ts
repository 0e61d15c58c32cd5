import { once } from 'es-toolkit';
import { emptyCache } from '../aws/cache.ts';
import type { AwsWithClassic } from '../aws/classic.ts';
import type { Clients } from '../aws/clients.ts';
import type { EksAccess } from '../aws/eks.ts';
import { Inventory } from '../aws/inventory.ts';
import { readVpcInventory } from '../aws/resources.ts';
import { asFailure, type Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import type { Service } from '../model/kubernetes.ts';
import { connect, type Runtime } from '../observe/cluster.ts';
import { ClusterSnapshot } from '../observe/snapshot.ts';
import type { Finding } from '../ownership/findings.ts';
import { foreignResourceSets } from '../ownership/foreign-sets.ts';
import type { ResourceSet, VpcInventory } from '../ownership/resources.ts';
import { type ClusterState, decideForeign } from './foreign.ts';
import { askEks, doubtAboutIdentity } from './identity.ts';
import { decideOwn, type OwnedResources, readOwnedResources } from './orphans.ts';

export interface CollectRuntime extends Runtime {
  clients: Pick<Clients, 'ec2' | 'elb' | 'classic' | 'eks' | 'sts'>;
}

export type SweepAccess = AwsWithClassic & EksAccess;

export interface Vpc {
  inventory: Inventory;
  vpcInventory: VpcInventory;
  /** berth's own. */
  allOwned: OwnedResources[];
  foreign: ResourceSet[];
}

export interface Reply {
  /** Absent if the cluster is gone or did not answer. */
  snapshot?: ClusterSnapshot;
  services: Service[];
  /** What could not be read. */
  failure?: Failure;
}

export interface Collected extends Vpc, Reply {
  findings: Finding[];
}

export function accessOf({ clients, settings }: CollectRuntime, ctx: CallContext): SweepAccess {
  return { ...ctx, ...clients, vpcId: settings.vpcId };
}

export async function readVpc(runtime: CollectRuntime, ctx: CallContext): Promise<Vpc> {
  const { settings } = runtime;
  const aws = accessOf(runtime, ctx);
  const inventory = new Inventory(aws, settings.clusterName, emptyCache(ctx.clock));
  const vpcInventory = await readVpcInventory(aws, inventory);
  const allOwned = await readOwnedResources(inventory, settings);
  return {
    inventory,
    vpcInventory,
    allOwned,
    foreign: foreignResourceSets(vpcInventory, settings.clusterName),
  };
}

/** Either every Service or none. */
export async function askCluster(runtime: Runtime, ctx: CallContext, inventory: Inventory): Promise<Reply> {
  try {
    const cluster = await connect(runtime, ctx);
    const snapshot = cluster && new ClusterSnapshot(runtime.settings, cluster, inventory, { bulk: true });
    return { snapshot, services: (await snapshot?.services()) ?? [] };
  } catch (error) {
    return { services: [], failure: asFailure(error) };
  }
}

async function clusterStateOf(
  aws: SweepAccess,
  name: string,
  reply: Reply,
  witnessed?: string,
): Promise<ClusterState> {
  const { snapshot, services, failure } = reply;
  const described = (snapshot ? snapshot.cluster.arn : failure) ? await askEks(aws, name) : undefined;
  if (described?.status === 'DELETING' && described.vpcId === aws.vpcId) {
    return { kind: 'deleting', arn: described.arn };
  }
  return snapshot
    ? { kind: 'live', snapshot, services, doubt: once(() => doubtAboutIdentity(snapshot, described)) }
    : { kind: 'silent', unknownToEks: !failure, witnessed };
}

/**
 * Reads the VPC and the cluster, and writes nothing. `witnessed` is the cluster's ARN, if EKS has said that
 * it deletes it.
 */
export async function collect(
  runtime: CollectRuntime,
  ctx: CallContext,
  witnessed?: string,
): Promise<Collected> {
  const { settings } = runtime;
  const eks = accessOf(runtime, ctx);
  // The VPC comes first. Whatever it lists was made for a Service that existed before the cluster is read.
  const vpc = await readVpc(runtime, ctx);
  const { inventory, vpcInventory, allOwned, foreign } = vpc;
  const reply = await askCluster(runtime, ctx, inventory);
  const answer = reply.snapshot && { cluster: reply.snapshot.cluster, services: reply.services };
  const own = await decideOwn(allOwned, vpcInventory, answer, inventory, eks, settings);
  if (foreign.length === 0) return { ...vpc, ...reply, findings: own };

  try {
    const standing = await clusterStateOf(eks, settings.clusterName, reply, witnessed);
    const others = await decideForeign(foreign, { settings, inventory, eks, standing });
    return { ...vpc, ...reply, findings: [...own, ...others] };
  } catch (error) {
    // Trouble with other controllers' resources holds up none of berth's own.
    const failure = reply.failure ?? asFailure(error);
    const decision = { action: 'keep', why: 'it could not be checked' } as const;
    const unchecked = foreign.map((resourceSet): Finding => ({
      ...resourceSet,
      status: 'unknown',
      decision,
    }));
    return { ...vpc, ...reply, failure, findings: [...own, ...unchecked] };
  }
}
