import { AWS_PREFIX } from '../../../demo/world/fixtures.ts';
import type { Migrant } from './migrants.ts';
import { certificateArn, PORTS, rangesIn, SHAPE, type Shape, shapeOf } from './shape.ts';

const RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';

/** As `kubectl patch` would: applying the old manifest would undo a handover, and the manual says to pause that. */
export function editMigrant({ life, name }: Migrant, change: Shape) {
  life.cluster.edit(name, (service) => {
    const { spec, metadata } = service;
    const annotations: Record<string, string | undefined> = metadata.annotations!;
    annotations[SHAPE] = JSON.stringify({ ...shapeOf(service), ...change });
    if (change.ports) {
      spec.ports = PORTS[change.ports].map(
        (port) => spec.ports.find((each: any) => each.port === port.port) ?? port,
      );
    }
    if (change.policy) spec.externalTrafficPolicy = change.policy;
    if ('ranges' in change && annotations[RANGES]) annotations[RANGES] = change.ranges || undefined;
    else if ('ranges' in change) spec.loadBalancerSourceRanges = rangesIn(change);
    if (change.targets) annotations[`${AWS_PREFIX}nlb-target-type`] = change.targets;
    if (change.certificates) {
      annotations[`${AWS_PREFIX}ssl-cert`] = change.certificates.split(',').map(certificateArn).join();
    }
  });
}
