// What the cluster's users and its machines do.
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { EVENT } from '../../shared/core/deployment.ts';
import { interfaceOf } from '../../demo/world/aws/firewall.ts';
import { connectionError, type FakeCluster, refusal } from '../../demo/world/cluster.ts';
import { instanceOf, launchNode, launchPod, terminateNode } from '../../demo/world/fixtures.ts';
import { OWNED } from '../../demo/world/other-controllers.ts';
import type { Faults } from './faults.ts';
import { type Action, NAMES } from './history.ts';
import type { Installation } from './installation.ts';
import { ClusterLife, EXCLUDED } from './cluster-life.ts';
import { admitUserGroup, meddle } from './neighbours.ts';
import { performCleanup } from './operators.ts';
import { guardCluster } from './safety.ts';
import { CHOICES, isWanted, manifestOf, POD_PORTS, shapeOf } from './shape.ts';
import { CLUSTER_NAME, type Stage } from './stage.ts';

function newGroup({ cloud }: ClusterLife) {
  const tags = { [`kubernetes.io/cluster/${CLUSTER_NAME}`]: 'owned' };
  return [admitUserGroup(cloud, cloud.addNodeGroup(`group-${cloud.hex(6)}`, tags))];
}

function addNode(life: ClusterLife, groupIds?: string[]) {
  const node = launchNode(life, {
    groupIds,
    labels: { pool: life.cluster.nodes().length % 2 ? 'b' : 'a' },
  });
  life.cloud.instances.update(node.instanceId, { tags: OWNED });
  return node;
}

function addPod(life: ClusterLife, app: string, { gated = false, ownGroup = false } = {}) {
  const running = life.cluster
    .nodes()
    .filter((node) => life.cloud.instances.get(instanceOf(node))?.state === 'running');
  launchPod(life, {
    name: `${app}-${life.cloud.hex(5)}`,
    labels: { app },
    ports: POD_PORTS,
    family: 'both',
    nodeName: running[life.cluster.pods().length % running.length]!.metadata.name,
    gates: gated ? ['berth/target-healthy'] : undefined,
    groupIds: ownGroup ? newGroup(life) : undefined,
  });
}

/** As the node controller and the Deployments would: dead nodes go, and every app keeps a pod. */
function heal(life: ClusterLife) {
  const { cloud, cluster } = life;
  if (life.deletedAt) return;
  for (const node of cluster.nodes()) {
    const isDead = cloud.instances.get(instanceOf(node))?.state !== 'running';
    if (isDead || node.spec.taints) terminateNode(life, node.metadata.name);
  }
  while (cluster.nodes().length < 2) addNode(life);
  for (const { metadata, status } of cluster.pods()) {
    if (metadata.deletionTimestamp || !interfaceOf(cloud, status.podIP)) cluster.removePod(metadata.name);
    else cluster.setContainersReady(metadata.name, true);
  }
  for (const app of NAMES) {
    if (!cluster.pods().some(({ metadata }) => metadata.labels?.app === app)) addPod(life, app);
  }
}

export function buildCluster(stage: Stage, faults: Faults, eks: boolean) {
  const life = new ClusterLife(stage.clock, stage.cloud, `${stage.history.dice} ${stage.lives.length}`, eks);
  stage.lives.push(life);
  if (eks) stage.cloud.addEksCluster(CLUSTER_NAME);
  life.cluster.latencyMs = 10;
  if (stage.history.smallPages) life.cluster.pageSize = life.cluster.endpointsPerSlice = 2;
  faults.afflict(life.cluster);
  if (!stage.history.cleanup) guardCluster(stage, life);
  heal(life);
  life.backup = life.cluster.snapshot();
  return life;
}

function deleteCluster(stage: Stage, faults: Faults, installation: Installation, rebuilt: boolean) {
  const { life } = installation;
  life.deletedAt = stage.clock.now();
  life.cluster.outage();
  for (const node of life.cluster.nodes()) stage.cloud.terminateInstance(instanceOf(node)!);
  if (life.eks) stage.cloud.eksClusters.delete(CLUSTER_NAME);
  if (!rebuilt) return;
  stage.later(3 * MINUTE, () => {
    installation.life = buildCluster(stage, faults, life.eks);
    installation.life.cluster.apply(manifestOf('web', {}));
  });
}

/** As a wrong role or a proxy would. Returns what ends it. */
function denyServices(cluster: FakeCluster, how: string | number) {
  return cluster.intercept(async ({ path }, proceed) => {
    if (!path.includes('/services')) return proceed();
    if (typeof how === 'number') return refusal(how);
    throw connectionError('ETIMEDOUT');
  });
}

export function perform(stage: Stage, faults: Faults, installation: Installation, action: Action): unknown {
  const { life } = installation;
  const { cloud, cluster } = life;
  if (life.deletedAt) return undefined;
  if ('bound' in action) return stage.bindings!.perform(action);
  const service = 'name' in action ? cluster.service(action.name) : undefined;
  const node = 'which' in action ? cluster.nodes()[action.which % cluster.nodes().length] : undefined;
  const healSoon = () => stage.later(30 * SECOND, () => heal(life));

  switch (action.kind) {
    case 'apply':
      // A class cannot be added in place.
      if (service?.spec.type === 'LoadBalancer' && !service.spec.loadBalancerClass) {
        cluster.forceDelete(action.name);
      }
      return cluster.apply(manifestOf(action.name, action.shape));
    case 'edit':
      return cluster.apply(
        manifestOf(action.name, { ...(service && shapeOf(service)), mistake: undefined, ...action.shape }),
      );
    case 'vary': {
      const { focus } = stage.history;
      const shape = { [focus]: CHOICES[focus][action.which % CHOICES[focus].length] };
      return perform(stage, faults, installation, { kind: 'edit', name: action.name, shape });
    }
    case 'flip type':
      if (!isWanted(service)) return undefined;
      cluster.changeType(action.name, 'ClusterIP');
      return stage.later(action.seconds * SECOND, () =>
        cluster.apply(manifestOf(action.name, shapeOf(service))),
      );
    case 'delete':
      return service && cluster.delete(action.name);
    case 'force delete':
      return service && cluster.forceDelete(action.name);
    case 'change type':
      if (!service) cluster.apply(manifestOf(action.name, {}));
      return cluster.changeType(action.name, 'ClusterIP');
    case 'move node port': {
      const taken = JSON.stringify(cluster.services().map(({ spec }) => spec));
      let free = 30000 + Math.floor(stage.random() * 2000);
      while (taken.includes(String(free))) free++;
      return isWanted(service) && cluster.edit(action.name, ({ spec }) => (spec.ports[0].nodePort = free));
    }
    case 'add pod':
      return addPod(life, action.name, action);
    case 'roll pod': {
      const old = cluster.pods().find(({ metadata }) => metadata.labels?.app === action.name);
      addPod(life, action.name, action);
      healSoon();
      return old && cluster.terminatePod(old.metadata.name);
    }
    case 'add node': {
      const { instanceId } = addNode(life, action.newGroup ? newGroup(life) : undefined);
      return action.unsupported && cloud.unsupportedInstances.add(instanceId);
    }
    case 'remove node':
      addNode(life);
      terminateNode(life, node!.metadata.name);
      return healSoon();
    case 'exclude node':
      return cluster.editNode(node!.metadata.name, ({ metadata: { labels = {} } }) =>
        EXCLUDED in labels ? delete labels[EXCLUDED] : (labels[EXCLUDED] = ''),
      );
    case 'stop instance':
      addNode(life);
      if (cloud.instances.get(instanceOf(node!))?.state === 'running') {
        cloud.instances.update(instanceOf(node!)!, { state: 'stopped' });
      }
      return healSoon();
    case 'drain nodes':
      for (const { metadata } of action.which % 2 ? cluster.nodes() : [node!]) {
        cluster.editNode(
          metadata.name,
          ({ spec }) => (spec.taints = [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }]),
        );
      }
      addNode(life);
      return healSoon();
    case 'silence kubelets':
      for (const { metadata, spec } of cluster.pods()) {
        if (action.which % 2 || spec.nodeName === node!.metadata.name) cluster.silencePod(metadata.name);
      }
      return healSoon();
    case 'meddle':
      life.disturbedAt = stage.clock.now();
      return meddle(stage, life, action.name, action.how, action.which) && stage.count('manual edit in AWS');
    case 'outage':
      stage.count('API server outage');
      if (action.onlyServices) return stage.later(action.seconds * SECOND, denyServices(cluster, action.how));
      cluster.outage(action.how);
      return stage.later(action.seconds * SECOND, () => life.deletedAt ?? cluster.recover());
    case 'back up etcd':
      return (life.backup = cluster.snapshot());
    case 'restore etcd':
      stage.count('etcd restore');
      life.restore();
      if (!cluster.nodes().some((each) => cloud.instances.get(instanceOf(each))?.state === 'running')) {
        addNode(life);
      }
      return healSoon();
    case 'drop watches':
      stage.count('dropped watches');
      cluster.compact();
      return cluster.closeWatches();
    case 'empty caches':
      stage.count('emptied cache');
      return installation.emptyCaches();
    case 'forge event':
      stage.count('forged event');
      return requestAll(installation);
    case 'delete cluster':
      stage.count('cluster deletion');
      return deleteCluster(stage, faults, installation, action.rebuilt);
    default:
      return performCleanup(stage, installation, action);
  }
}

/** Sends the public event for every name, whether such a Service exists or not. */
export function requestAll({ stack }: Installation) {
  for (const name of NAMES) {
    stack.deliver({
      'detail-type': EVENT.service,
      detail: { cluster: CLUSTER_NAME, namespace: 'default', name },
    });
  }
}
