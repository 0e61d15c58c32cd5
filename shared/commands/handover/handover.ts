import type { V1Service } from '@kubernetes/client-node';
import { isEqual, once } from 'es-toolkit';
import { applyWhole } from '../../aws/apply.ts';
import type { Inventory } from '../../aws/inventory.ts';
import { Failure } from '../../core/failure.ts';
import { type Log, withFields } from '../../core/log.ts';
import type { CallContext } from '../../core/retry.ts';
import { type Kind, type Kube, pathOf, SERVICES } from '../../kube/api.ts';
import { decodeService } from '../../kube/decode.ts';
import { setHandover } from '../../kube/writes.ts';
import type { HandoverStage, Service, ServiceName } from '../../model/kubernetes.ts';
import { fullName } from '../../model/service.ts';
import type { Step } from '../../model/steps.ts';
import { type AwsRuntime, type Cluster, openInventory } from '../../cluster/connect.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { type Nlb, readNlb } from './nlb.ts';
import { type HandoverRecord, recordOf } from './record.ts';

export const MERGE_PATCH = 'application/merge-patch+json';

const WHOLE_SERVICES: Kind<V1Service> = { ...SERVICES, decode: (json: V1Service) => json };

/** What a command works with, for all its Services. */
export interface Operator {
  runtime: AwsRuntime;
  ctx: CallContext;
  cluster: Cluster;
}

export function freshSnapshot({ runtime, ctx, cluster }: Operator): ClusterSnapshot {
  return new ClusterSnapshot(runtime.settings, cluster, openInventory(runtime, ctx));
}

/** One reading of a Service that is changing hands, and the ways to change it. Each write updates the reading. */
export class LiveHandover {
  readonly snapshot: ClusterSnapshot;
  readonly inventory: Inventory;
  readonly kube: Kube;
  readonly ctx: CallContext;
  readonly log: Log;
  object: V1Service;
  service: Service;
  record: HandoverRecord;

  private constructor(operator: Operator, object: V1Service, first: HandoverRecord) {
    this.snapshot = freshSnapshot(operator);
    this.inventory = this.snapshot.inventory;
    this.kube = operator.cluster.kube;
    this.ctx = operator.ctx;
    this.object = object;
    this.service = decodeService(object);
    this.log = withFields(operator.runtime.log, { key: fullName(this.service) });
    this.record = this.service.handover ? recordOf(this.service.handover) : first;
  }

  /** `first` is the record to go by until the Service has one. */
  static async read(
    operator: Operator,
    name: ServiceName & { uid: string },
    first: HandoverRecord,
  ): Promise<LiveHandover> {
    const object = await operator.cluster.kube.get(WHOLE_SERVICES, name);
    if (object?.metadata?.uid === name.uid) return new LiveHandover(operator, object, first);
    throw new Failure('blocked', 'The Service has been deleted. "berth sweep" shows what it has left.');
  }

  readonly nlb: () => Promise<Nlb> = once(() =>
    readNlb(this.inventory, this.record.loadBalancerArn, this.service),
  );

  get stage(): HandoverStage | undefined {
    return this.service.handover?.stage;
  }

  get fromProvider(): boolean {
    return this.record.origin.controller === 'cloud-provider';
  }

  annotation(name: string): string | null {
    return this.object.metadata?.annotations?.[name] ?? null;
  }

  #take(object: V1Service): void {
    this.object = object;
    this.service = decodeService(object);
  }

  /** Stores the record. What it says of the Service is true of the version that this leaves in the reading. */
  async save(changes: Partial<HandoverRecord>, stage = this.stage ?? 'Requested'): Promise<void> {
    const record = { ...this.record, ...changes };
    await setHandover(this.kube, this.service, { stage, record: JSON.stringify(record) });
    this.record = record;
    await this.reread();
  }

  /** Takes in changes to the status and the finalizers. Fails if somebody has edited the Service meanwhile. */
  async reread(kube = this.kube): Promise<void> {
    const edited = (each?: V1Service): unknown => [
      each?.metadata?.uid,
      each?.metadata?.annotations,
      each?.spec,
    ];
    const object = await kube.get(WHOLE_SERVICES, this.service);
    if (!object || !isEqual(edited(object), edited(this.object))) {
      throw new Failure('conflict', 'the Service was edited');
    }
    this.#take(object);
  }

  /** Removes the record. */
  end(): Promise<void> {
    return setHandover(this.kube, this.service, undefined);
  }

  /** Fails with 409 if the Service has changed since it was read. */
  async patch({ metadata, spec }: { metadata?: object; spec?: object }, kube = this.kube): Promise<void> {
    const { namespace, name, uid, resourceVersion } = this.service;
    const body = { metadata: { ...metadata, uid, resourceVersion }, spec };
    this.#take(await kube.request('PATCH', pathOf(SERVICES, namespace, name), body, MERGE_PATCH));
  }

  /** Kubernetes empties the address when the type changes, and the cloud provider may do so again. */
  async publish(kube = this.kube): Promise<void> {
    const { namespace, name, uid, hostname } = this.service;
    if (hostname === this.record.hostname) return;
    const status = { loadBalancer: { ingress: [{ hostname: this.record.hostname }] } };
    const path = `${pathOf(SERVICES, namespace, name)}/status`;
    this.#take(await kube.request('PATCH', path, { metadata: { uid }, status }));
    this.log.info(`publish ${this.record.hostname}`);
  }

  /** Stops at the first failure. Resolves to whether there was anything to do. */
  async perform(steps: Step[]): Promise<boolean> {
    for (const step of steps) {
      const failure = await applyWhole(this.inventory.aws, step, this.log);
      if (failure) throw failure;
    }
    return steps.length > 0;
  }
}
