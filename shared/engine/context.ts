import { Inventory } from '../aws/inventory.ts';
import { ClusterSnapshot, type OwnerInCluster } from '../cluster/snapshot.ts';
import type { Log } from '../core/log.ts';
import type { Settings } from '../core/settings.ts';
import type { Group } from '../model/group.ts';
import type { Intent, OwnerRef } from '../model/intent.ts';
import type { FollowUp, Work } from '../model/work.ts';
import type { Assessment } from './assess.ts';

/** One reconcile of one owner. Nothing in it changes while the reconcile runs. */
export interface ReconcileContext {
  readonly owner: OwnerRef;
  readonly work: Work;
  readonly settings: Settings;
  readonly inventory: Inventory;
  readonly log: Log;
  /** Absent for the cluster, and for an object that is gone. Translated from the object alone, at no call. */
  readonly intent?: Intent;
}

/** A reconcile in the cluster that answers. */
export interface LiveContext extends ReconcileContext {
  readonly snapshot: ClusterSnapshot;
  /** What the owners that use a namespace's pods ask for, freshly read. */
  readonly intentsIn: (namespace: string) => Promise<Intent[]>;
}

export type OwnerContext = LiveContext & OwnerInCluster;

/** Adds what the engine needs of the Kubernetes object behind the intent. */
export interface SourceContext extends LiveContext {
  readonly intent: Intent;
  /** The intent again, after AWS has been asked about anything that the object may have recorded wrongly. */
  confirm(): Promise<Intent>;
  /** Whether the object already records these target groups as they are. */
  hasRecorded(targetGroups: Group[]): boolean;
  /** Records on the object the target groups that berth may not tag, so that berth finds them again after a crash. */
  record(assessment: Assessment): Promise<FollowUp[]>;
  /** Records which of those groups' targets berth has registered. */
  recordTargets(targetGroups: Group[], marks: string, isBoundAlone: boolean): Promise<void>;
  /** Adds berth's finalizer. */
  claim(): Promise<void>;
}

export function now({ inventory }: ReconcileContext): number {
  return inventory.aws.clock.now();
}

/** How many reconciles in a row have asked for this one. */
export function attemptOf({ work }: ReconcileContext): number {
  return work.retry?.attempt ?? 0;
}

/** Three retries take 14 s. By then AWS's listings and IAM show what an earlier reconcile has written. */
export function mayStillLag(context: ReconcileContext): boolean {
  return attemptOf(context) < 3;
}
