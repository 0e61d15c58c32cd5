import * as ec2 from '@aws-sdk/client-ec2';
import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import type { World } from './world.ts';

/** An NLB that no controller owns. Its port 80 leads to the target group of the same name, which accepts `service`. */
export async function ownersNlb({ aws, network, clusterName }: World, Name: string, service: string) {
  const { vpcId: VpcId, publicSubnets: Subnets } = network;
  const { GroupId } = await aws.ec2.send(
    new ec2.CreateSecurityGroupCommand({ VpcId, GroupName: Name, Description: Name }),
  );
  const IpPermissions = [
    { IpProtocol: 'tcp', FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: '0.0.0.0/0' }] },
  ];
  await aws.ec2.send(new ec2.AuthorizeSecurityGroupIngressCommand({ GroupId, IpPermissions }));
  const { LoadBalancers } = await aws.elb.send(
    new elb.CreateLoadBalancerCommand({ Name, Type: 'network', Subnets, SecurityGroups: [GroupId!] }),
  );
  const Tags = [{ Key: 'berth/accepts', Value: `${clusterName}/default/${service}` }];
  const { TargetGroups } = await aws.elb.send(
    new elb.CreateTargetGroupCommand({
      Name,
      VpcId,
      Protocol: 'TCP',
      Port: 80,
      TargetType: 'instance',
      Tags,
    }),
  );
  const [{ LoadBalancerArn }, group] = [LoadBalancers![0]!, TargetGroups![0]!];
  const { TargetGroupArn } = group;
  const DefaultActions = [{ Type: 'forward' as const, TargetGroupArn }];
  await aws.elb.send(
    new elb.CreateListenerCommand({ LoadBalancerArn, Protocol: 'TCP', Port: 80, DefaultActions }),
  );

  return {
    arn: TargetGroupArn!,
    targets: () => aws.targets(group),
    async remove() {
      await aws.elb.send(new elb.DeleteLoadBalancerCommand({ LoadBalancerArn }));
      await aws.elb.send(new elb.DeleteTargetGroupCommand({ TargetGroupArn }));
      await aws.ec2.send(new ec2.DeleteSecurityGroupCommand({ GroupId }));
    },
  };
}

/** A target group for pods in a peered VPC, which accepts `service`. No listener names it. */
export async function peeredGroup({ aws, network, clusterName }: World, Name: string, service: string) {
  const { VpcId } = (await aws.ec2.send(new ec2.CreateVpcCommand({ CidrBlock: '10.9.0.0/16' }))).Vpc!;
  const { VpcPeeringConnection } = await aws.ec2.send(
    new ec2.CreateVpcPeeringConnectionCommand({ VpcId, PeerVpcId: network.vpcId }),
  );
  const { VpcPeeringConnectionId } = VpcPeeringConnection!;
  await aws.ec2.send(new ec2.AcceptVpcPeeringConnectionCommand({ VpcPeeringConnectionId }));
  const Tags = [{ Key: 'berth/accepts', Value: `${clusterName}/default/${service}` }];
  const { TargetGroups } = await aws.elb.send(
    new elb.CreateTargetGroupCommand({ Name, VpcId, Protocol: 'TCP', Port: 80, TargetType: 'ip', Tags }),
  );
  const group = TargetGroups![0]!;
  return {
    targets: () => aws.targets(group),
    remove: () => aws.elb.send(new elb.DeleteTargetGroupCommand({ TargetGroupArn: group.TargetGroupArn })),
  };
}
