import type { Account } from './account.ts';
import { nthAddress } from './addresses.ts';
import type { Tags } from './records.ts';

export interface Layout {
  vpcId: string;
  zones: string[];
  /** Subnet ids, in the order of `zones`. */
  publicSubnets: string[];
  privateSubnets: string[];
  /** The nodes' security group. */
  nodeGroupId: string;
}

const handedOut = new WeakMap<Account, Map<string, number>>();

/** An address of the range that was never handed out before. */
export function freeAddress(aws: Account, cidr: string) {
  const counts = handedOut.get(aws) ?? new Map<string, number>();
  const count = counts.get(cidr) ?? 0;
  handedOut.set(aws, counts.set(cidr, count + 1));
  return nthAddress(cidr, 256 + count);
}

/** A dual-stack VPC as eksctl lays it out: a public and a private subnet in each of three zones. */
export function addVpc(aws: Account, clusterName: string): Layout {
  const vpcId = aws.newId('vpc');
  const [v4, v6] = [`10.${aws.vpcs.size}`, `2001:db8:${aws.vpcs.size + 1}`];
  aws.vpcs.put({ id: vpcId, tags: {}, cidr: `${v4}.0.0/16`, ipv6Cidr: `${v6}::/56` });
  const zones = ['a', 'b', 'c'].map((letter) => aws.region + letter);
  if (aws.zones.length === 0) {
    aws.zones.push(
      ...zones.map((name, i) => ({ name, id: `use1-az${i + 1}`, type: 'availability-zone' as const })),
    );
  }
  const clusterTag = `kubernetes.io/cluster/${clusterName}`;

  const addTier = (tier: string, first: number, role: string, gateway: string) => {
    const subnetIds = zones.map((zone, i) => {
      const tags: Tags = { Name: `${tier}-${zone.at(-1)}`, [role]: '1', [clusterTag]: 'shared' };
      const ranges = { cidr: `${v4}.${(first + i) * 32}.0/19`, ipv6Cidr: `${v6}:${first + i + 1}::/64` };
      return aws.subnets.put({ id: aws.newId('subnet'), tags, vpcId, zone, ...ranges, freeAddresses: 8000 })
        .id;
    });
    aws.routeTables.put({ id: aws.newId('rtb'), tags: {}, vpcId, main: false, subnetIds, gateway });
    return subnetIds;
  };
  const publicSubnets = addTier('public', 0, 'kubernetes.io/role/elb', aws.newId('igw'));
  const privateSubnets = addTier('private', 3, 'kubernetes.io/role/internal-elb', aws.newId('nat'));
  aws.routeTables.put({ id: aws.newId('rtb'), tags: {}, vpcId, main: true, subnetIds: [] });

  const nodeGroupId = addNodeGroup(aws, vpcId, `${clusterName}-nodes`, { [clusterTag]: 'owned' });
  return { vpcId, zones, publicSubnets, privateSubnets, nodeGroupId };
}

/** A group whose members can talk to each other. */
export function addNodeGroup(aws: Account, vpcId: string, name: string, tags: Tags) {
  const id = aws.newId('sg');
  const ingress = [{ protocol: '-1', peer: id, description: 'Nodes to each other' }];
  const egress = [{ protocol: '-1', peer: '0.0.0.0/0' }];
  return aws.securityGroups.put({ id, name, description: 'Kubernetes nodes', vpcId, tags, ingress, egress })
    .id;
}
