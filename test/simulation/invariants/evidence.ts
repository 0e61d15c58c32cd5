// The stack gives an NLB up only on evidence, and nobody ends a protection or a retention that a user asked for.
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { MINUTE } from '../../../shared/core/clock.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { SIBLING_CLASS } from '../stage/installation.ts';
import { migrantsOf } from '../stage/migrants.ts';
import { ownerNameOf, ownerUidOf, resourcesOf } from '../stage/resources.ts';
import { classOf, holdsFinalizer, isGateway, isWanted, shapeOf, wantsNlb } from '../stage/shape.ts';
import { type Change, clusterOf, judgesOfChanges } from './changes.ts';
import type { Invariant } from './invariant.ts';
import { lagsBehindMove } from './moves.ts';
import { reclassedAt } from './paths.ts';
import { isReplaced } from '../stage/moves.ts';

const GRACE_MS = 10 * MINUTE;
const PROTECTION = 'deletion_protection.enabled';
const EVIDENCE = 'nothing is deleted without evidence';

/** `lookedAt` is when the invocation read this NLB's attributes, or else when it began. It must ask the cluster after that. */
function judgeRemoval(change: Change, owner: ClusterLife, name: string, lookedAt: number) {
  const { stage, by, before, after, fail } = change;
  const now = stage.clock.now();
  const gains = (tag: string) => after && tag in after.tags && !(tag in before!.tags);
  const deletesBalancer = !after && before!.hostname !== undefined;
  if (!deletesBalancer && !gains('berth/orphaned-at') && !gains('berth/retained')) return;
  // The new owner's next reconcile removes such a mark.
  if (!gains('berth/retained') && lagsBehindMove(change)) return;

  const nlb = deletesBalancer ? before : resourcesOf(owner, name).balancers[0];
  // The same holds if the NLB has passed to another installation while the first was marking its resources.
  if (gains('berth/orphaned-at') && nlb && reclassedAt(stage).get(nlb.id)! >= by.began) return;
  // Without an NLB, nothing tells that a class is a second installation's until that one has claimed the Service.
  const isKnown = (service: KubeObject) =>
    holdsFinalizer(service) || by.caller.startsWith('sibling') === (classOf(service) === SIBLING_CLASS);
  const wants = (service?: KubeObject) =>
    nlb ? wantsNlb(service, nlb) : isWanted(service) && isKnown(service!);
  const versions = owner.versionsSince(name, by.began);
  const sinceLastLook = deletesBalancer ? owner.versionsSince(name, lookedAt) : versions;
  if (!owner.deletedAt && sinceLastLook.every(wants)) {
    return fail(
      deletesBalancer ? "a wanted Service's NLB is never deleted" : EVIDENCE,
      `is given up while ${name} is wanted`,
    );
  }
  if (!deletesBalancer) return;
  // A Gateway has no finalizer, so its NLB gets the grace period however the Gateway leaves.
  const { last, goneAt } = owner.endOf(name, ownerUidOf(before!), isGateway(name) ? wants : undefined);
  const { targetGroups, securityGroups } = resourcesOf(owner, name);
  const madeFor: unknown[] = [before!, ...targetGroups, ...securityGroups].map(ownerUidOf);
  const seenLeaving =
    !isGateway(name) &&
    versions.some((service) => service && !wants(service) && madeFor.includes(service.metadata.uid)) &&
    (owner.deletedAt ?? Infinity) >= by.began;
  if (!seenLeaving && now - Math.min(goneAt ?? Infinity, owner.deletedAt ?? Infinity) < GRACE_MS) {
    fail(EVIDENCE, 'is deleted before the grace period is over');
  }
  const asksToRetain = seenLeaving
    ? versions.every(
        (service) =>
          service &&
          service.metadata.uid === last?.metadata.uid &&
          shapeOf(service).deletionPolicy === 'retain',
      )
    : before!.tags['berth/deletion-policy'] === 'retain';
  if (asksToRetain) fail('what is to be retained stays', 'is deleted despite its deletion policy');
}

function judgeProtection({ stage, before, after, fail }: Change) {
  if (before?.attributes?.[PROTECTION] !== 'true' || after?.attributes?.[PROTECTION] === 'true') return;
  const isHandovers = migrantsOf(stage).some(({ arn, isProtected }) => arn === before.id && !isProtected);
  if (!isHandovers) fail('what is to be retained stays', 'lost its deletion protection');
}

export const evidence: Invariant = {
  watch(stage) {
    const looks = new Map<string, number>();
    stage.cloud.intercept((call, proceed) => {
      if (call.action === 'DescribeLoadBalancerAttributes') {
        looks.set(`${call.caller} ${call.input.LoadBalancerArn}`, call.time);
      }
      return proceed();
    });
    judgesOfChanges(stage).push(judgeProtection, (change) => {
      const { by, before } = change;
      const [owner, name] = [clusterOf(stage, before), before && ownerNameOf(before)];
      // An operator's word is evidence too. What a command may delete is judged in deletions.ts.
      if (!before || !owner || !name || by.role !== 'stack' || isReplaced(stage, before.id)) return;
      judgeRemoval(change, owner, name, Math.max(by.began, looks.get(`${by.caller} ${before.id}`) ?? 0));
    });
  },
};
