import * as ec2 from '@aws-sdk/client-ec2';
import { REGION } from './moto.ts';

export const ZONES = ['a', 'b', 'c'].map((letter) => REGION + letter);

export interface Network {
  vpcId: string;
  /** One per zone, in the order of `ZONES`. */
  publicSubnets: string[];
  privateSubnets: string[];
  nodeGroup: string;
}

export function tagged(ResourceType: ec2.ResourceType, tags: Record<string, string>): ec2.TagSpecification[] {
  return [{ ResourceType, Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })) }];
}

export function clusterTag(clusterName: string): Record<string, string> {
  return { [`kubernetes.io/cluster/${clusterName}`]: 'owned' };
}

/** A VPC as eksctl lays it out: a public and a private subnet in each of three zones. */
export async function buildNetwork(
  client: ec2.EC2Client,
  clusterName: string,
  zones = ZONES,
  vpcTags: Record<string, string> = { Name: clusterName },
): Promise<Network> {
  const vpc = new ec2.CreateVpcCommand({
    CidrBlock: '10.0.0.0/16',
    TagSpecifications: tagged('vpc', vpcTags),
  });
  const VpcId = (await client.send(vpc)).Vpc!.VpcId!;

  async function subnets(role: string, firstOctet: number): Promise<string[]> {
    const tags = { ...clusterTag(clusterName), [`kubernetes.io/role/${role}`]: '1' };
    const made = zones.map((AvailabilityZone, index) =>
      client.send(
        new ec2.CreateSubnetCommand({
          VpcId,
          AvailabilityZone,
          CidrBlock: `10.0.${firstOctet + index}.0/24`,
          TagSpecifications: tagged('subnet', tags),
        }),
      ),
    );
    return (await Promise.all(made)).map(({ Subnet }) => Subnet!.SubnetId!);
  }

  const publicSubnets = await subnets('elb', 0);
  const privateSubnets = await subnets('internal-elb', 10);
  await routeToInternet(client, VpcId, publicSubnets, vpcTags);
  const { GroupId } = await client.send(
    new ec2.CreateSecurityGroupCommand({
      VpcId,
      GroupName: 'nodes',
      Description: 'nodes',
      TagSpecifications: tagged('security-group', clusterTag(clusterName)),
    }),
  );
  return { vpcId: VpcId, publicSubnets, privateSubnets, nodeGroup: GroupId! };
}

async function routeToInternet(
  client: ec2.EC2Client,
  VpcId: string,
  subnets: string[],
  tags: Record<string, string>,
): Promise<void> {
  const gateway = new ec2.CreateInternetGatewayCommand({
    TagSpecifications: tagged('internet-gateway', tags),
  });
  const { InternetGatewayId } = (await client.send(gateway)).InternetGateway!;
  await client.send(new ec2.AttachInternetGatewayCommand({ InternetGatewayId, VpcId }));
  const { RouteTableId } = (await client.send(new ec2.CreateRouteTableCommand({ VpcId }))).RouteTable!;
  await client.send(
    new ec2.CreateRouteCommand({
      RouteTableId,
      DestinationCidrBlock: '0.0.0.0/0',
      GatewayId: InternetGatewayId,
    }),
  );
  for (const SubnetId of subnets) {
    await client.send(new ec2.AssociateRouteTableCommand({ RouteTableId, SubnetId }));
  }
}
