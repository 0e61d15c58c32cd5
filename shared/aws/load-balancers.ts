import {
  CreateLoadBalancerCommand,
  DeleteLoadBalancerCommand,
  DescribeLoadBalancersCommand,
  type IpAddressType,
  type LoadBalancer as SdkLoadBalancer,
  type SubnetMapping as SdkSubnetMapping,
  SetIpAddressTypeCommand,
  SetSecurityGroupsCommand,
  SetSubnetsCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { asBlocked, Failure } from '../core/failure.ts';
import { type Attempts, UNTIL_VISIBLE } from '../core/retry.ts';
import type { LoadBalancer, SubnetMapping } from '../model/aws.ts';
import type { DesiredLoadBalancer } from '../model/desired.ts';
import { allPages, type Aws, call, unlessGone } from './call.ts';
import { toPairs } from './pairs.ts';

/** CreateLoadBalancer and SetSubnets get a token every five seconds, so a retry in place is wasted. */
const SCARCE: Attempts = { ...UNTIL_VISIBLE, throttled: 1 };

function toLoadBalancer(found: SdkLoadBalancer): LoadBalancer {
  return {
    arn: found.LoadBalancerArn ?? '',
    name: found.LoadBalancerName ?? '',
    type: found.Type ?? 'application',
    vpcId: found.VpcId ?? '',
    dnsName: (found.DNSName ?? '').toLowerCase(),
    scheme: found.Scheme ?? 'internet-facing',
    state: found.State?.Code ?? 'provisioning',
    stateReason: found.State?.Reason,
    createdAt: found.CreatedTime?.getTime() ?? 0,
    ipAddressType: found.IpAddressType ?? 'ipv4',
    ipv6SourceNat: found.EnablePrefixForIpv6SourceNat === 'on',
    subnetMappings: (found.AvailabilityZones ?? []).map(
      ({ SubnetId = '', ZoneName = '', LoadBalancerAddresses = [], SourceNatIpv6Prefixes }) => ({
        subnetId: SubnetId,
        zone: ZoneName,
        allocationId: LoadBalancerAddresses.find((each) => each.AllocationId)?.AllocationId,
        privateIpv4: LoadBalancerAddresses.find((each) => each.PrivateIPv4Address)?.PrivateIPv4Address,
        ipv6: LoadBalancerAddresses.find((each) => each.IPv6Address)?.IPv6Address,
        sourceNatPrefix: SourceNatIpv6Prefixes?.[0],
      }),
    ),
    securityGroups: found.SecurityGroups ?? [],
    filtersPrivateLink: found.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic !== 'off',
  };
}

function toMapping({
  subnetId,
  allocationId,
  privateIpv4,
  ipv6,
  sourceNatPrefix,
}: SubnetMapping): SdkSubnetMapping {
  return {
    SubnetId: subnetId,
    AllocationId: allocationId,
    // AWS also reports a private address beside an Elastic IP, but takes only one of them.
    PrivateIPv4Address: allocationId ? undefined : privateIpv4,
    IPv6Address: ipv6,
    SourceNatIpv6Prefix: sourceNatPrefix,
  };
}

/** The whole region's: ELB has no filter, and names are unique across VPCs. */
export async function listLoadBalancers(aws: Aws): Promise<LoadBalancer[]> {
  const pages = await allPages(
    aws,
    aws.elb,
    (Marker) => new DescribeLoadBalancersCommand({ PageSize: 400, Marker }),
  );
  return pages.flatMap((page) => page.LoadBalancers ?? []).map(toLoadBalancer);
}

/** Success may return an NLB that was already there. The caller must check its tags. */
export async function createLoadBalancer(
  aws: Aws,
  spec: DesiredLoadBalancer,
  groups: string[],
): Promise<LoadBalancer> {
  const command = new CreateLoadBalancerCommand({
    Name: spec.name,
    Type: 'network',
    Scheme: spec.scheme,
    IpAddressType: spec.ipAddressType,
    EnablePrefixForIpv6SourceNat: spec.ipv6SourceNat ? 'on' : undefined,
    SubnetMappings: spec.subnetMappings.map(toMapping),
    SecurityGroups: groups,
    Tags: toPairs(spec.tags),
  });
  const [created] = (await call(aws, aws.elb, command, SCARCE)).LoadBalancers ?? [];
  if (!created) throw new Failure('transient', 'CreateLoadBalancer returned nothing');
  return toLoadBalancer(created);
}

export async function setSecurityGroups(
  aws: Aws,
  arn: string,
  groups: string[],
  filtersPrivateLink: boolean,
): Promise<void> {
  const command = new SetSecurityGroupsCommand({
    LoadBalancerArn: arn,
    SecurityGroups: groups,
    EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: filtersPrivateLink ? 'on' : 'off',
  });
  await call(aws, aws.elb, command, UNTIL_VISIBLE);
}

export async function setSubnets(
  aws: Aws,
  arn: string,
  subnetMappings: SubnetMapping[],
  ipv6SourceNat?: boolean,
): Promise<void> {
  const command = new SetSubnetsCommand({
    LoadBalancerArn: arn,
    SubnetMappings: subnetMappings.map(toMapping),
    EnablePrefixForIpv6SourceNat: ipv6SourceNat === undefined ? undefined : ipv6SourceNat ? 'on' : 'off',
  });
  try {
    await call(aws, aws.elb, command, SCARCE);
  } catch (error) {
    // Leaving a zone takes minutes, and AWS may refuse the next change meanwhile. Giving up would lose the zone.
    throw asBlocked(error);
  }
}

export async function setIpAddressType(aws: Aws, arn: string, type: string): Promise<void> {
  const command = new SetIpAddressTypeCommand({ LoadBalancerArn: arn, IpAddressType: type as IpAddressType });
  await call(aws, aws.elb, command, UNTIL_VISIBLE);
}

export async function deleteLoadBalancer(aws: Aws, arn: string): Promise<void> {
  await unlessGone(call(aws, aws.elb, new DeleteLoadBalancerCommand({ LoadBalancerArn: arn })));
}
