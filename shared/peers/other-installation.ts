// A cluster can have several installations of berth, each with a class of its own. They write the same finalizer
// and conditions, and share the backend group and the node rules.
import { DEFAULT_CLASS } from '../core/settings.ts';
import { isClaimed, namesTargetGroups, type Service } from '../model/service.ts';
import { AUTO_MODE_CLASS, CONTROLLER_CLASS } from './load-balancer-controller.ts';

/**
 * Whether an installation with another class has claimed the Service. A Service whose class has changed since its
 * claim is not one of these: its first installation has to release it. Any installation finalizes a deleted Service.
 */
export function isOtherInstallations(service: Service, ownClass: string): boolean {
  const { spec, bound, reported, terminating } = service;
  const { loadBalancerClass: named } = spec;
  if (terminating || !named || [ownClass, CONTROLLER_CLASS, AUTO_MODE_CLASS].includes(named)) return false;
  // Every installation has served a bound Service that had no class, and the one that it names now goes on doing so.
  if (bound && !bound.class && namesTargetGroups(service)) return true;
  // The finalizer is written before any condition, and does not say who wrote it.
  const claimant = bound?.class ?? (reported ? (service.servedBy ?? DEFAULT_CLASS) : named);
  return isClaimed(service) && claimant === named;
}
