import { apply, type Applied } from '../aws/apply.ts';
import { groupsLackingRules, readBackends, readNodeNeeds } from '../inspect/backends.ts';
import { withTargets } from '../inspect/observe.ts';
import type { ObservedGroup } from '../model/cloud.ts';
import { keyFor } from '../model/desired.ts';
import { Failure } from '../model/failure.ts';
import { targetGroupName } from '../model/names.ts';
import { reachesOf } from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { isFollowed, planFollowing } from '../model/plan-targets.ts';
import { holdsFinalizer, isReady } from '../model/service.ts';
import { readSpec, type Spec } from '../model/spec.ts';
import { some } from '../model/steps.ts';
import { selectionOf, targetLabel, wantedTargets } from '../model/targets.ts';
import { tendGates } from './gates.ts';
import { hintCluster, requeue, type LivePass } from './pass.ts';
import { warn } from './report.ts';

/** Looks again for an instance that is not running yet for about two minutes. After that, sweeps do. */
const RECHECKS = 7;

export async function followUpOnTargets(
  pass: LivePass,
  service: Service,
  applied: Applied,
  undecided: string[],
): Promise<void> {
  const { refused, failure, failed, done } = applied;
  if (refused.length > 0) {
    await warn(
      pass,
      service,
      'TargetsRefused',
      `AWS refused the targets ${some(refused.map(targetLabel).sort())}. The others are registered.`,
    );
  }
  if (!failure && refused.length + undecided.length > 0 && (pass.hint.retry?.attempt ?? 0) < RECHECKS)
    requeue(pass, 'targets');
  // At the quota, the targets that have just left make room for those that were turned away.
  if (
    failure?.kind === 'blocked' &&
    failed?.kind === 'register' &&
    done.some(({ kind }) => kind === 'deregister')
  )
    requeue(pass, 'full');
}

/** Whether the groups are those that a ready Service should have. If not, the listing lags or an edit is due. */
function areComplete(groups: ObservedGroup[], spec: Spec, pass: LivePass, service: Service): boolean {
  const key = keyFor(service, pass.view.cluster);
  return spec.listeners.every(({ group }) => groups.some(({ name }) => name === targetGroupName(key, group)));
}

/**
 * The cheap pass for node and pod changes: it touches only targets. Resolves to false if it finds
 * that the Service needs a full pass instead.
 */
export async function follow(pass: LivePass, service: Service): Promise<boolean> {
  const { view, inventory, hint, log } = pass;
  const { spec } = readSpec(service, pass.settings);
  if (!holdsFinalizer(service)) return !spec && !service.hostname;

  if (hint.scope === 'gates') {
    const pods = await view.unreadyPods(await view.slices(service));
    const registrable = pods.some(({ gate, containersReady }) => gate === 'closed' && containersReady);
    if (!registrable || spec?.targetType === 'instance') {
      await tendGates(pass, service, pods);
      return true;
    }
  }

  const listed = (await inventory.ownedTargetGroups(keyFor(service, view.cluster))).filter((group) =>
    isFollowed(group, service),
  );
  const underWay = isReady(service) || service.ready?.reason === 'Provisioning';
  if (spec && underWay && !areComplete(listed, spec, pass, service)) return false;

  // Registering is idempotent, so for nodes that joined it is cheaper to register all than to ask first.
  const [groups, backends] = await Promise.all([
    hint.scope === 'joined'
      ? listed.map((group) => ({ ...group, targets: group.targetType === 'instance' ? [] : undefined }))
      : withTargets(inventory, listed),
    readBackends(view, service, {
      types: listed.map(({ targetType }) => targetType),
      pods: hint.scope === 'gates',
    }),
  ]);
  const steps = planFollowing(groups, service, backends);
  const applied = await apply(inventory.aws, steps, log);

  // A change of nodes hints the cluster key by itself. A new pod may bring a security group of its own.
  if (listed.some(({ targetType }) => targetType === 'ip') && steps.some(({ kind }) => kind === 'register')) {
    if (!spec || !isReady(service)) hintCluster(pass);
    else if (
      (
        await groupsLackingRules(
          view,
          await readNodeNeeds(view, service, reachesOf(service, spec, undefined, undefined), backends),
        )
      ).length > 0
    )
      hintCluster(pass);
  }
  const undecided = listed
    .filter(({ targetType }) => targetType === 'instance')
    .flatMap((group) => wantedTargets(selectionOf(group), service, backends).undecided);
  await followUpOnTargets(pass, service, applied, undecided);
  await tendGates(pass, service, backends.pods);
  // The Service did not ask for these targets, so it is not invalid for AWS's disliking them.
  if (applied.failure)
    throw applied.failure.kind === 'invalid'
      ? new Failure('blocked', applied.failure.message)
      : applied.failure;
  return true;
}
