import { AuthorizeSecurityGroupIngressCommand, CreateSecurityGroupCommand } from '@aws-sdk/client-ec2';
import {
  CreateLoadBalancerCommand,
  CreateTargetGroupCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { expect } from '@jest/globals';
import { startLegacyController } from '../harness/controllers.ts';
import { legacyService } from '../harness/manifests.ts';
import { tagged } from '../harness/network.ts';
import { until } from '../harness/until.ts';
import type { World } from '../harness/world.ts';

/** Has Kubernetes 1.25's own controller serve these Services, and stops it. */
export async function serveByProvider(world: World, kinds: Record<string, 'nlb' | 'classic'>): Promise<void> {
  const controller = startLegacyController(world);
  for (const [name, kind] of Object.entries(kinds)) {
    await world.cluster.createService(legacyService(name, kind));
    await until(`${name} to get a hostname`, async () => {
      expect((await world.cluster.service(name)).status!.loadBalancer!.ingress).toBeDefined();
    });
  }
  await controller.stop();
}

/** AWS Load Balancer Controller is not on conda-forge, so this makes what it would, with its tags. */
export async function leaveAsController(
  world: World,
  name: string,
  clusterName = world.clusterName,
): Promise<void> {
  const { aws, network } = world;
  const { vpcId: VpcId, privateSubnets: Subnets, nodeGroup } = network;
  const tags = (resource: string) =>
    tagged('security-group', {
      'elbv2.k8s.aws/cluster': clusterName,
      'service.k8s.aws/stack': `default/${name}`,
      'service.k8s.aws/resource': resource,
    });
  const Name = `k8s-default-${name}-0123456789`;
  const { GroupId } = await aws.ec2.send(
    new CreateSecurityGroupCommand({
      VpcId,
      GroupName: Name,
      Description: '[k8s] Managed SecurityGroup for LoadBalancer',
      TagSpecifications: tags('ManagedLBSecurityGroup'),
    }),
  );
  const UserIdGroupPairs = [{ GroupId, Description: 'elbv2.k8s.aws/targetGroupBinding=shared' }];
  const IpPermissions = [{ IpProtocol: 'tcp', FromPort: 30080, ToPort: 30080, UserIdGroupPairs }];
  await aws.ec2.send(new AuthorizeSecurityGroupIngressCommand({ GroupId: nodeGroup, IpPermissions }));
  const Tags = (resource: string) => tags(resource)[0]!.Tags as { Key: string }[];
  await aws.elb.send(
    new CreateLoadBalancerCommand({
      Name,
      Type: 'network',
      Subnets,
      SecurityGroups: [GroupId!],
      Tags: Tags('LoadBalancer'),
    }),
  );
  await aws.elb.send(
    new CreateTargetGroupCommand({
      Name,
      VpcId,
      Protocol: 'TCP',
      Port: 30080,
      Tags: Tags(`default/${name}:80`),
    }),
  );
}

/** An NLB of each controller's, with a security group whose own tags do not say what it was made for. */
export async function leaveUnlabelledGroups({ aws, network, clusterName }: World): Promise<void> {
  const provider = { [`kubernetes.io/cluster/${clusterName}`]: 'owned' };
  const controller = { 'elbv2.k8s.aws/cluster': clusterName };
  const pairs = [
    {
      group: ['k8s-default-one-0123456789', provider],
      balancer: [`a${'1'.repeat(31)}`, { ...provider, 'kubernetes.io/service-name': 'default/one' }],
    },
    {
      group: [
        `k8s-traffic-${clusterName}-0123456789`,
        { ...controller, 'elbv2.k8s.aws/resource': 'backend-sg' },
      ],
      balancer: [
        'k8s-default-two-0123456789',
        { ...controller, 'service.k8s.aws/stack': 'default/two', 'service.k8s.aws/resource': 'LoadBalancer' },
      ],
    },
  ] as const;
  for (const { group, balancer } of pairs) {
    const { GroupId } = await aws.ec2.send(
      new CreateSecurityGroupCommand({
        VpcId: network.vpcId,
        GroupName: group[0],
        Description: '[k8s] Managed SecurityGroup for LoadBalancer',
        TagSpecifications: tagged('security-group', group[1]),
      }),
    );
    await aws.elb.send(
      new CreateLoadBalancerCommand({
        Name: balancer[0],
        Type: 'network',
        Subnets: network.privateSubnets,
        SecurityGroups: [GroupId!],
        Tags: Object.entries(balancer[1]).map(([Key, Value]) => ({ Key, Value })),
      }),
    );
  }
}
