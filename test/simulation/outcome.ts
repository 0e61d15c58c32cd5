// What must hold once the faults have stopped. Each function lists what is still wrong.
import { registered } from '../fake/aws/elb-targets.ts';
import { obstacle } from '../fake/aws/firewall.ts';
import type { LoadBalancer, TargetGroup } from '../fake/aws/records.ts';
import type { KubeObject } from '../fake/cluster.ts';
import { holds } from '../fake/kube/endpoints.ts';
import { trace } from '../fake/trace.ts';
import { servesAnother } from './deletions.ts';
import { NAMES } from './history.ts';
import type { Estate } from './inventory.ts';
import { resourcesOf } from './neighbours.ts';
import { describePacket, packetsFor, reachableAmong } from './paths.ts';
import { annotation, holdsFinalizer, isWanted, shapeOf } from './shape.ts';

const same = (a: string[], b: string[]) => JSON.stringify(a.toSorted()) === JSON.stringify(b.toSorted());

/** Whether the Service asks for something that it cannot have. */
function isRefused(estate: Estate, service: KubeObject) {
  const shape = shapeOf(service);
  const { balancers, listeners } = resourcesOf(estate, service.metadata.name);
  const balancer =
    balancers.find(({ hostname }) => hostname === estate.cluster.hostname(service.metadata.name)) ??
    balancers[0];
  const name = annotation(service, 'name');
  const splitNodePort =
    shape.ports === 'tcp+udp' &&
    shape.targets !== 'ip' &&
    service.spec.ports[0].nodePort !== service.spec.ports[1].nodePort;
  // AWS does not let a listener of a dual-stack NLB change to a protocol with UDP.
  const udpProtocol = shape.ports === 'udp' ? 'UDP' : shape.ports === 'tcp+udp' && 'TCP_UDP';
  const changesToUdp =
    udpProtocol && listeners.some(({ port, protocol }) => port === 53 && protocol !== udpProtocol);
  return Boolean(
    shape.mistake ||
    (balancer && 'berth/retained' in balancer.tags && 'service.k8s.aws/stack' in balancer.tags) ||
    (shape.dualStack && changesToUdp) ||
    splitNodePort ||
    annotation(service, 'ssl-cert')?.endsWith('unknown') ||
    (balancer && shape.scheme && shape.scheme !== balancer.scheme) ||
    (name &&
      (balancer ? name !== balancer.name : estate.cloud.loadBalancers.find((each) => each.name === name))),
  );
}

function groupsBehind({ cloud }: Estate, balancer: LoadBalancer): TargetGroup[] {
  return cloud.listeners
    .all()
    .filter(({ loadBalancerArn }) => loadBalancerArn === balancer.id)
    .map(({ targetGroupArn }) => cloud.targetGroups.get(targetGroupArn)!);
}

/** A refused Service says so, and what it had goes on following the nodes. */
function* refusedProblems(estate: Estate, service: KubeObject) {
  const { cloud, cluster } = estate;
  const { name, uid } = service.metadata;
  const condition = cluster.condition(name);
  if (!/^(Invalid|Blocked)$/.test(condition?.reason)) {
    yield `cannot be served, but says ${JSON.stringify(condition)}`;
  }
  const own = resourcesOf(estate, name);
  const [backendGroup] = resourcesOf(estate, undefined).securityGroups;
  for (const balancer of own.balancers.filter(({ hostname }) => hostname === cluster.hostname(name))) {
    for (const group of groupsBehind(estate, balancer)) {
      if (group.tags['berth/service-uid'] !== uid || 'berth/retained' in group.tags) continue;
      // A named port that the Service has dropped has no number any more, so no pod can be added.
      if (group.port === 1 && shapeOf(service).ports !== 'named') continue;
      const pool = group.tags['berth/node-labels'] ? 'a' : '';
      const wanted = estate.backends(service, group.targetType, Infinity, pool);
      if (!same(cloud.targetsOf(group.id), wanted)) {
        yield `${group.name} has ${cloud.targetsOf(group.id).join()}, not ${wanted.join()}`;
      }
      const protocol = group.protocol === 'UDP' ? 'udp' : 'tcp';
      const shut = registered(group).find(
        (target) => obstacle(cloud, balancer, target, protocol, target.port) === 'ingress',
      );
      if (shut && balancer.groupIds.includes(backendGroup?.id ?? '')) {
        yield `no rule admits the NLB to ${shut.id}`;
      }
    }
  }
}

function* servedProblems(estate: Estate, service: KubeObject): Generator<string> {
  const { cloud, cluster } = estate;
  const { name } = service.metadata;
  const condition = cluster.condition(name);
  if (condition?.status !== 'True') return yield `says ${condition?.reason}: ${condition?.message}`;
  if (!holdsFinalizer(service)) yield 'has no finalizer';

  const targetType = shapeOf(service).targets ?? 'instance';
  const wanted = estate.backends(service, targetType);
  const reachable = reachableAmong(estate, service, targetType, wanted);
  for (const packet of packetsFor(service)) {
    const found = trace(estate, name, packet);
    const subject = describePacket(packet);
    if (!packet.admitted) {
      if (found.ok || found.hop !== 'load balancer firewall') yield `${subject} is let in`;
    } else if (found.ok) {
      if (!same(found.targets, reachable)) {
        yield `${subject} reaches ${found.targets.join()}, not ${reachable.join()}`;
      }
    } else if (reachable.length > 0 || (found.hop !== 'targets' && found.hop !== 'backend')) {
      yield `${subject}: ${found.hop}: ${found.why}`;
    }
  }

  const own = resourcesOf(estate, name);
  const ports = service.spec.ports.map(({ port }: { port: number }) => port);
  const balancer = own.balancers.find(({ hostname }) => hostname === cluster.hostname(name));
  for (const group of balancer ? groupsBehind(estate, balancer) : []) {
    if (group.targetType !== targetType) yield `${group.name} has ${group.targetType} targets`;
    if (!same(cloud.targetsOf(group.id), wanted)) {
      yield `${group.name} has ${cloud.targetsOf(group.id).join()}, not ${wanted.join()}`;
    }
  }
  for (const { port } of own.listeners) if (!ports.includes(port)) yield `still listens on ${port}`;
  for (const { from } of own.securityGroups.flatMap(({ ingress }) => ingress)) {
    if (!ports.includes(from)) yield `port ${from} is open`;
  }
  for (const pod of estate.pods(service)) {
    if (!holds(pod, 'Ready')) yield `the gate of ${pod.metadata.name} is closed`;
  }
}

export function unserved(estate: Estate): string[] {
  if (estate.deletedAt) return [];
  return estate.cluster
    .services()
    .filter(isWanted)
    .flatMap((service) => {
      const problems = (isRefused(estate, service) ? refusedProblems : servedProblems)(estate, service);
      return [...problems].map((problem) => `${service.metadata.name}: ${problem}`);
    });
}

function* leaksOf(estate: Estate, name: string) {
  const service = estate.deletedAt ? undefined : estate.cluster.service(name);
  const { balancers, targetGroups, securityGroups } = resourcesOf(estate, name);
  const all = [...balancers, ...targetGroups, ...securityGroups];
  if (isWanted(service)) {
    for (const each of all) {
      if ('berth/orphaned-at' in each.tags) yield `${each.name} is still marked as orphaned`;
    }
    if (isRefused(estate, service)) return;
    const balancer = balancers.find(({ hostname }) => hostname === estate.cluster.hostname(name));
    const used = balancer
      ? [balancer.id, ...balancer.groupIds, ...groupsBehind(estate, balancer).map(({ id }) => id)]
      : [];
    for (const each of all) {
      if (!used.includes(each.id) || 'berth/retained' in each.tags) {
        yield `${each.name} is unused or retained`;
      }
    }
    return;
  }
  if (service && holdsFinalizer(service)) yield 'its finalizer is still there';
  if (service && estate.cluster.condition(name)) yield 'its condition is still there';
  if (balancers.some(({ tags }) => 'service.k8s.aws/stack' in tags)) return;
  if (balancers.some(({ id }) => servesAnother(estate, id))) {
    const marked = all.filter(({ tags }) => 'berth/orphaned-at' in tags && !('berth/retained' in tags));
    return yield* marked.map((each) => `${each.name} serves, and is marked as orphaned`);
  }
  const retained = balancers.some(({ tags }) => 'berth/retained' in tags);
  if (!retained) return yield* all.map((each) => `${each.name} is left`);
  for (const group of targetGroups) {
    if (registered(group).length > 0) yield `${group.name} is retained with its targets`;
  }
}

export function leaks(estate: Estate): string[] {
  // Nothing can show that a cluster outside EKS is gone, so what it had must stay.
  if (estate.deletedAt && !estate.eks) return [];
  const inUse = !estate.deletedAt && estate.cluster.services().some(isWanted);
  const unused = resourcesOf(estate, undefined).securityGroups.filter(
    ({ id }) => !inUse && !estate.cloud.loadBalancers.find(({ groupIds }) => groupIds.includes(id)),
  );
  return [
    ...NAMES.flatMap((name) => [...leaksOf(estate, name)].map((leak) => `${name}: ${leak}`)),
    ...unused.map(({ name }) => `${name} is left`),
  ];
}
