import type { Clients } from '../aws/clients.ts';
import { Inventory } from '../aws/inventory.ts';
import { emptyMemory } from '../aws/memory.ts';
import { MINUTE } from '../clock.ts';
import { connect, type Cluster } from '../cluster.ts';
import { View } from '../inspect/view.ts';
import { hintMessage } from '../messages.ts';
import { METRIC } from '../model/deployment.ts';
import { asFailure, type Failure } from '../model/failure.ts';
import type { Hint } from '../model/hints.ts';
import type { Service } from '../model/objects.ts';
import { fullName, holdsFinalizer, isReady, isWanted } from '../model/service.ts';
import { paced, type Budget } from '../retry.ts';
import type { Queue, RecordMetric, Runtime } from '../runtime.ts';
import { findDrift } from './drift.ts';
import { judgeHoldings, readHoldings, type Finding } from './orphans.ts';

export interface SweepRuntime extends Runtime {
  clients: Pick<Clients, 'ec2' | 'elb' | 'classic' | 'eks' | 'sts'>;
  /** Absent where nothing reconciles. */
  work?: Queue;
  metric: RecordMetric;
}

export interface Survey {
  findings: Finding[];
  inventory: Inventory;
  /** Absent if the cluster is gone or did not answer. */
  view?: View;
  services: Service[];
  /** Why the cluster did not answer. */
  failure?: Failure;
}

/** Reads the VPC and the cluster, and writes nothing. */
export async function survey(runtime: Omit<SweepRuntime, 'metric'>, budget: Budget): Promise<Survey> {
  const { settings, clients } = runtime;
  const inventory = new Inventory(
    { ...budget, ...clients, vpcId: settings.vpcId },
    settings.clusterName,
    emptyMemory(budget.clock),
  );
  // The VPC comes first. Whatever it lists was made for a Service that existed before the cluster is read.
  const holdings = await readHoldings(inventory, settings);

  let answer: { cluster: Cluster; view: View; services: Service[] } | undefined;
  let failure: Failure | undefined;
  try {
    const cluster = await connect(runtime, budget);
    const view = cluster && new View(settings, cluster, inventory, { bulk: true });
    answer = cluster && view && { cluster, view, services: await view.services() };
  } catch (error) {
    failure = asFailure(error);
  }
  const findings = await judgeHoldings(holdings, answer, inventory, { ...budget, ...clients }, settings);
  return { findings, inventory, view: answer?.view, services: answer?.services ?? [], failure };
}

/** Hints for the findings that call for a write. */
export function orphanHints({ findings, view }: Survey, correlationId: string): Hint[] {
  return findings
    .filter(({ fate }) => fate.action !== 'keep' && fate.action !== 'wait')
    .map(({ service, cluster }) => ({
      v: 1,
      service,
      scope: 'full',
      swept: true,
      correlationId,
      ...(cluster.uid !== view?.cluster.uid && { clusterUid: cluster.uid }),
    }));
}

/** The scheduled sweep: hints every key that is orphaned, unfinished or has drifted. */
export async function sweep(runtime: SweepRuntime, correlationId: string, budget: Budget): Promise<void> {
  const { settings, work, log, metric } = runtime;
  const { clock } = budget;
  const send = async (hints: Hint[]): Promise<void> =>
    work?.send(
      hints.map((hint) => hintMessage(hint, `sweep ${correlationId}`, clock.now())),
      budget,
    );

  const result = await survey(runtime, paced(budget));
  const { view, services, inventory, failure } = result;
  await send(orphanHints(result, correlationId));
  if (failure) throw failure;
  if (!view || !work) return;

  const unfinished = services.filter((service) => holdsFinalizer(service) && !isWanted(service, settings));
  await send(
    unfinished.map((service) => ({ v: 1, service: fullName(service), scope: 'full', correlationId })),
  );

  const [loadBalancers, targetGroups] = await Promise.all([
    inventory.loadBalancers(),
    inventory.targetGroups(),
  ]);
  const bulkCalls = 3 + Math.ceil((loadBalancers.length + targetGroups.length) / 19);
  const drift = await findDrift(view, bulkCalls, log);
  for (const { service, why } of drift)
    log.debug(`Asking for a pass: ${why}`, { key: service ?? 'cluster', correlationId });
  await send(drift.map(({ service, scope }) => ({ v: 1, service, scope, swept: true, correlationId })));

  const unreadySince = ({ ready, createdAt }: Service): number =>
    Date.parse(ready?.lastTransitionTime ?? '') || createdAt;
  const unready = services.filter(
    (service) =>
      isWanted(service, settings) && !isReady(service) && clock.now() - unreadySince(service) >= 10 * MINUTE,
  );
  metric(METRIC.unreadyServices, unready.length);
}
