import { difference } from 'es-toolkit';
import type { Aws } from '../../aws/call.ts';
import { listInterfaces } from '../../aws/network.ts';
import type { Blocker } from '../../orphans/delete/blockers.ts';
import { Deleter } from '../../orphans/delete/deleter.ts';
import { deleteUntilDone, type WaitOptions } from '../../orphans/delete/loop.ts';
import type { Failure } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { describeRef } from '../../model/describe.ts';
import type { Finding } from '../../orphans/findings.ts';
import { markable } from '../../orphans/marks.ts';
import { balancersIn, type Resource } from '../../model/resources.ts';
import { read } from '../../orphans/collect.ts';
import { decideForTeardown, type TeardownPlan } from './plan.ts';

export interface TornDown {
  removed: Resource[];
  /** The cluster's remaining resources, which block the VPC's deletion. */
  blockers: Blocker[];
  /** The names of the VPC's load balancers that are not the cluster's. */
  others: string[];
  failure?: Failure;
}

/** A rule that stays blocks nothing, since AWS deletes a security group's rules with the group. */
function blockersIn(finding: Finding): Blocker[] {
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

/** An interface names its load balancer, so a later run can wait for the interfaces of an earlier run's deletions. */
async function lingeringInterfaces(aws: Aws, balancers: Resource[]): Promise<Blocker[]> {
  return (await listInterfaces(aws))
    .filter(({ balancer }) => balancer && !balancers.some(({ name }) => name === balancer))
    .map(({ id, balancer }) => ({
      id,
      what: `network interface ${id}`,
      why: `AWS has not yet released it from the deleted ${balancer}`,
      passing: true,
    }));
}

/** Removes what the plan listed and nothing else, then waits for ELB's network interfaces to go. */
export async function tearDown(
  ctx: CallContext,
  { scope, findings: listed }: TeardownPlan,
  wait: WaitOptions,
): Promise<TornDown> {
  const deleter = new Deleter(scope.runtime.log);
  const doomed = listed.filter(({ decision }) => decision.action === 'delete');
  const approved = new Set(doomed.flatMap(({ resources }) => resources.map(({ id }) => id)));
  let others: string[] = [];
  const { blockers, failure } = await deleteUntilDone(ctx, deleter, wait, {
    judge: async () => decideForTeardown(await read(scope.runtime, ctx), scope),
    mayActOn: ({ decision, resources }) =>
      decision.action === 'delete' && resources.every(({ id }) => approved.has(id)),
    afterRound: async ({ inventory, resources, findings }, skipped) => {
      const balancers = balancersIn(resources).filter(({ id }) => !deleter.removed.has(id));
      const own = findings.flatMap((each) => each.resources);
      others = difference<Resource>(balancers, own).map(({ name }) => name);
      return [...(await lingeringInterfaces(inventory.aws, balancers)), ...skipped.flatMap(blockersIn)];
    },
  });
  return { removed: [...deleter.removed.values()], blockers, others, failure };
}
