// Load balancers whose controller no longer runs, and what else may make a sweep's judgement hard.

import type { Tagged } from '../../../demo/world/aws/records.ts';
import { toList } from '../../../demo/world/aws/tags.ts';
import * as peers from '../../../demo/world/other-controllers.ts';
import { MINUTE, SECOND } from '../../../shared/core/clock.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { createIngress, INGRESS_KINDS, removeIngresses } from '../stage/ingresses.ts';
import { resourcesOf } from '../stage/resources.ts';
import { applyManifest, type Scene } from '../stage/scene.ts';
import { isWanted, manifestOf, NAMES, shapeOf } from '../stage/shape.ts';
import type { Stage } from '../stage/stage.ts';
import { sweepingOf } from '../stage/sweeping.ts';
import { letter, oneIn, oneOf, opening } from './letter.ts';
import { editShape } from './services.ts';

function otherControllerCreates(stage: Stage, life: ClusterLife, app: string, how: string) {
  const kind = INGRESS_KINDS.find((each) => each === how);
  if (kind) return createIngress(stage, life, app, kind);
  const name = `other-${app}`;
  if (life.cluster.service(name) || sweepingOf(stage).others.size >= 8) return;
  const isLbc = how.startsWith('LBC');
  peers.addService(life, name, {
    selector: { app },
    ...(isLbc && { loadBalancerClass: 'service.k8s.aws/nlb' }),
  });
  const service = life.cluster.service(name)!;
  const targets = life.backends(
    service,
    { targetType: how.includes('IP') ? 'ip' : 'instance' },
    Infinity,
    '',
  );
  const make = isLbc ? peers.controllerNlb : how === 'NLB' ? peers.providerNlb : peers.providerClassic;
  const made = make(life, name, { targets, healthPort: how === 'NLB' ? 10256 : undefined });
  sweepingOf(stage).others.set('arn' in made ? made.arn : made.name, {
    life,
    name,
    uid: service.metadata.uid!,
  });
  peers.publish(life, name, 'arn' in made ? made.arn : made.name);
  stage.count("other controller's load balancer");
}

function register({ cloud }: ClusterLife, TargetGroupArn: string, ids: string[]) {
  cloud.elb.RegisterTargets({ TargetGroupArn, Targets: ids.map((Id) => ({ Id })) });
}

/** Somebody reuses a load balancer for a machine that is in no cluster. */
function serveAStranger(stage: Stage, life: ClusterLife, app: string) {
  const { cloud } = life;
  const isIts = ({ tags }: Tagged) =>
    Object.values(tags).some((value) => new RegExp(`^(default/(\\w+-)?|ingressgroup-)${app}$`).test(value));
  for (const group of cloud.targetGroups
    .all()
    .filter((each) => isIts(each) && !('berth/retained' in each.tags))) {
    const { id, address } = cloud.addInstance();
    register(life, group.id, [group.targetType === 'ip' ? address : id]);
    stage.count('stranger behind a load balancer');
  }
}

function handOver(stage: Stage, life: ClusterLife, name: string) {
  const {
    balancers: [balancer],
    targetGroups: [group],
  } = resourcesOf(life, name);
  if (!balancer || !group || !('berth/retained' in balancer.tags) || isWanted(life.cluster.service(name))) {
    return;
  }
  life.cloud.elb.AddTags({
    ResourceArns: [balancer.id],
    Tags: toList(peers.controllerTags(name, 'LoadBalancer')),
  });
  const selecting = manifestOf(name, {});
  register(life, group.id, life.backends(selecting, group));
  sweepingOf(stage).handedOver.set(balancer.id, stage.clock.now());
  stage.count('retained NLB given to another controller');
}

/** Every Service vanishes, as when a GitOps source is emptied, and they come back one at a time. */
async function loseAndRestore(scene: Scene, firstAfterSeconds: number, everySeconds: number) {
  const { stage, life, cluster, cloud } = scene;
  const { settings } = scene.installation;
  await stage.clock.advance(2 * MINUTE);
  const lost = cluster.services().flatMap((service) => {
    const { name } = service.metadata;
    const {
      balancers: [balancer],
      targetGroups,
    } = resourcesOf(life, name);
    const serving =
      balancer &&
      balancer.hostname === cluster.hostname(name) &&
      !('berth/orphaned-at' in balancer.tags) &&
      !('berth/retained' in balancer.tags);
    const alone = targetGroups.every((group) => cloud.targetsOf(group.id).every((id) => life.hasHad(id)));
    return isWanted(service) &&
      NAMES.some((each) => each === name) &&
      serving &&
      alone &&
      balancer.tags['berth/service-uid'] === service.metadata.uid
      ? { name, shape: shapeOf(service), id: balancer.id }
      : [];
  });
  // Without the brake, only a restore within the grace period is promised anything.
  const promised = firstAfterSeconds < 480 || lost.length > settings.maxDeletions;
  for (const { name, id } of lost) {
    cluster.forceDelete(name);
    if (promised) sweepingOf(stage).awaitingRestore.add(id);
  }
  stage.count(lost.length > settings.maxDeletions ? 'staged restore under the brake' : 'staged restore');
  for (const [index, { name, shape }] of lost.entries()) {
    await stage.clock.advance((index === 0 ? firstAfterSeconds : everySeconds) * SECOND);
    applyManifest(scene, manifestOf(name, shape));
  }
  sweepingOf(stage).awaitingRestore.clear();
}

/** The new Service gets a load balancer of its own, beside its predecessor's. */
function makeAnew({ stage, life, cluster }: Scene, it: { app: string; how: string }) {
  if (cluster.service(`other-${it.app}`)) cluster.forceDelete(`other-${it.app}`);
  otherControllerCreates(stage, life, it.app, it.how);
}

const app = oneOf('web', 'web', 'web', 'api', 'dns');
const how = oneOf('LBC', 'LBC with IP targets', 'NLB', 'Classic', ...INGRESS_KINDS);

export const abandoned = {
  'other controller creates': opening(
    letter(7, { app, how, hasLeakedOne: oneIn(2) }, (scene, it) => {
      otherControllerCreates(scene.stage, scene.life, it.app, it.how);
      if (it.hasLeakedOne) makeAnew(scene, it);
    }),
  ),
  'other Service vanishes': letter(5, { app }, ({ life, cluster }, it) => {
    removeIngresses(life, it.app);
    if (cluster.service(`other-${it.app}`)) cluster.forceDelete(`other-${it.app}`);
  }),
  'other Service is made anew': letter(3, { app, how }, makeAnew),
  'other Service changes type': letter(
    2,
    { app },
    ({ cluster }, it) =>
      cluster.service(`other-${it.app}`) && cluster.changeType(`other-${it.app}`, 'ClusterIP'),
  ),
  'retain, and give to another controller': letter(1, { app }, async (scene, it) => {
    const { stage, life, cluster } = scene;
    if (isWanted(cluster.service(it.app))) {
      editShape(scene, it.app, { deletionPolicy: 'retain' });
      cluster.delete(it.app);
      await stage.clock.advance(30 * SECOND);
    }
    handOver(stage, life, it.app);
  }),
  'serve a stranger': letter(2, { app }, ({ stage, life }, it) => serveAStranger(stage, life, it.app)),
  'lose and restore': letter(
    2,
    { firstAfterSeconds: oneOf(60, 420, 2000), everySeconds: oneOf(30, 240, 480) },
    (scene, it) => loseAndRestore(scene, it.firstAfterSeconds, it.everySeconds),
  ),
};
