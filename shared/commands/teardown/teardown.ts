import { difference, partition } from 'es-toolkit';
import { listInterfaces } from '../../aws/network.ts';
import type { Blocker } from '../../orphans/delete/blockers.ts';
import { Deleter } from '../../orphans/delete/deleter.ts';
import { inRounds, type WaitOptions } from '../../orphans/delete/rounds.ts';
import { asFailure, type Failure } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { describeRef } from '../../model/describe.ts';
import type { Finding } from '../../orphans/findings.ts';
import { markable } from '../../orphans/marks.ts';
import { balancersIn, type Resource } from '../../model/resources.ts';
import { read } from '../../orphans/collect.ts';
import { decideForTeardown, type TeardownPlan } from './plan.ts';

export interface TornDown {
  removed: Resource[];
  /** All that is left of the cluster's and stands in the way of deleting the VPC. */
  blockers: Blocker[];
  /** The names of the VPC's load balancers that are not the cluster's. */
  others: string[];
  failure?: Failure;
}

/** A rule goes with its group, so one that stays is in nobody's way. */
function standing(finding: Finding): Blocker[] {
  const { action, why, servedTarget } = finding.decision;
  const reason =
    action !== 'keep'
      ? 'it was not on the list; is a controller still running?'
      : servedTarget
        ? `${why}; --force removes it`
        : why;
  return markable(finding)
    .slice(0, 1)
    .map((first) => ({ id: first.id, what: describeRef(first), why: reason, passing: false }));
}

/** Removes what the plan listed and nothing else, then waits for ELB's network interfaces to go. */
export async function tearDown(
  ctx: CallContext,
  { scope, findings: listed }: TeardownPlan,
  wait: WaitOptions,
): Promise<TornDown> {
  const deleter = new Deleter(scope.runtime.log);
  const approved = new Set(
    listed.flatMap(({ decision, resources }) =>
      decision.action === 'delete' ? resources.map(({ id }) => id) : [],
    ),
  );
  const result: TornDown = { removed: [], blockers: [], others: [] };

  const round = async (): Promise<Blocker[]> => {
    const current = await decideForTeardown(await read(scope.runtime, ctx), scope);
    if (current.failure) throw current.failure;
    const [going, staying] = partition(
      current.findings.map((each) => deleter.remaining(each)),
      ({ decision, resources }) =>
        decision.action === 'delete' && resources.every(({ id }) => approved.has(id)),
    );
    const stuck = await deleter.execute(current, going);

    // An interface names its load balancer, so a later run can wait for those of an earlier one.
    const balancers = balancersIn(current.resources).filter(({ id }) => !deleter.removed.has(id));
    const lingering = (await listInterfaces(current.inventory.aws))
      .filter(({ balancer }) => balancer && !balancers.some(({ name }) => name === balancer))
      .map(({ id, balancer }) => ({
        id,
        what: `network interface ${id}`,
        why: `AWS has not yet released it from the deleted ${balancer}`,
        passing: true,
      }));
    result.others = difference(
      balancers,
      current.findings.flatMap(({ resources }) => balancersIn(resources)),
    ).map(({ name }) => name);
    result.blockers = [...stuck, ...lingering, ...staying.flatMap(standing)];
    return result.blockers;
  };

  const failure = await inRounds(ctx, deleter, wait, round).then(() => undefined, asFailure);
  return { ...result, failure, removed: [...deleter.removed.values()] };
}
