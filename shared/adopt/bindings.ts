import type { V1Lease, V1ObjectMeta } from '@kubernetes/client-node';
import { MINUTE } from '../core/clock.ts';
import { ignoring } from '../core/failure.ts';
import { type Kind, type Kube, pathOf } from '../kube/api.ts';
import type { ServiceName } from '../model/kubernetes.ts';
import { type LiveHandover, MERGE_PATCH } from './handover.ts';

/** AWS Load Balancer Controller's own objects: the TargetGroupBindings that fill its target groups, and its lease. */

export interface Binding extends ServiceName {
  targetGroupArn: string;
  /** The Service that the controller made it for, unless a user made it. */
  stack?: string;
  multiCluster: boolean;
  /** Whether the controller has registered its targets and written its rules. */
  isSynced: boolean;
  deletedAt?: number;
}

interface BindingJson {
  metadata?: V1ObjectMeta;
  spec?: { targetGroupARN?: string; multiClusterTargetGroup?: boolean };
  status?: { observedGeneration?: number };
}

const BINDINGS: Kind<Binding> = {
  api: '/apis/elbv2.k8s.aws/v1beta1',
  plural: 'targetgroupbindings',
  decode: ({ metadata = {}, spec, status }: BindingJson) => ({
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    targetGroupArn: spec?.targetGroupARN ?? '',
    stack: metadata.labels?.['service.k8s.aws/stack-name'],
    multiCluster: spec?.multiClusterTargetGroup ?? false,
    isSynced: status?.observedGeneration !== undefined && status.observedGeneration === metadata.generation,
    deletedAt: metadata.deletionTimestamp && new Date(metadata.deletionTimestamp).getTime(),
  }),
};

/** Of a namespace. There are none where the controller's definitions are not installed. */
export async function listBindings(kube: Kube, namespace: string): Promise<Binding[]> {
  return (await ignoring(['404'], kube.list(BINDINGS, { namespace }))) ?? [];
}

export async function bindingsOf({ kube, service }: LiveHandover): Promise<Binding[]> {
  return (await listBindings(kube, service.namespace)).filter(({ stack }) => stack === service.name);
}

/** The controller then empties the target group and takes back its rules. If it has not after `patienceMs`, it is not running. */
export async function deleteBindings(
  { kube, ctx, log }: LiveHandover,
  bindings: Binding[],
  patienceMs = MINUTE,
): Promise<void> {
  for (const { namespace, name, deletedAt } of bindings) {
    const path = pathOf(BINDINGS, namespace, name);
    if (deletedAt === undefined) {
      await ignoring(['404'], kube.request('DELETE', path));
      log.info(`delete TargetGroupBinding ${name}`);
    } else if (ctx.clock.now() - deletedAt >= patienceMs) {
      await ignoring(['404'], kube.request('PATCH', path, { metadata: { finalizers: null } }, MERGE_PATCH));
      log.warn(`Removed the finalizer of TargetGroupBinding ${name}, because its controller has not`);
    }
  }
}

const LEASES: Kind<V1Lease> = {
  api: '/apis/coordination.k8s.io/v1',
  plural: 'leases',
  decode: (json: V1Lease) => json,
};

/** When the running controller became the leader, or `stopped`. Undefined if it has no lease that can be read. */
export async function controllerRunsSince(kube: Kube): Promise<number | 'stopped' | undefined> {
  const fieldSelector = 'metadata.name=aws-load-balancer-controller-leader';
  const [lease] = (await ignoring(['403', '404'], kube.list(LEASES, { fieldSelector }))) ?? [];
  if (!lease?.spec) return undefined;
  const { holderIdentity, acquireTime, renewTime } = lease.spec;
  const time = (value: Date | undefined): number => new Date(value ?? 0).getTime();
  return holderIdentity && kube.ctx.clock.now() - time(renewTime) < MINUTE ? time(acquireTime) : 'stopped';
}
