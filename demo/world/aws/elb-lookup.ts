import type { Account } from './account.ts';
import { invalid, refuse } from './errors.ts';

// A write acts on the current record (`…Of`); a read may see an older one (`seen…`).

export function missing(kind: 'LoadBalancer' | 'TargetGroup' | 'Listener', id: string | undefined): never {
  if (!id) invalid(`A ${kind} ARN must be specified`);
  refuse(`${kind}NotFoundException`, `${kind} '${id}' not found`);
}

export const loadBalancerOf = (aws: Account, arn?: string) =>
  aws.loadBalancers.usable(arn) ?? missing('LoadBalancer', arn);
export const targetGroupOf = (aws: Account, arn?: string) =>
  aws.targetGroups.usable(arn) ?? missing('TargetGroup', arn);
export const listenerOf = (aws: Account, arn?: string) =>
  aws.listeners.usable(arn) ?? missing('Listener', arn);

export const seenLoadBalancer = (aws: Account, arn?: string) =>
  aws.loadBalancers.seen().get(arn!) ?? missing('LoadBalancer', arn);
export const seenTargetGroup = (aws: Account, arn?: string) =>
  aws.targetGroups.seen().get(arn!) ?? missing('TargetGroup', arn);
export const seenListener = (aws: Account, arn?: string) =>
  aws.listeners.seen().get(arn!) ?? missing('Listener', arn);

/** The load balancer that forwards to a target group. There is at most one. */
export const userOf = (aws: Account, targetGroupArn: string) =>
  aws.loadBalancers.get(
    aws.listeners.find(({ forward }) => forward.some(({ arn }) => arn === targetGroupArn))?.loadBalancerArn,
  );

export function checkName(name = '') {
  if (!/^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$/.test(name)) {
    invalid(`The name '${name}' must be 1 to 32 letters, digits or hyphens, with no hyphen at either end`);
  }
  return name;
}

export function checkBatch(items: unknown[] | undefined, what: string) {
  if (items && items.length > 20) invalid(`You cannot specify more than 20 ${what}`);
}
