import { covers, type Tagged, type TargetGroup, transportsOf } from '../../model/aws.ts';
import type { Service } from '../../model/kubernetes.ts';
import { originTag } from '../../model/origin.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { CONTROLLER_GATE, hasGate } from './gates.ts';
import type { LiveHandover } from './handover.ts';
import { type Nlb, refToListener } from './nlb.ts';

/** Below the ports that berth's own temporary listeners take. */
const HIGHEST_PORT = 65_000;

/**
 * AWS calls a target unused once no listener names its group, and AWS Load Balancer Controller then closes the
 * readiness gate of every pod. So until its binding is gone, a temporary listener keeps naming each such group.
 */
export async function planKeepAlive(handover: LiveHandover): Promise<Step[]> {
  const { kube, service, record, fromProvider } = handover;
  const { loadBalancer, listeners, paths, securityGroups } = await handover.nlb();
  const alone = paths.filter(
    ({ targetGroup: { arn, targetType } }) =>
      targetType === 'ip' && listeners.filter(({ targetGroupArn }) => targetGroupArn === arn).length === 1,
  );
  if (fromProvider || alone.length === 0 || !(await hasGate(kube, service, CONTROLLER_GATE))) return [];

  const rules = securityGroups.flatMap(({ ingress }) => ingress);
  const isAdmitted = (port: number): boolean =>
    transportsOf('TCP_UDP').some((protocol) =>
      rules.some((rule) => covers(rule, { protocol, from: port, to: port })),
    );
  const free = Array.from({ length: 1000 }, (_, index) => HIGHEST_PORT - index)
    .filter((port) => !listeners.some((each) => each.port === port))
    .toSorted((a, b) => Number(isAdmitted(a)) - Number(isAdmitted(b)));
  return alone.map(({ listener, targetGroup }, index): Step => {
    const settings = { ...listener, port: free[index] ?? HIGHEST_PORT };
    return {
      kind: 'create-listener',
      on: refTo('listener', { name: `${settings.protocol}:${settings.port}` }),
      loadBalancer: refTo('load-balancer', loadBalancer),
      targetGroup: refTo('target-group', targetGroup),
      settings,
      tags: originTag({ controller: record.origin.controller }),
    };
  });
}

/** The temporary listeners: those on a port that the Service lacks, to a target group that is `chosen`. */
export function planRemovalOfExtraListeners(
  { listeners, targetGroups }: Nlb,
  { spec }: Service,
  chosen: (targetGroup: Tagged<TargetGroup>) => boolean,
): Step[] {
  const arns = targetGroups.filter(chosen).map(({ arn }) => arn);
  return listeners
    .filter(
      ({ port, targetGroupArn = '' }) =>
        arns.includes(targetGroupArn) && !spec.ports.some((each) => each.port === port),
    )
    .map((listener) => ({ kind: 'delete', on: refToListener(listener) }));
}
