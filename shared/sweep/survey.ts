import type { AwsWithClassic } from '../aws/classic.ts';
import type { Clients } from '../aws/clients.ts';
import type { EksAccess } from '../aws/eks.ts';
import { readEstate } from '../aws/estate.ts';
import { Inventory } from '../aws/inventory.ts';
import { emptyMemory } from '../aws/memory.ts';
import { connect } from '../cluster.ts';
import { View } from '../inspect/view.ts';
import type { Estate, Lot } from '../model/estate.ts';
import { asFailure, type Failure } from '../model/failure.ts';
import type { Finding } from '../model/findings.ts';
import { foreignLots } from '../model/foreign.ts';
import type { Service } from '../model/objects.ts';
import { once } from '../once.ts';
import type { Budget } from '../retry.ts';
import type { Runtime } from '../runtime.ts';
import { judgeForeign, type Standing } from './foreign.ts';
import { askEks, doubtAboutIdentity } from './identity.ts';
import { judgeHoldings, readHoldings, type Holding } from './orphans.ts';

export interface SurveyRuntime extends Runtime {
  clients: Pick<Clients, 'ec2' | 'elb' | 'classic' | 'eks' | 'sts'>;
}

export type Access = AwsWithClassic & EksAccess;

export interface Vpc {
  inventory: Inventory;
  estate: Estate;
  /** berth's own. */
  holdings: Holding[];
  foreign: Lot[];
}

export interface Reply {
  /** Absent if the cluster is gone or did not answer. */
  view?: View;
  services: Service[];
  /** What could not be read. */
  failure?: Failure;
}

export interface Survey extends Vpc, Reply {
  findings: Finding[];
}

export function accessOf({ clients, settings }: SurveyRuntime, budget: Budget): Access {
  return { ...budget, ...clients, vpcId: settings.vpcId };
}

export async function readVpc(runtime: SurveyRuntime, budget: Budget): Promise<Vpc> {
  const { settings } = runtime;
  const aws = accessOf(runtime, budget);
  const inventory = new Inventory(aws, settings.clusterName, emptyMemory(budget.clock));
  const estate = await readEstate(aws, inventory);
  const holdings = await readHoldings(inventory, settings);
  return { inventory, estate, holdings, foreign: foreignLots(estate, settings.clusterName) };
}

/** Either every Service or none. */
export async function askCluster(runtime: Runtime, budget: Budget, inventory: Inventory): Promise<Reply> {
  try {
    const cluster = await connect(runtime, budget);
    const view = cluster && new View(runtime.settings, cluster, inventory, { bulk: true });
    return { view, services: (await view?.services()) ?? [] };
  } catch (error) {
    return { services: [], failure: asFailure(error) };
  }
}

async function standingOf(aws: Access, name: string, reply: Reply, witnessed?: string): Promise<Standing> {
  const { view, services, failure } = reply;
  const described = (view ? view.cluster.arn : failure) ? await askEks(aws, name) : undefined;
  if (described?.status === 'DELETING' && described.vpcId === aws.vpcId) {
    return { kind: 'deleting', arn: described.arn };
  }
  return view
    ? { kind: 'live', view, services, doubt: once(() => doubtAboutIdentity(view, described)) }
    : { kind: 'silent', unknownToEks: !failure, witnessed };
}

/**
 * Reads the VPC and the cluster, and writes nothing. `witnessed` is the cluster's ARN, if EKS has said that
 * it deletes it.
 */
export async function survey(runtime: SurveyRuntime, budget: Budget, witnessed?: string): Promise<Survey> {
  const { settings } = runtime;
  const eks = accessOf(runtime, budget);
  // The VPC comes first. Whatever it lists was made for a Service that existed before the cluster is read.
  const vpc = await readVpc(runtime, budget);
  const { inventory, estate, holdings, foreign } = vpc;
  const reply = await askCluster(runtime, budget, inventory);
  const answer = reply.view && { cluster: reply.view.cluster, services: reply.services };
  const own = await judgeHoldings(holdings, estate, answer, inventory, eks, settings);
  if (foreign.length === 0) return { ...vpc, ...reply, findings: own };

  try {
    const standing = await standingOf(eks, settings.clusterName, reply, witnessed);
    const others = await judgeForeign(foreign, { settings, inventory, eks, standing });
    return { ...vpc, ...reply, findings: [...own, ...others] };
  } catch (error) {
    // Trouble with other controllers' resources holds up none of berth's own.
    const failure = reply.failure ?? asFailure(error);
    const fate = { action: 'keep', why: 'it could not be checked' } as const;
    const unchecked = foreign.map((lot): Finding => ({ ...lot, status: 'unknown', fate }));
    return { ...vpc, ...reply, failure, findings: [...own, ...unchecked] };
  }
}
