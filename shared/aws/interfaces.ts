import { DescribeNetworkInterfacesCommand } from '@aws-sdk/client-ec2';
import { allPages, call, type Aws } from './call.ts';

export interface Interface {
  id: string;
  /** The name of the load balancer that ELB made it for. */
  balancer?: string;
  /** The instance that it is attached to, or else its description. */
  holder: string;
}

/** Of the VPC, or those that carry one security group. */
export async function listInterfaces(aws: Aws, groupId?: string): Promise<Interface[]> {
  const Filters = [
    { Name: 'vpc-id', Values: [aws.vpcId] },
    ...(groupId ? [{ Name: 'group-id', Values: [groupId] }] : []),
  ];
  const found = await allPages(async (NextToken) => {
    const command = new DescribeNetworkInterfacesCommand({ Filters, MaxResults: 1000, NextToken });
    const page = await call(aws, aws.ec2, command);
    return [page.NetworkInterfaces, page.NextToken];
  });
  return found.map(({ NetworkInterfaceId = '', Description = '', Attachment }) => ({
    id: NetworkInterfaceId,
    // "ELB net/NAME/ID", or "ELB NAME" for a Classic load balancer.
    balancer: /^ELB (?:\w+\/)?([\w-]+)(?:\/\w+)?$/.exec(Description)?.[1],
    holder: Attachment?.InstanceId ?? (Description || 'no description'),
  }));
}
