// Ingresses and Gateways, and what AWS Load Balancer Controller makes for them.
import { toPairs } from '../../shared/aws/pairs.ts';
import type { Tags } from '../../shared/model/tags.ts';
import type { Site } from './fixtures.ts';
import {
  addGroup,
  addTargetGroup,
  backendGroup,
  generated,
  MANAGED,
  type PeerOptions,
} from './other-controllers.ts';

const PREFIXES = { Ingress: 'ingress.k8s.aws', Gateway: 'gateway.k8s.aws.alb' };

/** AWS Load Balancer Controller's ALB. `object` is `namespace/name`, or an IngressGroup's name. */
export function controllerAlb(
  site: Site,
  object: string,
  options: PeerOptions & { kind?: keyof typeof PREFIXES } = {},
) {
  const { cloud } = site;
  const prefix = PREFIXES[options.kind ?? 'Ingress'];
  const tags = (role: string) => ({
    'elbv2.k8s.aws/cluster': options.cluster ?? 'prod',
    [`${prefix}/stack`]: object,
    [`${prefix}/resource`]: role,
    ...options.tags,
  });
  const generate = () => generated(site, object);
  const group = addGroup(site, generate(), MANAGED, tags('ManagedLBSecurityGroup'));
  const targetGroup = addTargetGroup(site, generate(), tags(`${object}-web:80`), {
    ...options,
    protocol: 'HTTP',
  }).arn;
  const name = options.name ?? generate();
  const { LoadBalancerArn: arn, DNSName: hostname } = cloud.elb.CreateLoadBalancer({
    Name: name,
    Type: 'application',
    Subnets: cloud.layout.publicSubnets,
    SecurityGroups: [group, ...(options.groups ?? [backendGroup(site, options.cluster)])],
    Tags: toPairs(tags('LoadBalancer')),
  }).LoadBalancers[0]!;
  const DefaultActions = [{ Type: 'forward' as const, TargetGroupArn: targetGroup }];
  cloud.elb.CreateListener({ LoadBalancerArn: arn, Protocol: 'HTTP', Port: 80, DefaultActions });
  return { arn, name, hostname, group, targetGroup, tags };
}

export interface IngressOptions {
  kind?: keyof typeof PREFIXES;
  group?: string;
  hostname?: string;
  finalizers?: string[];
  annotations?: Tags;
  className?: string;
}

/** An Ingress or a Gateway, by default with the controller's finalizer. */
export function addIngress({ cluster }: Site, key: string, options: IngressOptions = {}) {
  const { kind = 'Ingress', group, hostname, annotations, className = 'alb' } = options;
  const [namespace, name = ''] = key.split('/');
  const own =
    kind === 'Gateway'
      ? 'gateway.k8s.aws/alb'
      : group
        ? `group.ingress.k8s.aws/${group}`
        : 'ingress.k8s.aws/resources';
  const metadata = { namespace, name, annotations, finalizers: options.finalizers ?? [own] };
  if (kind === 'Gateway') {
    cluster.gatewayApi = true;
    return cluster.put('gateways', {
      metadata,
      status: hostname && { addresses: [{ type: 'Hostname', value: hostname }] },
    });
  }
  const status = { loadBalancer: hostname ? { ingress: [{ hostname }] } : {} };
  return cluster.put('ingresses', { metadata, spec: { ingressClassName: className || undefined }, status });
}
