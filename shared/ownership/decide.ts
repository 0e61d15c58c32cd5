import {
  DELETION_PROTECTION,
  type ObservedLoadBalancer,
  type ObservedTargetGroup,
  type SecurityGroup,
} from '../model/aws.ts';
import type { Service } from '../model/kubernetes.ts';
import { tagsOf } from '../model/owner-tags.ts';
import { fullName } from '../model/service.ts';
import { TAG, type Tags } from '../model/tags.ts';

/** Safety rules 2 and 4: what becomes of resources that no wanted Service claims. */

export interface ObservedResources {
  loadBalancers: ObservedLoadBalancer[];
  targetGroups: ObservedTargetGroup[];
  securityGroups: SecurityGroup[];
}

export interface Evidence {
  /** `certain` is acted on at once; `sighting` must be seen twice, a grace period apart; `none` never. */
  weight: 'certain' | 'sighting' | 'none';
  text: string;
}

export interface Decision {
  /** `mark` is a first sighting, and `wait` one that is not yet old enough. */
  action: 'delete' | 'retain' | 'mark' | 'wait' | 'keep';
  why: string;
  /** When the grace period ends. */
  due?: number;
}

/** What the cluster's answer says of resources whose Service is absent or not wanted. */
export function evidenceFrom(
  observed: ObservedResources,
  name: string,
  service: Service | undefined,
): Evidence {
  if (!service) {
    return { weight: 'sighting', text: `the cluster answers that Service ${name} does not exist` };
  }
  const { type, loadBalancerClass } = service.spec;
  const all = tagsOf(observed);
  const subject = `Service ${fullName(service)}`;
  if (
    !service.terminating &&
    type === 'LoadBalancer' &&
    all.some((tags) => tags[TAG.class] === loadBalancerClass)
  ) {
    return {
      weight: 'none',
      text: `${subject} still has the class ${loadBalancerClass}; it is berth's class setting that differs`,
    };
  }
  const state = service.terminating
    ? 'is being deleted'
    : type === 'LoadBalancer'
      ? `has ${loadBalancerClass ? `the class ${loadBalancerClass}` : 'no class'}`
      : `is of type ${type}`;
  return all.some((tags) => tags[TAG.serviceUid] === service.uid)
    ? { weight: 'certain', text: `${subject} (uid ${service.uid}) ${state}` }
    : {
        weight: 'sighting',
        text: `the Service that they were made for is gone, and the present ${subject} ${state}`,
      };
}

/** NaN for anything but an ISO time. `Date.parse` alone would find a date in almost any text. */
function timeIn(text = ''): number {
  return /^\d{4}-\d\d-\d\dT/.test(text) ? Date.parse(text) : NaN;
}

/** The end of the grace period, if every one of the resources carries a believable first sighting. */
export function graceEnd(all: Tags[], now: number, graceSeconds: number): number | undefined {
  if (graceSeconds === 0) return now;
  const marks = all.map((tags) => markedAt(tags, now));
  return marks.every((mark) => mark !== undefined) ? Math.max(...marks) + graceSeconds * 1000 : undefined;
}

export function markedAt(tags: Tags, now: number): number | undefined {
  const at = timeIn(tags[TAG.orphanedAt]);
  // A minute allows for two machines' clocks.
  return at <= now + 60_000 ? at : undefined;
}

/** The Service's own word is newer than the tag. A policy that cannot be read is doubt, and so retains. */
function reasonToRetain(
  { loadBalancers }: ObservedResources,
  service: Service | undefined,
): string | undefined {
  if (loadBalancers.length === 0) return undefined;
  if (loadBalancers.some(({ attributes }) => attributes?.[DELETION_PROTECTION] === 'true')) {
    return 'deletion protection is on';
  }
  // The annotation has the same name as the tag.
  const name = TAG.deletionPolicy;
  const said = service?.annotations[name]?.trim();
  const retains = said
    ? said.toLowerCase() !== 'delete'
    : loadBalancers.some(({ tags }) => tags[TAG.deletionPolicy] !== 'delete');
  return retains ? `its ${name} is not delete` : undefined;
}

export function isRetained({ loadBalancers }: ObservedResources): boolean {
  return loadBalancers.some(({ tags }) => TAG.retained in tags);
}

/**
 * A stale read can hide targets from the pass that retains an NLB, so the sweeps of the next hour look again.
 * An NLB whose tag is not a bare time was released or tagged by hand, and keeps its targets.
 */
export function isNewlyRetained({ loadBalancers }: ObservedResources, now: number): boolean {
  return loadBalancers.some(({ tags }) => now - timeIn(tags[TAG.retained]) < 3_600_000);
}

export function decide(
  observed: ObservedResources,
  evidence: Evidence,
  { service, now, graceSeconds }: { service?: Service; now: number; graceSeconds: number },
): Decision {
  if (evidence.weight === 'none') return { action: 'keep', why: evidence.text };
  if (isRetained(observed)) {
    return { action: 'keep', why: `${evidence.text}, but it is tagged ${TAG.retained}` };
  }
  if (evidence.weight === 'sighting') {
    const due = graceEnd(tagsOf(observed), now, graceSeconds);
    if (due === undefined) return { action: 'mark', why: evidence.text, due: now + graceSeconds * 1000 };
    if (due > now) return { action: 'wait', why: evidence.text, due };
  }
  const reason = reasonToRetain(observed, evidence.weight === 'certain' ? service : undefined);
  return reason
    ? { action: 'retain', why: `${evidence.text}, but ${reason}` }
    : { action: 'delete', why: evidence.text };
}
