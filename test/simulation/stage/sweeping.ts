import type { ClusterLife } from './cluster-life.ts';
import { perStage } from './stage.ts';

/** What matters about load balancers that a sweep may come to judge. Each is keyed by its ARN, or its Classic name. */
export const sweepingOf = perStage(() => ({
  /** The cluster and the object that each was made for, by a controller that no longer runs. */
  others: new Map<string, { life: ClusterLife; name: string; uid: string }>(),
  /** Those whose Services are being restored, which the deployed stack must leave. */
  awaitingRestore: new Set<string>(),
  /** When each retained NLB was given to another controller. */
  handedOver: new Map<string, number>(),
}));
