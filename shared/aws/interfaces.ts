import { DescribeNetworkInterfacesCommand } from '@aws-sdk/client-ec2';
import { allPages, type Aws, inVpc } from './call.ts';

export interface Interface {
  id: string;
  /** The name of the load balancer that ELB made it for. */
  balancer?: string;
  /** The instance that it is attached to, or else its description. */
  holder: string;
}

/** Of the VPC, or those that carry one security group. */
export async function listInterfaces(aws: Aws, groupId?: string): Promise<Interface[]> {
  const Filters = groupId ? inVpc(aws, 'group-id', [groupId]) : inVpc(aws);
  const pages = await allPages(
    aws,
    aws.ec2,
    (NextToken) => new DescribeNetworkInterfacesCommand({ Filters, MaxResults: 1000, NextToken }),
  );
  const found = pages.flatMap((page) => page.NetworkInterfaces ?? []);
  return found.map(({ NetworkInterfaceId = '', Description = '', Attachment }) => ({
    id: NetworkInterfaceId,
    // "ELB net/NAME/ID", or "ELB NAME" for a Classic load balancer.
    balancer: /^ELB (?:\w+\/)?([\w-]+)(?:\/\w+)?$/.exec(Description)?.[1],
    holder: Attachment?.InstanceId ?? (Description || 'no description'),
  }));
}
