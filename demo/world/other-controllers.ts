import { toPairs } from '../../shared/aws/pairs.ts';
import type { Tags } from '../../shared/model/tags.ts';
import type { Layout } from './aws/layout.ts';
import { instanceOf, serviceManifest, type Site } from './fixtures.ts';

/** What other controllers make for an object, with their names, tags and rules. A bare name is in `default`. */

export const OWNED = { 'kubernetes.io/cluster/prod': 'owned' };
export const MANAGED = '[k8s] Managed SecurityGroup for LoadBalancer';
const SHARED_RULE = 'elbv2.k8s.aws/targetGroupBinding=shared';

export interface PeerOptions {
  /** Added to, or laid over, the tags of each resource. */
  tags?: Tags;
  name?: string;
  /** The cluster that the tags name, instead of prod. */
  cluster?: string;
  /** Security groups for the load balancer, beside its own. */
  groups?: string[];
  nodePort?: number;
  healthPort?: number;
  targets?: string[];
  protocol?: 'TCP' | 'HTTP';
}

const qualified = (service: string) => (service.includes('/') ? service : `default/${service}`);

export function generated({ cloud }: Site, object: string) {
  const parts = object
    .split('/')
    .map((part, _, all) => part.replaceAll(/[.-]/g, '').slice(0, all.length > 1 ? 8 : 17));
  return ['k8s', ...parts, cloud.hex(10)].join('-');
}

export function addGroup({ cloud }: Site, GroupName: string, Description: string, tags: Tags) {
  const TagSpecifications = [{ ResourceType: 'security-group' as const, Tags: toPairs(tags) }];
  const input = { VpcId: cloud.layout.vpcId, GroupName, Description, TagSpecifications };
  return cloud.ec2.CreateSecurityGroup(input).GroupId;
}

/** A rule on the nodes' group. As for the controllers, one that is there already stays as it is. */
export function admit(
  { cloud }: Site,
  source: string,
  protocol: string,
  ports: number[],
  Description?: string,
) {
  const [FromPort, ToPort = FromPort] = ports;
  const GroupId = cloud.layout.nodeGroupId;
  const { ingress } = cloud.securityGroups.get(GroupId)!;
  if (ingress.some((rule) => rule.peer === source && rule.protocol === protocol && rule.from === FromPort)) {
    return;
  }
  const peer = source.startsWith('sg-')
    ? { UserIdGroupPairs: [{ GroupId: source, Description }] }
    : { IpRanges: [{ CidrIp: source, Description }] };
  cloud.ec2.AuthorizeSecurityGroupIngress({
    GroupId,
    IpPermissions: [{ IpProtocol: protocol, FromPort, ToPort, ...peer }],
  });
}

export function addTargetGroup(
  { cloud, cluster }: Site,
  Name: string,
  tags: Tags,
  options: PeerOptions = {},
) {
  const { nodePort = 31000 + cloud.targetGroups.size, healthPort } = options;
  const TargetGroupArn = cloud.elb.CreateTargetGroup({
    Name,
    VpcId: cloud.layout.vpcId,
    Protocol: options.protocol ?? 'TCP',
    Port: nodePort,
    TargetType: options.targets?.[0]?.includes('.') ? 'ip' : 'instance',
    HealthCheckPort: healthPort?.toString(),
    Tags: toPairs(tags),
  }).TargetGroups[0]!.TargetGroupArn;
  const targets = options.targets ?? cluster.nodes().map((node) => instanceOf(node)!);
  if (targets.length > 0) {
    cloud.elb.RegisterTargets({ TargetGroupArn, Targets: targets.map((Id) => ({ Id })) });
  }
  return { arn: TargetGroupArn, nodePort };
}

export function addNlb(
  { cloud }: Site,
  Name: string,
  tags: Tags,
  groups: string[] = [],
  targetGroup?: string,
) {
  const LoadBalancerArn = cloud.elb.CreateLoadBalancer({
    Name,
    Type: 'network',
    Scheme: 'internet-facing',
    Subnets: cloud.layout.publicSubnets,
    SecurityGroups: groups.length > 0 ? groups : undefined,
    Tags: toPairs(tags),
  }).LoadBalancers[0]!.LoadBalancerArn;
  if (targetGroup) {
    const DefaultActions = [{ Type: 'forward' as const, TargetGroupArn: targetGroup }];
    cloud.elb.CreateListener({ LoadBalancerArn, Protocol: 'TCP', Port: 80, DefaultActions });
  }
  return LoadBalancerArn;
}

/** The Service of a peer's load balancer. */
export function addService({ cluster }: Site, name: string, spec: object = {}) {
  cluster.apply(serviceManifest(name, { loadBalancerClass: undefined, ...spec }));
}

export function backendGroup(site: Site, cluster = 'prod') {
  const name = `k8s-traffic-${cluster}-0123456789`;
  const tags = { 'elbv2.k8s.aws/cluster': cluster, 'elbv2.k8s.aws/resource': 'backend-sg' };
  const id =
    site.cloud.securityGroups.find((group) => group.name === name)?.id ??
    addGroup(site, name, '[k8s] Shared Backend SecurityGroup for LoadBalancer', tags);
  admit(site, id, 'tcp', [30000, 32767], SHARED_RULE);
  return id;
}

export function controllerTags(service: string, role: string, cluster = 'prod'): Tags {
  return {
    'elbv2.k8s.aws/cluster': cluster,
    'service.k8s.aws/stack': qualified(service),
    'service.k8s.aws/resource': role,
  };
}

function stack(site: Site, service: string, tagsFor: (role: string) => Tags, options: PeerOptions) {
  const tags = (role: string) => ({ ...tagsFor(role), ...options.tags });
  const group = addGroup(site, generated(site, qualified(service)), MANAGED, tags('ManagedLBSecurityGroup'));
  const targetGroup = addTargetGroup(
    site,
    generated(site, qualified(service)),
    tags(`${qualified(service)}:80`),
    options,
  ).arn;
  const name = options.name ?? generated(site, qualified(service));
  const arn = addNlb(site, name, tags('LoadBalancer'), [group, ...(options.groups ?? [])], targetGroup);
  return { arn, name, group, targetGroup };
}

/** AWS Load Balancer Controller. */
export function controllerNlb(site: Site, service: string, options: PeerOptions = {}) {
  const groups = options.groups ?? [backendGroup(site, options.cluster)];
  return stack(site, service, (role) => controllerTags(service, role, options.cluster), {
    ...options,
    groups,
  });
}

/** The same account, for making things in another of its VPCs. */
export function inVpc({ cloud, cluster }: Site, layout: Layout): Site {
  const get = (_: unknown, key: keyof Site['cloud']) => {
    const value = key === 'layout' ? layout : cloud[key];
    return typeof value === 'function' ? value.bind(cloud) : value;
  };
  return { cluster, cloud: new Proxy<Site['cloud']>(cloud, { get }) };
}

/** Puts a load balancer's DNS name in a Service's status. `id` is an ARN, or a Classic load balancer's name. */
export function publish({ cloud, cluster }: Site, service: string, id: string) {
  const { hostname } = cloud.loadBalancers.get(id) ?? cloud.classicLoadBalancers.get(id)!;
  cluster.put('services', {
    ...cluster.service(service)!,
    status: { loadBalancer: { ingress: [{ hostname }] } },
  });
}

export function autoModeNlb(site: Site, service: string) {
  const tagsFor = (role: string) => ({
    'eks:eks-cluster-name': 'prod',
    'service.eks.amazonaws.com/stack': qualified(service),
    'service.eks.amazonaws.com/resource': role,
  });
  return stack(site, service, tagsFor, {});
}

const ownedBy = ({ cluster = 'prod' }: PeerOptions) => ({ [`kubernetes.io/cluster/${cluster}`]: 'owned' });

function provider({ cloud, cluster }: Site, service: string, options: PeerOptions) {
  const uid = cluster.service(service)?.metadata.uid?.replaceAll('-', '') ?? cloud.hex(32);
  const tags = { ...ownedBy(options), 'kubernetes.io/service-name': qualified(service), ...options.tags };
  return { name: options.name ?? `a${uid.slice(0, 31)}`, tags };
}

/** The cloud provider's NLB. With `managed` it has a security group, as newer releases can give it. */
export function providerNlb(site: Site, service: string, options: PeerOptions & { managed?: boolean } = {}) {
  const { name, tags } = provider(site, service, options);
  const { arn: targetGroup, nodePort } = addTargetGroup(
    site,
    generated(site, qualified(service)),
    tags,
    options,
  );
  const groups = options.managed
    ? [addGroup(site, generated(site, qualified(service)), MANAGED, ownedBy(options))]
    : [];
  const arn = addNlb(site, name, tags, groups, targetGroup);
  admit(site, '0.0.0.0/0', 'tcp', [nodePort], `kubernetes.io/rule/nlb/client=${name}`);
  admit(
    site,
    '10.0.0.0/16',
    'tcp',
    [options.healthPort ?? nodePort],
    `kubernetes.io/rule/nlb/health=${name}`,
  );
  admit(site, '0.0.0.0/0', 'icmp', [3, 4], 'kubernetes.io/rule/nlb/mtu');
  return { arn, name, targetGroup, nodePort };
}

export function providerClassic(site: Site, service: string, options: PeerOptions = {}) {
  const { name, tags } = provider(site, service, options);
  const description = `Security group for Kubernetes ELB ${name} (${qualified(service)})`;
  const group = addGroup(site, `k8s-elb-${name}`, description, ownedBy(options));
  site.cloud.classic.CreateLoadBalancer({
    LoadBalancerName: name,
    Listeners: [],
    Subnets: site.cloud.layout.publicSubnets,
    SecurityGroups: [group, ...(options.groups ?? [])],
    Tags: toPairs(tags),
  });
  site.cloud.classicLoadBalancers.update(name, { instanceIds: options.targets ?? [] });
  admit(site, group, '-1', []);
  return { name, group };
}
