import { apply, type Applied } from '../aws/apply.ts';
import { groupsLackingRules, readBackends, readNodeNeeds } from '../inspect/backends.ts';
import { withTargets } from '../inspect/observe.ts';
import type { ObservedGroup } from '../model/cloud.ts';
import { keyFor } from '../model/desired.ts';
import { blameless } from '../model/failure.ts';
import { targetGroupName } from '../model/names.ts';
import { reachesOf } from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { isFollowed, planFollowing } from '../model/plan-targets.ts';
import { holdsFinalizer, isReady } from '../model/service.ts';
import { readSpec, type Spec } from '../model/spec.ts';
import { some } from '../model/steps.ts';
import { selectionOf, targetLabel, wantedTargets, type Backends } from '../model/targets.ts';
import { tendGates } from './gates.ts';
import { attemptOf, hintCluster, requeue, type LivePass } from './pass.ts';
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
    const targets = some(refused.map(targetLabel).sort());
    await warn(
      pass,
      service,
      'TargetsRefused',
      `AWS refused the targets ${targets}. The others are registered.`,
    );
  }
  const unsettled = refused.length + undecided.length > 0;
  if (!failure && unsettled && attemptOf(pass) < RECHECKS) requeue(pass, 'targets');
  // At the quota, the targets that have just left make room for those that were turned away.
  const atQuota = failure?.kind === 'blocked' && failed?.kind === 'register';
  if (atQuota && done.some(({ kind }) => kind === 'deregister')) requeue(pass, 'full');
}

/** Whether the groups are those that a ready Service should have. If not, the listing lags or an edit is due. */
function areComplete(groups: ObservedGroup[], spec: Spec, pass: LivePass, service: Service): boolean {
  const key = keyFor(service, pass.view.cluster);
  return spec.listeners.every(({ group }) => groups.some(({ name }) => name === targetGroupName(key, group)));
}

/** Registering is idempotent, so for nodes that joined it is cheaper to register all than to ask first. */
async function targetsToPlanFrom(
  { hint, inventory }: LivePass,
  groups: ObservedGroup[],
): Promise<ObservedGroup[]> {
  if (hint.scope !== 'joined') return withTargets(inventory, groups);
  return groups.map((group) => (group.targetType === 'instance' ? { ...group, targets: [] } : group));
}

/** A new pod may bring a security group of its own. A change of nodes hints the cluster key by itself. */
async function mayLackRules(
  { view }: LivePass,
  service: Service,
  spec: Spec | undefined,
  backends: Backends,
): Promise<boolean> {
  if (!spec || !isReady(service)) return true;
  const needs = await readNodeNeeds(view, service, reachesOf(service, spec), backends);
  return (await groupsLackingRules(view, needs)).length > 0;
}

/** Tends the gates without AWS, unless a pod is ready to be registered. Resolves to whether it did. */
async function pollGates(pass: LivePass, service: Service, spec: Spec | undefined): Promise<boolean> {
  const pods = await pass.view.unreadyPods(await pass.view.slices(service));
  const registrable = pods.some(({ gate, containersReady }) => gate === 'closed' && containersReady);
  if (registrable && holdsFinalizer(service) && spec?.targetType !== 'instance') return false;
  await tendGates(pass, service, pods);
  return true;
}

/**
 * The cheap pass for node and pod changes: it touches only targets. Resolves to false if it finds
 * that the Service needs a full pass instead.
 */
export async function follow(pass: LivePass, service: Service): Promise<boolean> {
  const { view, inventory, hint, log } = pass;
  const { spec } = readSpec(service, pass.settings);
  if (hint.scope === 'gates' && (await pollGates(pass, service, spec))) return true;
  if (!holdsFinalizer(service)) return !spec && !service.hostname;

  const owned = await inventory.ownedTargetGroups(keyFor(service, view.cluster));
  const listed = owned.filter((group) => isFollowed(group, service));
  const built = isReady(service) || service.ready?.reason === 'Provisioning';
  if (spec && built && !areComplete(listed, spec, pass, service)) return false;

  const types = listed.map(({ targetType }) => targetType);
  const [groups, backends] = await Promise.all([
    targetsToPlanFrom(pass, listed),
    readBackends(view, service, { types, pods: hint.scope === 'gates' }),
  ]);
  const steps = planFollowing(groups, service, backends);
  const applied = await apply(inventory.aws, steps, log);

  const newPods = types.includes('ip') && steps.some(({ kind }) => kind === 'register');
  if (newPods && (await mayLackRules(pass, service, spec, backends))) hintCluster(pass);
  const undecided = listed
    .filter(({ targetType }) => targetType === 'instance')
    .flatMap((group) => wantedTargets(selectionOf(group), service, backends).undecided);
  await followUpOnTargets(pass, service, applied, undecided);
  await tendGates(pass, service, backends.pods);
  if (applied.failure) throw blameless(applied.failure);
  return true;
}
