import { compact } from 'es-toolkit';
import { type Applied, applyWhole } from '../../aws/apply.ts';
import { overlapping } from '../../aws/overlap.ts';
import { listSome } from '../../core/text.ts';
import { setBindingRecord } from '../../kube/writes.ts';
import { type BoundGroup, isSameRecord, recordOf } from '../../model/binding.ts';
import { diagnostic } from '../../model/diagnostic.ts';
import type { BindingRecord, Service, ServiceName } from '../../model/kubernetes.ts';
import { fullName } from '../../model/service.ts';
import type { Step } from '../../model/steps.ts';
import type { Assessment } from '../../engine/assess.ts';
import { assessLeaving, readStranded } from '../../bindings/read.ts';
import { type LiveContext, requestClusterReconcile, requeue } from '../../engine/context.ts';
import { DONE, type Outcome } from '../../engine/outcome.ts';

/** Keeps the Service's record of its bound target groups, and empties those that it gives up. */

/** Comes before any registration, so that whatever berth has filled can be found again after a crash. */
export async function recordBindings(
  context: LiveContext,
  service: Service,
  record: BindingRecord | undefined,
): Promise<void> {
  if (isSameRecord(record, service.bound)) return;
  await setBindingRecord(context.snapshot.cluster.kube, service, record);
  // The node rules follow the record.
  requestClusterReconcile(context);
}

/** The record says what is left to do in a group, so the group is read again until that is nothing. */
export function recheckRecord(
  context: LiveContext,
  { bound }: Assessment,
  { done, refused, failure }: Applied,
): void {
  const isUnfinished = ({ arn, binding }: BoundGroup): boolean =>
    binding.state === 'dropped' ||
    (binding.mixed && done.some(({ kind, on }) => kind === 'deregister' && on.id === arn));
  if (!failure && refused.length === 0 && bound.some(isUnfinished)) requeue(context, 'full');
}

async function deregister({ inventory, log }: LiveContext, steps: Step[]): Promise<void> {
  const failures = await overlapping(inventory.aws, steps, (step) => applyWhole(inventory.aws, step, log), 1);
  const [failure] = compact(failures);
  if (failure) throw failure;
}

/** For a Service that berth is about to release. */
export async function emptyBoundGroups(context: LiveContext, service: Service): Promise<Outcome> {
  const { steps, left } = await assessLeaving(context.snapshot, service);
  await deregister(context, steps);
  if (left.length === 0) return DONE;
  await recordBindings(context, service, recordOf(service, left, true));
  const message = `Waiting for the targets to leave ${listSome(left.map(({ name }) => name))}.`;
  return { kind: 'waiting', cause: diagnostic('DeletionPending', message) };
}

/** For a Service that is gone without its finalizer having run. */
export async function emptyStrandedGroups(
  context: LiveContext,
  name: ServiceName,
  arns: string[],
): Promise<void> {
  const { snapshot, inventory } = context;
  const groups = await inventory.tagged(
    (await inventory.targetGroups()).filter(({ arn }) => arns.includes(arn)),
  );
  const stranded = await readStranded(snapshot, groups, (accepted) => fullName(accepted) === fullName(name));
  await deregister(
    context,
    stranded.map(({ step }) => step),
  );
}
