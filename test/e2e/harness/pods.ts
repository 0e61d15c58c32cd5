import { AssignPrivateIpAddressesCommand } from '@aws-sdk/client-ec2';
import type { V1Pod, V1PodCondition } from '@kubernetes/client-node';
import { pathOf } from './cluster.ts';
import { ZONES } from './network.ts';
import type { Node, World } from './world.ts';

export const GATE = 'berth/target-healthy';

export interface PodOptions {
  /** The `app` label, which a Service of that name selects. */
  app: string;
  node?: Node;
  /** The container port named `http`. */
  port?: number;
  gated?: boolean;
  containersReady?: boolean;
}

let addresses = 0;

/** Plays the VPC CNI, which gives pods secondary addresses of their node's interface. */
export async function assignPodAddress(world: World, node: Node): Promise<string> {
  const ip = `10.0.${10 + ZONES.indexOf(node.zone)}.${100 + (addresses++ % 150)}`;
  await world.aws.ec2.send(
    new AssignPrivateIpAddressesCommand({ NetworkInterfaceId: node.interfaceId, PrivateIpAddresses: [ip] }),
  );
  return ip;
}

/** Plays the scheduler and the kubelet: a running Pod. */
export async function addPod(world: World, name: string, options: PodOptions): Promise<{ ip: string }> {
  const { app, node = world.nodes[0]!, port = 8080, gated = false, containersReady = true } = options;
  const ip = await assignPodAddress(world, node);
  await world.cluster.send('POST', '/api/v1/namespaces/default/pods', {
    metadata: { name, labels: { app } },
    spec: {
      nodeName: node.name,
      containers: [{ name: 'app', image: 'app', ports: [{ name: 'http', containerPort: port }] }],
      readinessGates: gated ? [{ conditionType: GATE }] : [],
    },
  });
  await patchStatus(world, name, { phase: 'Running', podIP: ip, podIPs: [{ ip }] });
  await reportContainers(world, name, containersReady);
  return { ip };
}

/** Reports as the kubelet does: a Pod is Ready once its containers are ready and its gates are true. */
export async function reportContainers(world: World, name: string, ready: boolean): Promise<void> {
  const { spec, status } = await world.cluster.send<V1Pod>('GET', pathOf('pods', name));
  const open = (spec!.readinessGates ?? []).every(({ conditionType }) =>
    status!.conditions?.some((each) => each.type === conditionType && each.status === 'True'),
  );
  const condition = (type: string, value: boolean) => ({ type, status: value ? 'True' : 'False' });
  await patchStatus(world, name, {
    conditions: [condition('ContainersReady', ready), condition('Ready', ready && open)],
  });
}

export async function podCondition(
  world: World,
  name: string,
  type: string,
): Promise<V1PodCondition | undefined> {
  const { status } = await world.cluster.send<V1Pod>('GET', pathOf('pods', name));
  return status?.conditions?.find((each) => each.type === type);
}

async function patchStatus(world: World, name: string, status: object): Promise<void> {
  await world.cluster.send('PATCH', `${pathOf('pods', name)}/status`, { status }, 'strategic-merge');
}
