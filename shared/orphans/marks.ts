// The tag `berth/orphaned-at` holds when an orphan was first seen. A sweep whose brake is on adds a word to it.
import { uniq } from 'es-toolkit';
import { MINUTE, SECOND } from '../core/clock.ts';
import type { Resource, ResourceSet, RuleResource } from '../model/resources.ts';
import { FOREIGN_TAG, TAG, timeIn } from '../model/tags.ts';
import type { Policy } from './evidence.ts';

const BRAKED = ' braked';

/** An old mark lapses, because the Service may have come and gone while no sweep was running. */
const MARK_LASTS_MS = 24 * 60 * MINUTE;

/** Rules take no mark. A set of rules alone needs no grace period, since its load balancer is already gone. */
export function markable({ resources }: ResourceSet): Exclude<Resource, RuleResource>[] {
  return resources.filter((each) => each.kind !== 'rule');
}

export function isBraked({ tags }: Resource): boolean {
  return tags[TAG.orphanedAt]?.endsWith(BRAKED) ?? false;
}

/** When the resource was marked, if its mark counts. A braked mark stops counting once the brake is off. */
export function markedAt(resource: Resource, { now, graceSeconds, brake }: Policy): number | undefined {
  const at = timeIn(resource.tags[TAG.orphanedAt]?.replace(BRAKED, ''));
  // The clocks of two machines may differ by a minute.
  const believable = at <= now + MINUTE && now - at <= graceSeconds * SECOND + MARK_LASTS_MS;
  return believable && !(brake === 'off' && isBraked(resource)) ? at : undefined;
}

/** The mark that an orphan's resource should have. */
export function markFor(resource: Resource, policy: Policy): string {
  const time = new Date(markedAt(resource, policy) ?? policy.now).toISOString();
  return policy.brake === 'on' || (policy.brake !== 'off' && isBraked(resource)) ? time + BRAKED : time;
}

/** The ARN that an earlier sweep recorded on the whole set while EKS was deleting that cluster. */
export function recordedArn(set: ResourceSet): string | undefined {
  const [arn, ...others] = uniq(markable(set).map(({ tags }) => tags[FOREIGN_TAG.deletedCluster]));
  return others.length === 0 ? arn : undefined;
}
