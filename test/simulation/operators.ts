// What other controllers and people at the command line do, in the histories about deletion.
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import type { Transport } from '../../shared/kube/transport.ts';
import { sweepOnce } from '../../shared/commands/sweep/sweep.ts';
import { planTeardown } from '../../shared/commands/teardown/plan.ts';
import { tearDown } from '../../shared/commands/teardown/teardown.ts';
import type { Tagged } from '../../demo/world/aws/records.ts';
import { toList } from '../../demo/world/aws/tags.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { refusal } from '../../demo/world/kube/api-server.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { type CleanupAction, INGRESS_KINDS } from './history.ts';
import { createIngress, removeIngresses } from './ingresses.ts';
import type { Installation } from './installation.ts';
import type { ClusterLife } from './cluster-life.ts';
import { resourcesOf } from './neighbours.ts';
import { isWanted, manifestOf, shapeOf } from './shape.ts';
import { CLUSTER_NAME, type Instance, type Stage } from './stage.ts';

function otherControllerCreates(stage: Stage, life: ClusterLife, app: string, how: string) {
  const kind = INGRESS_KINDS.find((each) => each === how);
  if (kind) return createIngress(stage, life, app, kind);
  const name = `other-${app}`;
  if (life.cluster.service(name) || stage.others.size >= 8) return;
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
  stage.others.set('arn' in made ? made.arn : made.name, { life, name, uid: service.metadata.uid! });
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
  stage.handedOver.set(balancer.id, stage.clock.now());
  stage.count('retained NLB given to another controller');
}

/** Every Service vanishes, as when a GitOps source is emptied, and they come back one at a time. */
async function loseAndRestore(
  stage: Stage,
  { life, settings }: Installation,
  firstAfterSeconds: number,
  everySeconds: number,
) {
  const { cluster, cloud } = life;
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
    if (promised) stage.awaitingRestore.add(id);
  }
  stage.count(lost.length > settings.maxDeletions ? 'staged restore under the brake' : 'staged restore');
  for (const [index, { name, shape }] of lost.entries()) {
    await stage.clock.advance((index === 0 ? firstAfterSeconds : everySeconds) * SECOND);
    cluster.apply(manifestOf(name, shape));
  }
  stage.awaitingRestore.clear();
}

/** Runs beside the stack, under the same faults. */
async function runCommand(
  stage: Stage,
  installation: Installation,
  { kind, kubeconfig }: CleanupAction & { kubeconfig: string },
) {
  const { cloud, clock, instances } = stage;
  const twin = stage.lives.find((each) => each !== installation.life && !each.deletedAt);
  const life = (kubeconfig === 'the twin' && twin) || installation.life;
  const caller = `operator/${kind}#${instances.size}`;
  const own = life.cluster.transportFor(caller);
  const transport: Transport =
    kubeconfig === 'unrelated'
      ? new FakeCluster(clock, { seed: caller }).transport
      : async (request) =>
          kubeconfig === 'no nodes' && request.path.includes('/nodes') ? refusal(403) : own(request);
  const asked = kubeconfig === 'unrelated' || kubeconfig === 'none' ? undefined : life;
  const instance: Instance = {
    caller,
    installation: { life: asked! },
    began: clock.now(),
    dead: false,
    kill: () => (instance.dead = true),
  };
  instances.set(caller, instance);

  const say = (message: string) => stage.narrate?.(`  ${caller} ${message}`);
  const runtime = {
    settings: { ...installation.settings, includeForeign: true, graceSeconds: 0 },
    log: { debug: say, info: say, warn: say, error: say },
    clients: cloud.clients(caller),
    connector: async () => {
      if (kubeconfig === 'none') throw new Failure('blocked', 'No kubeconfig');
      return { transport, arn: asked?.eks ? cloud.eksClusters.get(CLUSTER_NAME)?.arn : undefined };
    },
  };
  const ctx = { clock, random: stage.random, deadline: clock.now() + 5 * MINUTE };
  const wait = { until: clock.now() + MINUTE };
  stage.count(`${kind} by an operator`);
  try {
    if (kind === 'sweep at once') return await sweepOnce(runtime, ctx, () => wait);
    const only = [...stage.others.values()].map(({ name }) => `default/${name}`);
    if (kind === 'sweep the unused') {
      return await sweepOnce(runtime, ctx, () => wait, undefined, { only, includeUnused: true });
    }
    const plan = await planTeardown(runtime, ctx, {
      clusterUid: stage.history.twin ? installation.life.uid : undefined,
    });
    say(plan.refusal ?? plan.note);
    if (!plan.refusal) await tearDown(ctx, plan, wait);
  } catch (error) {
    if (!(error instanceof Failure || error instanceof ConfigurationError)) {
      stage.violate('no handler has a bug', String((error as Error).stack));
    }
  }
}

export function performCleanup(stage: Stage, installation: Installation, action: CleanupAction): unknown {
  const { life } = installation;
  const { cluster } = life;
  switch (action.kind) {
    case 'other controller creates':
      return otherControllerCreates(stage, life, action.name, action.how);
    case 'other Service changes type':
      return (
        cluster.service(`other-${action.name}`) && cluster.changeType(`other-${action.name}`, 'ClusterIP')
      );
    case 'other Service vanishes':
      removeIngresses(life, action.name);
      return cluster.service(`other-${action.name}`) && cluster.forceDelete(`other-${action.name}`);
    case 'return without a class':
      if (!cluster.service(action.name)) return undefined;
      if (stage.random() < 0.5) cluster.forceDelete(action.name);
      else cluster.changeType(action.name, 'ClusterIP');
      return peers.addService(life, action.name);
    case 'hand over':
      return handOver(stage, life, action.name);
    case 'serve a stranger':
      return serveAStranger(stage, life, action.name);
    case 'lose and restore':
      return loseAndRestore(stage, installation, action.firstAfterSeconds, action.everySeconds);
    case 'teardown':
    case 'sweep at once':
    case 'sweep the unused':
      return void runCommand(stage, installation, action);
    case 'lose the control plane':
      // The nodes and pods go on serving.
      life.deletedAt = stage.clock.now();
      cluster.outage();
      stage.count('cluster deleted while its nodes run');
      return life.eks && life.cloud.eksClusters.delete(CLUSTER_NAME);
  }
}
