import assert from 'node:assert/strict';
import type { IpPermission } from '@aws-sdk/client-ec2';
import type { Listener, LoadBalancer, TargetGroup } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { V1ServicePort } from '@kubernetes/client-node';
import ipaddr from 'ipaddr.js';
import { until } from './until.ts';
import type { World } from './world.ts';

/** An address reserved for documentation. It is only compared with rules; nothing is sent. */
export const CLIENT = '203.0.113.7';

/** Health checks come from the load balancer's own addresses, in the VPC. */
const PROBER = '10.0.0.9';

export interface Expected {
  client?: string;
  /** As `id:port`, for every port of the Service. By default, each node at the node port. */
  targets?: string[];
}

/** The load balancer that the Service's status points at. */
export async function loadBalancerOf(world: World, name: string): Promise<LoadBalancer> {
  const { status } = await world.cluster.service(name);
  const hostname = status?.loadBalancer?.ingress?.[0]?.hostname;
  assert.ok(hostname, `${name} has no hostname; its conditions are ${JSON.stringify(status?.conditions)}`);
  const found = (await world.aws.loadBalancers()).filter(({ DNSName }) => DNSName === hostname);
  assert.ok(found.length === 1, `${found.length} load balancers answer to ${hostname}`);
  return found[0]!;
}

export async function listenerOf(world: World, name: string, port = 80): Promise<Listener> {
  return listenerOn(await world.aws.listeners(await loadBalancerOf(world, name)), port);
}

export async function targetGroupOf(world: World, name: string, port = 80): Promise<TargetGroup> {
  return groupBehind(world, await listenerOf(world, name, port));
}

/**
 * Follows a packet to each port of a Service: hostname, the load balancer's firewall, listener, targets,
 * and the nodes' firewall for both traffic and health checks. Throws at the first hop that stops it.
 */
export async function assertServes(world: World, name: string, expected: Expected = {}): Promise<void> {
  const { client = CLIENT } = expected;
  const balancer = await loadBalancerOf(world, name);
  const ports = (await world.cluster.service(name)).spec!.ports!;
  const listeners = await world.aws.listeners(balancer);
  const groups = balancer.SecurityGroups ?? [];
  const front = await rulesOf(world, groups);
  const back = await rulesOf(world, [world.network.nodeGroup]);

  async function follow({ port, protocol = 'TCP', nodePort }: V1ServicePort): Promise<void> {
    const packet = { protocol, port, address: client, groups: [] };
    assert.ok(groups.length === 0 || admits(front, packet), `the load balancer refuses ${client} on ${port}`);
    const listener = listenerOn(listeners, port);
    const carried = listener.Protocol === 'TLS' ? ['TCP'] : listener.Protocol!.split('_');
    assert.ok(carried.includes(protocol), `the listener on ${port} is ${listener.Protocol}, not ${protocol}`);

    const group = await groupBehind(world, listener);
    const found = await world.aws.targets(group);
    const wanted = (
      expected.targets ?? world.nodes.map((node) => `${node.instanceId}:${nodePort}`)
    ).toSorted();
    assert.ok(
      found.join() === wanted.join(),
      `port ${port} leads to [${found.join()}], not [${wanted.join()}]`,
    );

    for (const targetPort of new Set(found.map((each) => Number(each.split(':').at(-1))))) {
      assert.ok(
        admits(back, { ...packet, port: targetPort, groups }),
        `the nodes refuse ${protocol} ${targetPort}`,
      );
      const probe = {
        protocol: 'TCP',
        port: Number(group.HealthCheckPort) || targetPort,
        address: PROBER,
        groups,
      };
      assert.ok(admits(back, probe), `the nodes refuse the health check on ${probe.port}`);
    }
  }

  for (const port of ports) await follow(port);
  const strays = listeners.filter(({ Port }) => !ports.some(({ port }) => port === Port));
  assert.ok(strays.length === 0, `it also listens on ${strays.map(({ Port }) => Port).join()}`);
}

export function untilServes(world: World, name: string, expected?: Expected): Promise<void> {
  return until(`${name} to serve`, () => assertServes(world, name, expected));
}

export function untilReady(world: World, name: string): Promise<void> {
  return until(`${name} to be ready`, async () => {
    const condition = await world.cluster.readyCondition(name);
    assert.ok(condition?.status === 'True', `its condition is ${JSON.stringify(condition)}`);
  });
}

export function untilWarned(world: World, name: string, text: RegExp): Promise<void> {
  return until(`a Warning on ${name} like ${text}`, async () => {
    const warnings = await world.cluster.warnings(name);
    assert.ok(
      warnings.some((each) => text.test(each)),
      JSON.stringify(warnings),
    );
  });
}

/** Waits until the Service is gone, which shows that its finalizer was removed. */
export async function untilGone(world: World, name: string): Promise<void> {
  await until(`${name} to be gone`, async () => {
    const found = await world.cluster.findService(name);
    assert.ok(!found, `it holds ${found?.metadata?.finalizers?.join()}: ${JSON.stringify(found?.status)}`);
  });
}

export function untilClean(world: World): Promise<void> {
  return until('nothing to be left in the account', async () => {
    const left = await world.leftovers();
    assert.ok(left.length === 0, left.join('; '));
  });
}

function listenerOn(listeners: Listener[], port: number): Listener {
  const found = listeners.find(({ Port }) => Port === port);
  assert.ok(found, `nothing listens on ${port}`);
  return found;
}

async function groupBehind(world: World, listener: Listener): Promise<TargetGroup> {
  const action = listener.DefaultActions![0]!;
  const arn = action.TargetGroupArn ?? action.ForwardConfig!.TargetGroups![0]!.TargetGroupArn!;
  return (await world.aws.targetGroups([arn]))[0]!;
}

async function rulesOf(world: World, ids: string[]): Promise<IpPermission[]> {
  if (ids.length === 0) return [];
  return (await world.aws.securityGroups('group-id', ids)).flatMap((group) => group.IpPermissions ?? []);
}

interface Packet {
  protocol: string;
  port: number;
  address: string;
  /** The groups of the interface that it comes from. */
  groups: string[];
}

function admits(rules: IpPermission[], { protocol, port, address, groups }: Packet): boolean {
  const source = ipaddr.parse(address);
  const covers = (cidr: string) => {
    const range = ipaddr.parseCIDR(cidr);
    return range[0].kind() === source.kind() && source.match(range);
  };
  const applies = ({ IpProtocol, FromPort, ToPort }: IpPermission) =>
    IpProtocol === '-1' || (IpProtocol === protocol.toLowerCase() && FromPort! <= port && port <= ToPort!);
  return rules
    .filter(applies)
    .some(
      ({ IpRanges = [], Ipv6Ranges = [], UserIdGroupPairs = [] }) =>
        IpRanges.some(({ CidrIp }) => covers(CidrIp!)) ||
        Ipv6Ranges.some(({ CidrIpv6 }) => covers(CidrIpv6!)) ||
        UserIdGroupPairs.some(({ GroupId }) => groups.includes(GroupId!)),
    );
}
