import {
  CreateSecurityGroupCommand,
  CreateTagsCommand,
  RunInstancesCommand,
  TerminateInstancesCommand,
} from '@aws-sdk/client-ec2';
import { Account } from './account.ts';
import type { ApiServer } from './api-server.ts';
import { Child, type ChildOptions } from './child.ts';
import { Cluster } from './cluster.ts';
import { buildNetwork, clusterTag, tagged, ZONES, type Network } from './network.ts';
import type { AwsProxy } from './proxy.ts';
import type { Servers } from './servers.ts';

export interface Node {
  name: string;
  instanceId: string;
  interfaceId: string;
  zone: string;
}

export interface WorldOptions {
  nodes?: number;
  clusterName?: string;
}

/** An empty account with one VPC, and an empty cluster whose nodes are instances in it. */
export class World {
  readonly clusterName: string;
  readonly network: Network;
  readonly aws: Account;
  readonly cluster: Cluster;
  readonly proxy: AwsProxy;
  readonly nodes: Node[] = [];
  private children: Child[] = [];

  private constructor(
    servers: Pick<Servers, 'api' | 'proxy'>,
    aws: Account,
    network: Network,
    clusterName: string,
  ) {
    this.cluster = new Cluster(servers.api);
    this.proxy = servers.proxy;
    this.aws = aws;
    this.network = network;
    this.clusterName = clusterName;
  }

  /** Wipes what the servers hold, so close the previous world first. */
  static async create(
    servers: Servers,
    { nodes = 3, clusterName = 'e2e' }: WorldOptions = {},
  ): Promise<World> {
    await servers.api.resume();
    await servers.proxy.reset();
    await Promise.all([servers.moto.reset(), new Cluster(servers.api).empty()]);
    const aws = new Account(servers.proxy.url);
    const world = new World(servers, aws, await buildNetwork(aws.ec2, clusterName), clusterName);
    while (world.nodes.length < nodes) await world.addNode();
    return world;
  }

  /** A second cluster in the VPC, with two nodes in a security group of their own. Its processes end with this world. */
  async addCluster(api: ApiServer, clusterName: string): Promise<World> {
    const { vpcId: VpcId, publicSubnets, privateSubnets } = this.network;
    const TagSpecifications = tagged('security-group', clusterTag(clusterName));
    const group = { VpcId, GroupName: clusterName, Description: 'nodes', TagSpecifications };
    const { GroupId } = await this.aws.ec2.send(new CreateSecurityGroupCommand(group));
    const Resources = [...publicSubnets, ...privateSubnets];
    await this.aws.ec2.send(new CreateTagsCommand({ Resources, Tags: TagSpecifications[0]!.Tags }));
    const world = new World(
      { api, proxy: this.proxy },
      this.aws,
      { ...this.network, nodeGroup: GroupId! },
      clusterName,
    );
    world.children = this.children;
    while (world.nodes.length < 2) await world.addNode();
    return world;
  }

  /** Starts a process whose AWS calls go through the proxy. It ends with the world at the latest. */
  spawn(name: string, command: string, args: string[], options: ChildOptions = {}): Child {
    const env = { AWS_ENDPOINT_URL: this.proxy.url, ...options.env };
    const child = new Child(name, command, args, { ...options, env });
    this.children.push(child);
    return child;
  }

  /** The end of each process's output, to explain a failure. */
  logs(): string {
    return this.children.map((child) => `--- ${child.name}\n${child.tail()}`).join('\n');
  }

  async close(): Promise<void> {
    await Promise.all(this.children.map((child) => child.stop()));
  }

  /** Runs an instance in the next zone, and registers its Node. */
  async addNode({ labels = {}, groups = [this.network.nodeGroup] } = {}): Promise<Node> {
    const index = this.nodes.length % ZONES.length;
    const { Instances } = await this.aws.ec2.send(
      new RunInstancesCommand({
        ImageId: 'ami-12345678',
        MinCount: 1,
        MaxCount: 1,
        SubnetId: this.network.privateSubnets[index],
        SecurityGroupIds: groups,
        TagSpecifications: tagged('instance', clusterTag(this.clusterName)),
      }),
    );
    const instance = Instances![0]!;
    const node = {
      name: instance.PrivateDnsName!,
      instanceId: instance.InstanceId!,
      interfaceId: instance.NetworkInterfaces![0]!.NetworkInterfaceId!,
      zone: ZONES[index]!,
    };
    await this.cluster.send('POST', '/api/v1/nodes', {
      metadata: { name: node.name, labels: { 'topology.kubernetes.io/zone': node.zone, ...labels } },
      spec: { providerID: `aws:///${node.zone}/${node.instanceId}` },
      status: {
        conditions: [{ type: 'Ready', status: 'True' }],
        addresses: [{ type: 'InternalIP', address: instance.PrivateIpAddress }],
        nodeInfo: { kubeletVersion: 'v1.34.3' },
      },
    });
    this.nodes.push(node);
    return node;
  }

  /** Deletes the Node. Its instance keeps running. */
  async removeNode(node: Node): Promise<void> {
    await this.cluster.send('DELETE', `/api/v1/nodes/${node.name}`);
    this.nodes.splice(this.nodes.indexOf(node), 1);
  }

  /** Ends the nodes' instances, as the deletion of a cluster does. */
  async terminate(nodes = this.nodes): Promise<void> {
    const InstanceIds = nodes.map(({ instanceId }) => instanceId);
    await this.aws.ec2.send(new TerminateInstancesCommand({ InstanceIds }));
  }

  /** Everything that a controller could have made, one sorted line each. A new world has none. */
  async leftovers(): Promise<string[]> {
    const groups = await this.aws.securityGroups('vpc-id', [this.network.vpcId]);
    const made = groups.filter(({ GroupName }) => GroupName !== 'default' && GroupName !== 'nodes');
    const rules = groups.find(({ GroupId }) => GroupId === this.network.nodeGroup)!.IpPermissions!;
    return [
      ...(await this.aws.loadBalancers()).map((each) => `load balancer ${each.LoadBalancerName}`),
      ...(await this.aws.classicLoadBalancers()).map(
        (each) => `classic load balancer ${each.LoadBalancerName}`,
      ),
      ...(await this.aws.targetGroups()).map((each) => `target group ${each.TargetGroupName}`),
      ...made.map((each) => `security group ${each.GroupName}`),
      ...rules.flatMap(({ IpProtocol, FromPort, ToPort, IpRanges = [], UserIdGroupPairs = [] }) =>
        [...IpRanges.map(({ CidrIp }) => CidrIp), ...UserIdGroupPairs.map(({ GroupId }) => GroupId)].map(
          (source) => `node rule ${IpProtocol} ${FromPort ?? ''}-${ToPort ?? ''} from ${source}`,
        ),
      ),
    ].toSorted();
  }
}
