import type { V1Service } from '@kubernetes/client-node';
import { difference, isEqual, once, without } from 'es-toolkit';
import { applyWhole } from '../../aws/apply.ts';
import type { Inventory } from '../../aws/inventory.ts';
import { type AwsRuntime, type Cluster, openInventory } from '../../cluster/connect.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { type Log, withFields } from '../../core/log.ts';
import type { CallContext } from '../../core/retry.ts';
import type { Settings } from '../../core/settings.ts';
import { type Kube, MERGE_PATCH, pathOf, SERVICES, WHOLE_SERVICES } from '../../kube/api.ts';
import { decodeService } from '../../kube/decode.ts';
import { setHandover, setHostname } from '../../kube/writes.ts';
import type { HandoverStage } from '../../model/handover.ts';
import { fullName } from '../../model/kubernetes.ts';
import type { Service } from '../../model/service.ts';
import type { Step } from '../../model/steps.ts';
import { hasPort, type Nlb, readNlb, readServingPorts, type Subject } from './nlb.ts';
import { type HandoverRecord, recordOf } from './record.ts';

/** The operator's connections, which all of a command's Services share. */
export interface Operator {
  runtime: AwsRuntime;
  ctx: CallContext;
  cluster: Cluster;
  /** Runs `work`, and holds back any signal that would end the process meanwhile. */
  shield: (work: () => Promise<void>) => Promise<void>;
}

/** One run of a command on one Service. A later run needs none of the optional fields. */
export interface Run {
  id: string;
  operator: Operator;
  service: Service;
  /** The record to use until the Service has one. */
  record: HandoverRecord;
  timeoutMs: number;
  hasKubernetesRights?: boolean;
  passedChecks?: boolean;
  hasClaimed?: boolean;
  /** Whether the run has turned back, because the new class was refused. */
  isUndoing?: boolean;
  lastRead?: V1Service;
  /** Whether this run, or its preview, has seen a record on the Service. */
  hasSeenRecord?: boolean;
  waiting?: { at: HandoverStage | undefined; since: number };
}

/** Annotations to set. `null` removes one. */
export type Overrides = Record<string, string | null>;

export type Patch = { metadata?: object; spec?: object };

/** How a round ends: read everything again, wait, or finish with this message. */
export type Turn = 'again' | { waitFor: string; seconds?: number } | { done: string };

/** An overtaken run may have a write in flight. The later run waits this long for that write. */
const LAST_WRITE_MS = 5 * SECOND;

export const BERTHS_ANSWER: Turn = { waitFor: 'berth to answer', seconds: 1 };

/** How long berth gets to answer. It ends before the timeout does, so that the failure names the cause. */
export function secondsToAnswer(timeoutMs: number): number {
  return Math.min(45, timeoutMs / SECOND / 2);
}

export function noAnswerFrom({ clusterName, vpcId, loadBalancerClass }: Settings): string {
  const whose = `the cluster ${clusterName}, ${vpcId} and the class ${loadBalancerClass}`;
  return `No berth has answered for ${whose}. Deploy or upgrade it, or see "berth doctor".`;
}

export function freshSnapshot({ runtime, ctx, cluster }: Operator): ClusterSnapshot {
  return new ClusterSnapshot(runtime.settings, cluster, openInventory(runtime, ctx));
}

/** The code of a failure that leaves nothing for the same command to finish. */
export const ENDED = 'Ended';

export function overtaken(what: string): Failure {
  return new Failure('blocked', `This command has stopped, because ${what}. See "berth status".`, {
    code: ENDED,
  });
}

/** One reading of a Service that is changing hands, and the ways to change it. Each write updates the reading. */
export class LiveHandover {
  readonly run: Run;
  readonly snapshot: ClusterSnapshot;
  readonly inventory: Inventory;
  readonly kube: Kube;
  readonly ctx: CallContext;
  readonly log: Log;
  /** Whether the Service no longer exists. It then appears as it was last read, and terminating. */
  readonly isGone: boolean;
  object: V1Service;
  service: Service;
  record: HandoverRecord;

  private constructor(run: Run, object: V1Service, isGone = false) {
    const { operator } = run;
    this.run = run;
    this.snapshot = freshSnapshot(operator);
    this.inventory = this.snapshot.inventory;
    this.kube = operator.cluster.kube;
    this.ctx = operator.ctx;
    this.isGone = isGone;
    this.object = run.lastRead = object;
    this.service = { ...decodeService(object), ...(isGone && { terminating: true }) };
    this.log = withFields(operator.runtime.log, { key: fullName(this.service) });
    this.record = this.service.handover ? recordOf(this.service.handover) : run.record;
    run.hasSeenRecord ||= !!(run.service.handover ?? this.stage);
    this.#checkTurn();
  }

  static async read(run: Run): Promise<LiveHandover> {
    const object = await run.operator.cluster.kube.get(WHOLE_SERVICES, run.service);
    if (object?.metadata?.uid === run.service.uid) return new LiveHandover(run, object);
    // If a new Service has the name, stop at once: that Service may have been given the NLB.
    if (!object && run.lastRead) return new LiveHandover(run, run.lastRead, true);
    throw new Failure('blocked', 'The Service has been deleted. "berth sweep" shows what it has left.');
  }

  readonly nlb: () => Promise<Nlb> = once(() =>
    readNlb(this.inventory, this.record.loadBalancerArn, this.service),
  );

  async subject(): Promise<Subject> {
    return { snapshot: this.snapshot, service: this.service, nlb: await this.nlb() };
  }

  get stage(): HandoverStage | undefined {
    return this.service.handover?.stage;
  }

  /** Whether this run has waited so long at the present stage. */
  hasWaited(seconds: number): boolean {
    const { run, stage, ctx } = this;
    if (!run.waiting || run.waiting.at !== stage) run.waiting = { at: stage, since: ctx.clock.now() };
    return ctx.clock.now() - run.waiting.since >= seconds * SECOND;
  }

  annotation(name: string): string | null {
    return this.object.metadata?.annotations?.[name] ?? null;
  }

  #take(object: V1Service): void {
    this.object = this.run.lastRead = object;
    this.service = decodeService(object);
    this.#checkTurn();
  }

  #checkTurn(): void {
    const { run, service } = this;
    if (!service.handover) return;
    const { verb, runner } = recordOf(service.handover);
    if (run.hasClaimed && runner !== run.id) throw overtaken(`a later "berth ${verb}" has taken over`);
  }

  /**
   * Makes this run the only one that writes. The later run wins, because no run can tell whether an earlier one has died.
   * Resolves to whether the Service must be read again.
   */
  async claim(): Promise<boolean> {
    const { run, record, ctx } = this;
    run.hasClaimed = record.runner === run.id;
    if (run.hasClaimed) return false;
    await this.advance(this.stage, { runner: run.id });
    if (record.runner) await ctx.clock.sleep(LAST_WRITE_MS, ctx.signal);
    return true;
  }

  /** Fails if the record has gone, so that this run does not redo what another run has just undone. */
  checkNotEnded(): void {
    if (!this.stage && this.run.hasSeenRecord) throw overtaken('another command has ended the handover');
  }

  /** Stores the record, and ends the round. */
  async advance(stage = this.stage ?? 'Requested', changes: Partial<HandoverRecord> = {}): Promise<Turn> {
    const record = { ...this.record, ...changes };
    await setHandover(this.kube, this.service, { stage, record: JSON.stringify(record) });
    this.record = record;
    this.run.hasSeenRecord = true;
    this.run.hasClaimed = record.runner === this.run.id;
    return 'again';
  }

  /** Stores the record within a round. Fails if somebody has edited the Service since it was read. */
  async save(changes: Partial<HandoverRecord>): Promise<void> {
    await this.advance(this.stage, changes);

    await this.reread();
  }

  /** Takes in changes to the status and the finalizers. Fails if somebody has edited the Service, or another run has taken over. */
  async reread(kube = this.kube): Promise<void> {
    if (this.isGone) return;
    const editable = ({ metadata, spec }: V1Service): unknown => [
      metadata?.uid,
      metadata?.deletionTimestamp,
      metadata?.annotations,
      spec,
    ];
    const object = await kube.get(WHOLE_SERVICES, this.service);
    if (!object || !isEqual(editable(object), editable(this.object)) || !decodeService(object).handover) {
      throw new Failure('conflict', 'the Service was edited');
    }
    this.#take(object);
  }

  /** Waits for the ports that served at the start, that the Service still has, and that do not serve now. */
  async awaitTraffic(): Promise<Turn | undefined> {
    const wanted = this.record.serving?.filter((port) => hasPort(this.service, port)) ?? [];
    const dead = difference(wanted, await readServingPorts(this.inventory, await this.nlb()));
    return dead.length > 0
      ? { waitFor: `port ${dead.join(' and ')} to have a healthy target again, as at the start` }
      : undefined;
  }

  /** Removes the record. */
  end(): Promise<void> {
    return setHandover(this.kube, this.service, undefined);
  }

  /** Fails with 409 if the Service has changed since it was read. */
  async patch({ metadata, spec }: Patch, kube = this.kube): Promise<void> {
    const { namespace, name, uid, resourceVersion } = this.service;
    const body = { metadata: { ...metadata, uid, resourceVersion }, spec };
    this.#take(await kube.request('PATCH', pathOf(SERVICES, namespace, name), body, MERGE_PATCH));
  }

  async dropFinalizer(name: string): Promise<void> {
    if (!this.service.finalizers.includes(name)) return;
    await this.patch({ metadata: { finalizers: without(this.service.finalizers, name) } });
    this.log.info(`remove the finalizer ${name}`);
  }

  /** Kubernetes clears the hostname when the type changes, and the cloud provider may clear it again. */
  async publish(kube = this.kube): Promise<void> {
    if (this.service.hostname === this.record.hostname) return;
    this.#take((await setHostname(kube, this.service, this.record.hostname)) as V1Service);
    this.log.info(`publish ${this.record.hostname}`);
  }

  /** Stops at the first failure. Resolves to whether there was anything to do. */
  async perform(steps: Step[]): Promise<boolean> {
    for (const step of steps) {
      await this.reread();
      const failure = await applyWhole(this.inventory.aws, step, this.log);
      if (failure) throw failure;
    }
    return steps.length > 0;
  }
}
