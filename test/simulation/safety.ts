// What must hold after every single write. It is judged from the cloud's state and the users' actions alone.
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';

import { contains } from '../../demo/world/aws/addresses.ts';
import type { LoadBalancer, Rule, SecurityGroup, Tagged } from '../../demo/world/aws/records.ts';
import type { Call, FakeCloud } from '../../demo/world/cloud.ts';
import type { Change } from '../../demo/world/kube/store.ts';
import type { ClusterLife } from './cluster-life.ts';
import { BY_HAND, FOREIGN_TAG, resourcesOf } from './neighbours.ts';
import { damageTo, workingPaths } from './paths.ts';
import { holdsFinalizer, isWanted, rangesOf, shapeOf } from './shape.ts';
import type { Instance, Stage } from './stage.ts';

const GRACE_MS = 10 * MINUTE;
const PROTECTION = 'deletion_protection.enabled';

const FOREIGN = 'nothing foreign is changed';
const EVIDENCE = 'nothing is deleted without evidence';

type Resource = Tagged & Partial<LoadBalancer & SecurityGroup & { loadBalancerArn: string }>;

const resourcesIn = (cloud: FakeCloud) =>
  new Map<string, Resource>(
    [cloud.loadBalancers, cloud.targetGroups, cloud.listeners, cloud.securityGroups].flatMap((table) =>
      table.all().map((each) => [each.id, each as Resource] as const),
    ),
  );

const only = (some: Rule[] = [], others: Rule[] = []) => some.filter((rule) => !others.includes(rule));

/** Whether any invocation that is running now must have seen it. */
function wasListed({ clock, history }: Stage, { createdAt }: LoadBalancer) {
  const lagMs = history.weather.lagSeconds * SECOND;
  return lagMs === 0 || clock.now() - createdAt > TIMEOUT_SECONDS.reconcile * SECOND + lagMs;
}

/** One resource before and after one call. */
interface Write {
  stage: Stage;
  by: Instance;
  before?: Resource;
  after?: Resource;
  /** When the invocation read this NLB's attributes, or else when it began. It must ask the cluster after that. */
  lookedAt: number;
  fail: (invariant: string, what: string) => void;
}

const ownerOf = ({ lives }: Stage, resource?: Tagged) =>
  lives.find(({ uid }) => uid === resource?.tags['berth/cluster-uid']);

/** An installation may touch its own cluster's resources, and those of a cluster that EKS says is gone. */
function mayTouch({ installation, began }: Instance, owner: ClusterLife | undefined) {
  if (!owner?.deletedAt) return owner === installation.life;
  return owner.eks || owner.deletedAt >= began;
}

function judgeUnowned({ stage, by, before, after, fail }: Write) {
  if (!before) return fail(FOREIGN, "was created without berth's tags");
  // Bound groups have a guard of their own.
  if (stage.bindings?.groups.some(({ arn }) => arn === before.id)) return;
  const cited = (rule: Rule) =>
    stage.bindings && rule.description?.startsWith('berth: load balancers of')
      ? by.installation.life
      : ownerOf(stage, stage.cloud.securityGroups.get(rule.peer));
  const changed = [...only(before.ingress, after?.ingress), ...only(after?.ingress, before.ingress)];
  const isNodeGroup = Object.keys(before.tags).some((key) => key.startsWith('kubernetes.io/cluster/'));
  const onlyRules =
    after && JSON.stringify({ ...before, ingress: [] }) === JSON.stringify({ ...after, ingress: [] });
  if (
    !isNodeGroup ||
    !onlyRules ||
    changed.some((rule) => rule.description === BY_HAND || !mayTouch(by, cited(rule)))
  ) {
    fail(FOREIGN, "is not berth's");
  }
}

function judgeRemoval({ stage, by, before, after, lookedAt, fail }: Write, owner: ClusterLife, name: string) {
  const now = stage.clock.now();
  const gains = (tag: string) => after && tag in after.tags && !(tag in before!.tags);
  const deletesBalancer = !after && before!.hostname !== undefined;
  if (!deletesBalancer && !gains('berth/orphaned-at') && !gains('berth/retained')) return;

  const versions = owner.versionsSince(name, by.began);
  const sinceLastLook = deletesBalancer ? owner.versionsSince(name, lookedAt) : versions;
  if (!owner.deletedAt && sinceLastLook.every(isWanted)) {
    return fail(
      deletesBalancer ? "a wanted Service's NLB is never deleted" : EVIDENCE,
      `is given up while ${name} is wanted`,
    );
  }
  if (!deletesBalancer) return;
  const { last, goneAt } = owner.endOf(name, before!.tags['berth/service-uid']);
  const { targetGroups, securityGroups } = resourcesOf(owner, name);
  const madeFor: unknown[] = [before!, ...targetGroups, ...securityGroups].map(
    ({ tags }) => tags['berth/service-uid'],
  );
  const seenLeaving =
    versions.some((service) => service && !isWanted(service) && madeFor.includes(service.metadata.uid)) &&
    (owner.deletedAt ?? Infinity) >= by.began;
  if (!seenLeaving && now - Math.min(goneAt ?? Infinity, owner.deletedAt ?? Infinity) < GRACE_MS) {
    fail(EVIDENCE, 'is deleted before the grace period is over');
  }
  const asksToRetain = seenLeaving
    ? versions.every(
        (service) =>
          service &&
          service.metadata.uid === last?.metadata.uid &&
          shapeOf(service).deletionPolicy === 'retain',
      )
    : before!.tags['berth/deletion-policy'] === 'retain';
  if (asksToRetain) fail('what is to be retained stays', 'is deleted despite its deletion policy');
}

function judge(write: Write) {
  const { stage, by, before, after, fail } = write;
  const resource = (before ?? after)!;
  const owner = ownerOf(stage, resource);
  if (!owner) return judgeUnowned(write);
  if (!mayTouch(by, owner)) return fail(FOREIGN, 'belongs to another cluster of the same name');
  if (before && after && before.tags[FOREIGN_TAG] !== after.tags[FOREIGN_TAG]) {
    fail(FOREIGN, "lost somebody's tag");
  }
  if (before?.attributes?.[PROTECTION] === 'true' && after?.attributes?.[PROTECTION] !== 'true') {
    fail('what is to be retained stays', 'lost its deletion protection');
  }

  const name = resource.tags['berth/service']?.split('/')[1];
  if (!name) return;
  if (before) judgeRemoval(write, owner, name);
  const isRival = (other: LoadBalancer) => other !== after && wasListed(stage, other);
  if (!before && after!.hostname && resourcesOf(owner, name).balancers.some(isRival)) {
    fail('the DNS name never changes by surprise', `is a second NLB for ${name}`);
  }
  const versions = owner.versionsSince(name, by.began);
  const asked = versions.flatMap((service) => (service ? rangesOf(service) : []));
  for (const { peer } of only(after?.ingress, before?.ingress)) {
    if (!asked.some((range) => contains(range, peer))) {
      fail('no source range is wider than was asked for', `admits ${peer}`);
    }
  }
  const undisturbed = versions.length === 1 && owner.restoredAt < by.began;
  if (!before && undisturbed && !(versions[0] && holdsFinalizer(owner.cluster.service(name)!))) {
    fail('the finalizer brackets the resources', `is created while ${name} has no finalizer`);
  }
}

/** Checks every write that berth makes to AWS. */
export function guardCloud(stage: Stage) {
  const { cloud } = stage;
  const deregistered = new Set<string>();
  const looks = new Map<string, number>();

  function checkOrder({ caller, action, input }: Call, began: number) {
    const id = `${caller} ${began} ${input.TargetGroupArn}`;
    if (action === 'DeregisterTargets') deregistered.add(id);
    if (action === 'RegisterTargets' && deregistered.has(id)) {
      stage.violate('targets are registered before others are deregistered', input.TargetGroupArn);
    }
  }

  // It is the innermost interceptor, so nothing else runs between its two looks at the cloud.
  cloud.intercept((call, proceed) => {
    if (call.action === 'DescribeLoadBalancerAttributes') {
      looks.set(`${call.caller} ${call.input.LoadBalancerArn}`, call.time);
    }
    if (!call.write) return proceed();
    const by = stage.instances.get(call.caller)!;
    checkOrder(call, by.began);
    const [earlier, paths] = [resourcesIn(cloud), workingPaths(stage.lives, by.began)];
    const outcome = proceed();
    const later = resourcesIn(cloud);
    for (const id of new Set([...earlier.keys(), ...later.keys()])) {
      const [before, after] = [earlier.get(id), later.get(id)];
      if (before === after) continue;
      const fail = (invariant: string, what: string) =>
        stage.violate(
          invariant,
          `${call.action} by ${call.caller}: ${(before ?? after)!.name ?? id} ${what}`,
        );
      const lookedAt = Math.max(by.began, looks.get(`${call.caller} ${id}`) ?? 0);
      judge({ stage, by, before, after, lookedAt, fail });
    }
    for (const path of paths) {
      const damage = damageTo(path, by.began, stage.history.weather.lagSeconds * SECOND);
      if (damage) {
        stage.violate(
          'no write breaks a path that worked and is still wanted',
          `${call.action} by ${call.caller}: ${damage}`,
        );
      }
    }
    return outcome;
  });
}

/** Checks every write that berth makes to a Service. */
export function guardCluster(stage: Stage, life: ClusterLife) {
  let patching = false;
  life.cluster.intercept((_, proceed) => {
    patching = true;
    const outcome = proceed();
    patching = false;
    return outcome;
  });
  life.cluster.store.listeners.add(({ resource, before, object }: Change) => {
    if (!patching || resource !== 'services' || !before) return;
    const { name } = object.metadata;
    const { balancers } = resourcesOf(life, name);
    const [was, is] = [before, object].map(({ status }) => status.loadBalancer.ingress?.[0].hostname);
    if (was !== is && isWanted(object) && balancers.some(({ hostname }) => hostname === was)) {
      stage.violate('the DNS name never changes by surprise', `${name} went from ${was} to ${is}`);
    }
    // A listing that lags can hide a new NLB from the last reconcile. The sweep then has to find it.
    const held = balancers.find(
      (each) =>
        wasListed(stage, each) &&
        each.tags['berth/service-uid'] === object.metadata.uid &&
        !('berth/retained' in each.tags),
    );
    if (held && holdsFinalizer(before) && !holdsFinalizer(object)) {
      stage.violate('the finalizer brackets the resources', `${name} is released while ${held.name} exists`);
    }
  });
}
