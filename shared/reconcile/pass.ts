import type { Inventory } from '../aws/inventory.ts';
import type { View } from '../inspect/view.ts';
import type { Log } from '../log.ts';
import { hintWithin } from '../messages.ts';
import { backoffSeconds, type Hint, type Scope } from '../model/hints.ts';
import type { Settings } from '../model/settings.ts';
import type { Message } from '../runtime.ts';

/** One look at one key. */
export interface Pass {
  hint: Hint;
  settings: Settings;
  inventory: Inventory;
  log: Log;
  /** For the delay queue. They are sent before the hint is acknowledged. */
  followUps: Message[];
}

/** A pass for a key of the cluster that answers. */
export interface LivePass extends Pass {
  view: View;
}

export function now({ inventory }: Pass): number {
  return inventory.aws.clock.now();
}

/** How many passes in a row have asked for this one. */
export function attemptOf({ hint }: Pass): number {
  return hint.retry?.attempt ?? 0;
}

/** Comes back to this key after the backoff. `since` is when the trouble began. */
export function requeue(pass: Pass, scope: Scope, since = pass.hint.retry?.since ?? now(pass)): void {
  const attempt = attemptOf(pass) + 1;
  pass.followUps.push(
    hintWithin({ ...pass.hint, scope, retry: { attempt, since } }, backoffSeconds(attempt), now(pass)),
  );
}

/** Asks for a pass of the cluster key. All who ask within a second get the same one. */
export function hintCluster(pass: Pass): void {
  const { clusterUid, swept, correlationId } = pass.hint;
  const hint: Hint = { v: 1, scope: 'full', correlationId, ...(clusterUid && { clusterUid, swept }) };
  pass.followUps.push(hintWithin(hint, 1, now(pass)));
}
