import { listInterfaces } from '../aws/interfaces.ts';
import { type Blocker, Removal, type WaitOptions } from '../cleanup/removal.ts';
import { asFailure, type Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import type { Finding } from '../ownership/findings.ts';
import { describeResource, type Resource } from '../ownership/resources.ts';
import { accessOf, type CollectRuntime, readVpc } from './collect.ts';
import { decideForTeardown, type TeardownPlan } from './teardown-plan.ts';

export interface TornDown {
  removed: Resource[];
  /** All that is left of the cluster's and stands in the way of deleting the VPC. */
  blockers: Blocker[];
  /** The names of the VPC's load balancers that are not the cluster's. */
  others: string[];
  failure?: Failure;
}

/** A rule goes with its group, so one that stays is in nobody's way. */
function standing({ resources }: Finding, why: string): Blocker[] {
  const first = resources.find(({ kind }) => kind !== 'rule');
  return first ? [{ id: first.id, what: describeResource(first), why, passing: false }] : [];
}

/** Removes what the plan listed and nothing else, then waits for ELB's network interfaces to go. */
export async function tearDown(
  runtime: CollectRuntime,
  ctx: CallContext,
  { scope, findings: listed }: TeardownPlan,
  { until, onWait }: WaitOptions,
): Promise<TornDown> {
  const aws = accessOf(runtime, ctx);
  const removal = new Removal(aws, runtime.log);
  const approved = new Set(
    listed.flatMap(({ decision, resources }) =>
      decision.action === 'delete' ? resources.map(({ id }) => id) : [],
    ),
  );
  const result: TornDown = { removed: [], blockers: [], others: [] };

  const round = async (): Promise<Blocker[]> => {
    const vpc = await readVpc(runtime, ctx);
    const findings = (await decideForTeardown(runtime, vpc, scope)).map((each) => ({
      ...each,
      resources: removal.remaining(each.resources),
    }));
    const isApproved = ({ decision, resources }: Finding): boolean =>
      decision.action === 'delete' && resources.every(({ id }) => approved.has(id));
    const deletions = findings
      .filter(isApproved)
      .map((resourceSet) => ({ resourceSet, evidence: resourceSet.decision.why }));
    const stuck = await removal.attempt(deletions, vpc.vpcInventory);
    const left = findings
      .filter((each) => !isApproved(each))
      .flatMap((each) =>
        standing(
          each,
          each.decision.action === 'keep'
            ? each.decision.why
            : 'it was not on the list; is a controller still running?',
        ),
      );

    // An interface names its load balancer, so a later run can wait for those of an earlier one.
    const balancers = removal.remaining(vpc.vpcInventory.balancers);
    const lingering = (await listInterfaces(aws))
      .filter(({ balancer }) => balancer && !balancers.some(({ name }) => name === balancer))
      .map(({ id, balancer }) => ({
        id,
        what: `network interface ${id}`,
        why: `AWS has not yet released it from the deleted ${balancer}`,
        passing: true,
      }));
    const known = new Set(findings.flatMap(({ resources }) => resources.map(({ id }) => id)));
    result.others = balancers.filter(({ id }) => !known.has(id)).map(({ name }) => name);
    result.blockers = [...stuck, ...lingering, ...left];
    return result.blockers;
  };
  try {
    await removal.drain(until, round, onWait);
  } catch (error) {
    result.failure = asFailure(error);
  }
  return { ...result, removed: [...removal.removed.values()] };
}
