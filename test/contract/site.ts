import {
  DescribeSecurityGroupsCommand,
  type EC2Client,
  RevokeSecurityGroupEgressCommand,
} from '@aws-sdk/client-ec2';
import type { Aws } from '../../shared/aws/call.ts';
import { createListener } from '../../shared/aws/listeners.ts';
import { createLoadBalancer, listLoadBalancers } from '../../shared/aws/load-balancers.ts';
import { createSecurityGroup, listSecurityGroups } from '../../shared/aws/security-groups.ts';
import { createTargetGroup, listTargetGroups } from '../../shared/aws/target-groups.ts';
import type { HealthCheck, SubnetMapping } from '../../shared/model/aws.ts';
import type { Backend } from '../../shared/model/backend.ts';
import type { DesiredLoadBalancer, DesiredTargetGroup } from '../../shared/model/desired.ts';

/** What each cloud gives a case: berth's access to it, and a VPC with three zones and one node group. */
export interface Site {
  aws: Aws;
  /** Ends every name. ELB's names belong to the whole region, and a create may return what has the name. */
  suffix: string;
  /** The private subnets. */
  subnetMappings: SubnetMapping[];
  publicSubnets: string[];
  nodeGroup: string;
  /** A running instance in the node group, and a pod's address on its interface. */
  launch(): Promise<{ id: string; podAddress: string }>;
  certificate(): Promise<string>;
  elasticIp(): Promise<string>;
}

export type Cases = Record<string, (site: Site) => Promise<void>>;

/** Thrown when a cloud gives no chance to find out. */
export class CannotTell extends Error {}

const POLL_MS = 2000;
const POLLS = 450;

/** Asks again for up to a quarter of an hour, until the answer is not undefined. */
export async function poll<T>({ aws }: Site, what: string, ask: () => Promise<T | undefined>): Promise<T> {
  for (let count = 0; count < POLLS; count++) {
    const answer = await ask();
    if (answer !== undefined) return answer;
    await aws.clock.sleep(POLL_MS);
  }
  throw new CannotTell(`waited too long for ${what}`);
}

export const TAGS = { 'berth/cluster': 'prod', team: 'a b=c@d' };

export const TCP_CHECK: HealthCheck = {
  protocol: 'TCP',
  port: 'traffic-port',
  interval: 10,
  timeout: 10,
  healthyThreshold: 3,
  unhealthyThreshold: 3,
};

export function securityGroup({ aws, suffix }: Site, name = 'front') {
  return createSecurityGroup(aws, name + suffix, 'for a test', TAGS);
}

/** As somebody at the console might. */
export async function revokeEgress(ec2: EC2Client, GroupId: string): Promise<void> {
  const { SecurityGroups } = await ec2.send(new DescribeSecurityGroupsCommand({ GroupIds: [GroupId] }));
  const IpPermissions = SecurityGroups![0]!.IpPermissionsEgress;
  await ec2.send(new RevokeSecurityGroupEgressCommand({ GroupId, IpPermissions }));
}

export async function findGroup({ aws }: Site, id: string) {
  return (await listSecurityGroups(aws)).find((group) => group.id === id);
}

export async function loadBalancer(
  site: Site,
  changes: Partial<DesiredLoadBalancer> = {},
  groups?: string[],
) {
  const spec: DesiredLoadBalancer = {
    scheme: 'internal',
    ipAddressType: 'ipv4',
    ipv6SourceNat: false,
    subnetMappings: site.subnetMappings,
    filtersPrivateLink: true,
    attributes: {},
    tags: TAGS,
    ...changes,
    name: (changes.name ?? 'web') + site.suffix,
  };
  const made = await createLoadBalancer(site.aws, spec, groups ?? [(await securityGroup(site)).id]);
  await poll(site, 'a load balancer to be provisioned', async () => {
    const { state = 'provisioning' } = (await findLoadBalancer(site, made.arn)) ?? {};
    return state === 'provisioning' ? undefined : state;
  });
  return made;
}

/** The site's own. The region may hold others. */
export async function loadBalancers({ aws }: Pick<Site, 'aws'>) {
  return (await listLoadBalancers(aws)).filter(({ vpcId }) => vpcId === aws.vpcId);
}

export async function targetGroups({ aws }: Pick<Site, 'aws'>) {
  return (await listTargetGroups(aws)).filter(({ vpcId }) => vpcId === aws.vpcId);
}

export async function findLoadBalancer(site: Site, arn: string) {
  return (await loadBalancers(site)).find((each) => each.arn === arn);
}

export function targetGroup({ aws, suffix }: Site, changes: Partial<DesiredTargetGroup & Backend> = {}) {
  const spec = { protocol: 'TCP', port: 30080, targetType: 'instance', ipAddressType: 'ipv4' };
  const rest = { servicePort: 80, healthCheck: TCP_CHECK, attributes: {}, tags: TAGS };
  const asked = { ...spec, ...rest, ...changes, name: (changes.name ?? 'web') + suffix };
  return createTargetGroup(aws, { ...asked, backend: asked } as unknown as DesiredTargetGroup);
}

/** A listener's list of one target group. */
export const only = (targetGroup: string) => [{ targetGroup, weight: 1 }];

export const TCP_80 = { port: 80, protocol: 'TCP', certificates: [] };

/** A load balancer that listens on TCP 80, and the target group behind it. */
export async function chain(site: Site, changes: Partial<DesiredTargetGroup & Backend> = {}) {
  const [balancer, group] = [await loadBalancer(site), await targetGroup(site, changes)];
  return {
    balancer,
    group,
    listener: await createListener(site.aws, balancer.arn, TCP_80, only(group.arn), TAGS),
  };
}
