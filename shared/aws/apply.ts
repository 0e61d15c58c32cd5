import { asFailure, Failure, hasCode } from '../core/failure.ts';
import type { Log } from '../core/log.ts';
import type { LoadBalancer, Target } from '../model/aws.ts';
import { describeStep } from '../model/describe.ts';
import { sameOwner } from '../model/owner-tags.ts';
import { syncsTargets, type Ref, type Step } from '../model/steps.ts';
import { setAttributes } from './attributes.ts';
import type { Aws } from './call.ts';
import { deleteClassic } from './classic.ts';
import { Created, nameTakenFailure } from './created.ts';
import { DENIED } from './errors.ts';
import * as listeners from './listeners.ts';
import * as loadBalancers from './load-balancers.ts';
import * as securityGroups from './security-groups.ts';
import { addTags, isClassic, removeTags } from './tags.ts';
import * as targetGroups from './target-groups.ts';

export interface Applied {
  done: Step[];
  /** The first failure, and the step that met it. */
  failure?: Failure;
  failed?: Step;
  /** The NLB, if this plan created it. */
  loadBalancer?: LoadBalancer;
  /** Targets that AWS would not register. */
  refused: Target[];
}

const DELETE: Record<Ref['kind'], (aws: Aws, id: string) => Promise<void>> = {
  'load-balancer': (aws, id) =>
    (isClassic({ kind: 'load-balancer', id }) ? deleteClassic : loadBalancers.deleteLoadBalancer)(aws, id),
  listener: listeners.deleteListener,
  'target-group': targetGroups.deleteTargetGroup,
  'security-group': securityGroups.deleteSecurityGroup,
};

async function perform(aws: Aws, step: Step, created: Created, applied: Applied): Promise<unknown> {
  const id = (ref = step.on): Promise<string> => created.id(ref);
  const ids = (refs: Ref[]): Promise<string[]> => Promise.all(refs.map((ref) => id(ref)));
  switch (step.kind) {
    case 'create-security-group': {
      const group = await securityGroups.createSecurityGroup(aws, step.on.name, step.description, step.tags);
      if (!sameOwner(group.tags, step.tags)) throw nameTakenFailure(step.on);
      // The plan took the security group to be empty, and would leave its rules as they are.
      if (group.ingress.length > 0) throw new Failure('not-visible', 'it exists, but was not listed');
      return created.add(step.on, group.id);
    }
    case 'grant':
      return securityGroups.grant(aws, await id(), step.rules);
    case 'revoke':
      return securityGroups.revoke(aws, await id(), step.rules);
    case 'grant-egress':
      return securityGroups.grantEgress(aws, await id());
    case 'create-load-balancer':
      applied.loadBalancer = await loadBalancers.createLoadBalancer(
        aws,
        step.spec,
        await ids(step.securityGroups),
      );
      return created.addUnconfirmed(step.on, applied.loadBalancer.arn, step.spec.tags);
    case 'set-security-groups':
      return loadBalancers.setSecurityGroups(aws, await id(), await ids(step.to), step.filtersPrivateLink);
    case 'set-subnets':
      return loadBalancers.setSubnets(aws, await id(), step.to, step.ipv6SourceNat);
    case 'set-ip-address-type':
      return loadBalancers.setIpAddressType(aws, await id(), step.to);
    case 'create-target-group': {
      const { arn } = await targetGroups.createTargetGroup(aws, step.spec);
      return created.addUnconfirmed(step.on, arn, step.spec.tags);
    }
    case 'set-health-check':
      return targetGroups.setHealthCheck(aws, await id(), step.to);
    case 'register':
      return applied.refused.push(...(await targetGroups.register(aws, await id(), step.targets)));
    case 'deregister':
      return targetGroups.deregister(aws, await id(), step.targets);
    case 'create-listener': {
      const [loadBalancer, targetGroup] = [await id(step.loadBalancer), await id(step.targetGroup)];
      const arn = await listeners.createListener(aws, loadBalancer, step.settings, targetGroup, step.tags);
      return created.add(step.on, arn);
    }
    case 'modify-listener':
      return listeners.modifyListener(aws, await id(), step.to, await id(step.targetGroup));
    case 'add-certificates':
      return listeners.addCertificates(aws, await id(), step.certificates);
    case 'remove-certificates':
      return listeners.removeCertificates(aws, await id(), step.certificates);
    case 'set-attributes':
      if (step.on.kind === 'security-group') return undefined;
      return setAttributes(aws, step.on.kind, await id(), step.to);
    case 'tag':
      return addTags(aws, { ...step.on, id: await id() }, step.to);
    case 'untag':
      return removeTags(aws, { ...step.on, id: await id() }, step.keys);
    case 'delete':
      return DELETE[step.on.kind](aws, await id());
  }
}

/** The part of a step that took effect, if any did. */
function accepted(step: Step, refused: Target[]): Step | undefined {
  if (step.kind !== 'register') return step;
  const targets = step.targets.filter((target) => !refused.includes(target));
  return targets.length > 0 ? { ...step, targets } : undefined;
}

/** The code of a denial that may only mean that IAM saw no tags, which berth's rights depend on. */
export const DENIED_UNSEEN = 'DeniedUnseen';

/** IAM may not see the tags of something that was only just made, or is already gone. */
function mayBeUnseen(step: Step): boolean {
  if (step.kind === 'create-listener') return !step.loadBalancer.id;
  return step.kind === 'delete' || (!step.on.id && !step.kind.startsWith('create-'));
}

/**
 * Performs steps in order. After a failure it goes on only with those that `survives` picks. By default
 * that is safety rule 5: a failed grant stops the revoke, and a failed registration stops no deregistration.
 */
export async function apply(
  aws: Aws,
  steps: Step[],
  log: Log,
  survives: (step: Step, failed: Step) => boolean = syncsTargets,
): Promise<Applied> {
  const created = new Created(aws);
  const applied: Applied = { done: [], refused: [] };
  for (const step of steps) {
    if (applied.failed && !survives(step, applied.failed)) continue;
    try {
      await perform(aws, step, created, applied);
      const done = accepted(step, applied.refused);
      if (!done) continue;
      applied.done.push(done);
      log.info(describeStep(done), { action: step.kind, resource: step.on.id ?? step.on.name });
    } catch (error) {
      const { kind, message, code, requestId, cause } = asFailure(error);
      const unseen = hasCode(error, ...DENIED) && mayBeUnseen(step);
      const details = { code: unseen ? DENIED_UNSEEN : code, requestId, cause };
      applied.failure ??= new Failure(kind, `Could not ${describeStep(step)}. ${message}`, details);
      applied.failed ??= step;
    }
  }
  return applied;
}
