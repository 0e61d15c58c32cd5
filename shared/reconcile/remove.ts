import { apply } from '../aws/apply.ts';
import { rulesCiting } from '../inspect/remains.ts';
import { blameless, Failure } from '../model/failure.ts';
import type { Fate } from '../model/retirement.ts';
import { describeRef, some, type Step } from '../model/steps.ts';
import type { Pass } from './pass.ts';

async function explain({ inventory }: Pass, failure: Failure, { on }: Step): Promise<Failure> {
  if (failure.code !== 'DependencyViolation') return blameless(failure);
  const rules = rulesCiting(on.id ?? '', await inventory.securityGroups());
  return new Failure(
    'waiting',
    rules.length > 0
      ? `Waiting to delete ${describeRef(on)}, which is cited by rules that berth did not make: ${some(rules)}. Remove them.`
      : `Waiting for AWS to release the network interfaces of ${describeRef(on)}.`,
  );
}

/** Carries out a fate, with its evidence on record first. */
export async function carryOut(pass: Pass, { action, why, due }: Fate, steps: Step[]): Promise<void> {
  if (steps.length === 0) return;
  const resources = [...new Set(steps.map(({ on }) => on.id))];
  const headline = {
    delete: 'Deleting',
    retain: 'Retaining',
    mark: 'Marking as orphaned',
    wait: 'Waiting',
    keep: 'Keeping',
  }[action];
  pass.log.info(`${headline}: ${why}`, {
    evidence: why,
    resources,
    ...(due && { due: new Date(due).toISOString() }),
  });

  // While the NLB stands, all else stays in working order. After it, one stuck resource holds up no other.
  const survives = (_: Step, failed: Step): boolean =>
    action !== 'retain' && failed.on.kind !== 'load-balancer';
  const { failure, failed } = await apply(pass.inventory.aws, steps, pass.log, survives);
  if (failure && failed) throw await explain(pass, failure, failed);
}
