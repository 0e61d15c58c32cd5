import { apply } from '../aws/apply.ts';
import { asBlocked, type Failure } from '../core/failure.ts';
import { listSome } from '../core/text.ts';
import { describeRef } from '../model/describe.ts';
import { diagnostic } from '../model/diagnostic.ts';
import type { Step } from '../model/steps.ts';
import { rulesCiting } from '../observe/unclaimed.ts';
import type { Decision } from '../ownership/decide.ts';
import type { ReconcileContext } from './context.ts';
import { DONE, failed, type Outcome } from './outcome.ts';

async function explain({ inventory }: ReconcileContext, failure: Failure, { on }: Step): Promise<Outcome> {
  if (failure.code !== 'DependencyViolation') return failed(asBlocked(failure));
  const rules = rulesCiting(on.id ?? '', await inventory.securityGroups());
  const message =
    rules.length > 0
      ? `Waiting to delete ${describeRef(on)}, which is cited by rules that berth did not make: ${listSome(rules)}. Remove them.`
      : `Waiting for AWS to release the network interfaces of ${describeRef(on)}.`;
  return { kind: 'waiting', cause: diagnostic('DeletionPending', message) };
}

/** Carries out a fate, with its evidence on record first. */
export async function deleteResources(
  context: ReconcileContext,
  { action, why, due }: Decision,
  steps: Step[],
): Promise<Outcome> {
  if (steps.length === 0) return DONE;
  const resources = [...new Set(steps.map(({ on }) => on.id))];
  const headline = {
    delete: 'Deleting',
    retain: 'Retaining',
    mark: 'Marking as orphaned',
    wait: 'Waiting',
    keep: 'Keeping',
  }[action];
  context.log.info(`${headline}: ${why}`, {
    evidence: why,
    resources,
    ...(due && { due: new Date(due).toISOString() }),
  });

  // While the NLB stands, all else stays in working order. After it, one stuck resource holds up no other.
  const survives = (_: Step, { on }: Step): boolean => action !== 'retain' && on.kind !== 'load-balancer';
  const applied = await apply(context.inventory.aws, steps, context.log, survives);
  return applied.failure && applied.failed ? explain(context, applied.failure, applied.failed) : DONE;
}
