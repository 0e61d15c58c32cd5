import type { SubnetMapping } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Account } from './account.ts';
import { contains } from './addresses.ts';
import { invalid, refuse } from './errors.ts';
import type { LoadBalancer, Mapping } from './records.ts';
import { freeAddress } from './layout.ts';

type Placed = Pick<LoadBalancer, 'id' | 'scheme' | 'ipAddressType' | 'mappings'>;

export function parseMappings(
  aws: Account,
  balancer: Placed,
  input: { Subnets?: string[]; SubnetMappings?: SubnetMapping[] },
): Mapping[] {
  if (input.Subnets?.length && input.SubnetMappings?.length) {
    invalid('Specify either subnets or subnet mappings');
  }
  const asked: SubnetMapping[] = input.SubnetMappings?.length
    ? input.SubnetMappings
    : (input.Subnets ?? []).map((SubnetId) => ({ SubnetId }));
  if (asked.length === 0) invalid('At least one subnet must be specified');
  const mappings = asked.map((mapping) => parseMapping(aws, balancer, mapping));
  if (new Set(mappings.map(({ zone }) => zone)).size < mappings.length) {
    refuse(
      'InvalidConfigurationRequestException',
      'A load balancer cannot be attached to multiple subnets in the same Availability Zone',
    );
  }
  if (new Set(mappings.map(({ subnetId }) => aws.subnets.get(subnetId)!.vpcId)).size > 1) {
    refuse('InvalidSubnetException', 'The subnets must belong to one VPC');
  }
  return mappings;
}

function parseMapping(aws: Account, balancer: Placed, asked: SubnetMapping): Mapping {
  const { SubnetId, AllocationId, PrivateIPv4Address, IPv6Address } = asked;
  const subnet =
    aws.subnets.get(SubnetId) ??
    refuse('SubnetNotFoundException', `The subnet ID '${SubnetId}' is not valid`);
  const internal = balancer.scheme === 'internal';
  if (aws.zones.find(({ name }) => name === subnet.zone)?.type !== 'availability-zone' || subnet.outpostArn) {
    refuse('AvailabilityZoneNotSupportedException', `The zone ${subnet.zone} is not supported`);
  }
  if (aws.unsupportedSubnets.has(subnet.id)) invalid(`The Availability Zone of ${subnet.id} is constrained`);
  const isNew = !balancer.mappings.some(({ subnetId }) => subnetId === subnet.id);
  if (isNew && subnet.freeAddresses < 8 && !(internal && PrivateIPv4Address)) {
    refuse(
      'InvalidSubnetException',
      `Not enough IP space available in ${subnet.id}. ELB requires at least 8 free IP addresses in each subnet.`,
    );
  }
  if (balancer.ipAddressType === 'dualstack' && !subnet.ipv6Cidr) {
    invalid(`You must specify subnets with an associated IPv6 CIDR block, which ${subnet.id} lacks`);
  }
  if (AllocationId) {
    if (internal) invalid('Elastic IPs are not supported for internal load balancers');
    if (!aws.elasticIps.has(AllocationId)) {
      refuse('AllocationIdNotFoundException', `The allocation ID '${AllocationId}' does not exist`);
    }
    const holds = (other: LoadBalancer) => other.mappings.some((each) => each.allocationId === AllocationId);
    if (aws.loadBalancers.find((other) => other.id !== balancer.id && holds(other))) {
      refuse('ResourceInUseException', `The allocation ID '${AllocationId}' is not available for use`);
    }
  }
  if (PrivateIPv4Address && !(internal && contains(subnet.cidr, PrivateIPv4Address))) {
    invalid(
      `The private address ${PrivateIPv4Address} needs an internal load balancer, and must be in ${subnet.cidr}`,
    );
  }
  if (IPv6Address && !(balancer.ipAddressType === 'dualstack' && contains(subnet.ipv6Cidr!, IPv6Address))) {
    invalid(`The address ${IPv6Address} needs a dualstack load balancer, and must be in the subnet's range`);
  }
  return {
    subnetId: subnet.id,
    zone: subnet.zone,
    allocationId: AllocationId,
    privateAddress: PrivateIPv4Address,
    ipv6Address: IPv6Address,
    sourceNatPrefix: asked.SourceNatIpv6Prefix,
  };
}

export function checkGroups(aws: Account, vpcId: string, ids: string[] = []) {
  for (const id of ids) {
    if (aws.securityGroups.usable(id)?.vpcId !== vpcId) {
      refuse('InvalidSecurityGroupException', `One or more security groups are invalid: '${id}'`);
    }
  }
  if (ids.length > aws.quotas.groupsPerInterface) {
    refuse(
      'InvalidConfigurationRequestException',
      `At most ${aws.quotas.groupsPerInterface} security groups are allowed`,
    );
  }
  return [...new Set(ids)];
}

/** Gives a load balancer one interface in each of its subnets. Those that it no longer needs linger. */
export function placeInterfaces(aws: Account, arn: string, subnetIds: string[], groupIds: string[]) {
  const own = aws.interfaces.all().filter((eni) => eni.loadBalancerArn === arn && eni.goneAt === undefined);
  for (const { id, subnetId } of own) {
    if (subnetIds.includes(subnetId)) aws.interfaces.update(id, { groupIds });
    else aws.interfaces.update(id, { goneAt: aws.clock.now() + aws.timing.interfacesLingerMs });
  }
  const label = arn.split(':loadbalancer/')[1]!;
  for (const subnetId of subnetIds.filter((id) => !own.some((eni) => eni.subnetId === id))) {
    const subnet = aws.subnets.get(subnetId)!;
    aws.interfaces.put({
      id: aws.newId('eni'),
      tags: {},
      vpcId: subnet.vpcId,
      subnetId,
      zone: subnet.zone,
      type: label.startsWith('net/') ? 'network_load_balancer' : 'interface',
      description: `ELB ${label}`,
      groupIds,
      addresses: [freeAddress(aws, subnet.cidr)],
      loadBalancerArn: arn,
    });
  }
}
