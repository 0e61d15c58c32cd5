import { expect, test } from '@jest/globals';
import { isProviderName } from '../../shared/peers/cloud-provider.ts';
import { clustersIn, isGeneratedFor } from '../../shared/model/cluster-tags.ts';
import { ownerOf } from '../../shared/peers/owner.ts';
import type { Resource } from '../../shared/model/resources.ts';
import {
  BACKEND,
  BERTHS,
  group,
  MANAGED,
  nlb,
  OWNED,
  providerNameOf,
  PROVIDERS,
  stack,
  targetGroup,
} from './builders.ts';

const LBC = 'load-balancer-controller';
const ALB = { type: 'application' };
const ingress = (role: string, name?: string) => stack(role, 'ingress.k8s.aws', name);
const auto = (prefix: string, type = '') => ({
  'eks:eks-cluster-name': 'prod',
  [`${prefix}.eks.amazonaws.com${type}/stack`]: 'shop/web',
  [`${prefix}.eks.amazonaws.com${type}/resource`]: 'LoadBalancer',
});
const classicGroup = (name: string, description: string) => group(name, OWNED, { description });
const DESCRIBED = 'Security group for Kubernetes ELB a12 (shop/web)';

function describeOwner(resource: Resource) {
  const owner = ownerOf(resource);
  if (!owner) return 'nobody';
  const { controller, cluster, object, exemption } = owner;
  return `${controller} ${cluster.name} ${object ? `${object.kind} ${object.name}` : 'shared'}${exemption ? ', exempt' : ''}`;
}

// prettier-ignore
test.each<[string, Resource, string]>([
  ['no tags', nlb('x'), 'nobody'],
  ["berth's tags", nlb('x', BERTHS), 'berth prod Service shop/web'],
  ["berth's tags without a uid", nlb('x', { 'berth/cluster': 'prod', 'berth/service': 'shop/web', ...PROVIDERS }), 'nobody'],
  ["berth's tags with no Service's name", nlb('x', { ...BERTHS, 'berth/service': 'web' }), 'nobody'],
  ["berth's tags and a cluster tag", nlb('x', { ...BERTHS, ...OWNED }), 'berth prod Service shop/web'],
  ["berth's tags and another's", nlb('x', { ...BERTHS, ...PROVIDERS }), 'berth prod Service shop/web, exempt'],

  ["a Service's NLB", nlb('x', stack('LoadBalancer')), `${LBC} prod Service shop/web`],
  ["an ALB with a Service's tags", nlb('x', stack('LoadBalancer'), ALB), `${LBC} prod shared, exempt`],
  ["an NLB with a front NLB's role for a Service", nlb('x', stack('FrontendNlb')), `${LBC} prod shared, exempt`],
  ["an NLB with a target group's role", nlb('x', stack('shop/web:80')), `${LBC} prod shared, exempt`],
  ["a Service's target group", targetGroup('x', stack('shop/web:80')), `${LBC} prod Service shop/web`],
  ["a target group with another's role", targetGroup('x', stack('shop/api:80')), `${LBC} prod shared, exempt`],
  ["a Service's group", group('x', stack('ManagedLBSecurityGroup')), `${LBC} prod Service shop/web`],
  ['a group with another role', group('x', stack('shop/web:80')), 'nobody'],
  ['a Service with a dot in its name', nlb('x', stack('LoadBalancer', undefined, 'shop/a.b')), `${LBC} prod shared, exempt`],
  ['the backend group', group('x', BACKEND), `${LBC} prod shared`],
  ["a target group with the backend group's tags", targetGroup('x', BACKEND), `${LBC} prod shared, exempt`],
  ["the backend group's role alone", group('x', { ...OWNED, 'elbv2.k8s.aws/resource': 'backend-sg' }), 'nobody'],
  ["a group with the controller's cluster tag alone", group('x', { 'elbv2.k8s.aws/cluster': 'prod' }), 'nobody'],

  ["an Ingress's ALB", nlb('x', ingress('LoadBalancer'), ALB), `${LBC} prod Ingress shop/web`],
  ["an Ingress's front NLB", nlb('x', ingress('FrontendNlb', 'shop/a.b-c')), `${LBC} prod Ingress shop/a.b-c`],
  ["an IngressGroup's target group", targetGroup('x', ingress('shop/ui-web:80', '0.a')), `${LBC} prod IngressGroup 0.a`],
  ["an Ingress's ALB with another role", nlb('x', ingress('80'), ALB), `${LBC} prod Ingress shop/web, exempt`],
  ["an Ingress's target group with no role", targetGroup('x', ingress('')), `${LBC} prod Ingress shop/web, exempt`],
  ['an Ingress in three parts', nlb('x', ingress('LoadBalancer', 'a/b/c')), `${LBC} prod shared, exempt`],
  ['an Ingress that starts badly', nlb('x', ingress('LoadBalancer', 'shop/-a')), `${LBC} prod shared, exempt`],
  ['an Ingress that ends badly', nlb('x', ingress('LoadBalancer', 'shop/a b')), `${LBC} prod shared, exempt`],
  ["a Gateway's NLB", nlb('x', stack('LoadBalancer', 'gateway.k8s.aws.nlb')), `${LBC} prod Gateway shop/web`],
  ['a Gateway with no namespace', nlb('x', stack('LoadBalancer', 'gateway.k8s.aws.alb', 'web')), `${LBC} prod shared, exempt`],
  ['two objects', nlb('x', { ...stack('LoadBalancer'), ...ingress('LoadBalancer') }), `${LBC} prod Ingress shop/web, exempt`],
  ["a Global Accelerator's", nlb('x', stack('LoadBalancer', 'aga.k8s.aws')), `${LBC} prod Global Accelerator shop/web, exempt`],
  ['keys that only resemble a stack', nlb('x', { ...stack('LoadBalancer'), 'my-ingress.a/stack': 'b', 'ingress.a/stacks': 'b' }), `${LBC} prod Service shop/web`],
  ["Auto Mode's NLB", nlb('x', auto('service')), 'auto-mode prod Service shop/web'],
  ["Auto Mode's ALB", nlb('x', auto('ingress'), ALB), 'auto-mode prod Ingress shop/web'],
  ["Auto Mode's NLB for a Gateway", nlb('x', auto('gateway', '.nlb')), 'auto-mode prod Gateway shop/web'],
  ["Auto Mode's ALB for a Gateway", nlb('x', auto('gateway', '.alb'), ALB), 'auto-mode prod Gateway shop/web'],

  ["the provider's NLB", nlb('x', PROVIDERS), 'cloud-provider prod Service shop/web'],
  ["the provider's Classic", nlb('x', PROVIDERS, { type: 'classic' }), 'cloud-provider prod Service shop/web'],
  ["an ALB with the provider's tags", nlb('x', PROVIDERS, ALB), 'cloud-provider prod shared, exempt'],
  ['one that a cluster owns and another shares', nlb('x', { 'kubernetes.io/cluster/dev': 'shared', ...PROVIDERS }), 'cloud-provider prod Service shop/web, exempt'],
  ["a Classic's group", classicGroup('k8s-elb-a12', DESCRIBED), 'cloud-provider prod Service shop/web'],
  ['its description under another name', classicGroup('copy', DESCRIBED), 'nobody'],
  ['more before its description', classicGroup('k8s-elb-a12', `Copy of ${DESCRIBED}`), 'nobody'],
  ['more after its description', classicGroup('k8s-elb-a12', `${DESCRIBED} copy`), 'nobody'],
  ["an NLB's group that says what it was for", group('x', { ...OWNED, 'berth/made-for': 'shop/web' }, { description: MANAGED }), 'cloud-provider prod Service shop/web'],
  ['one that does not', group('x', OWNED, { description: MANAGED }), 'cloud-provider prod shared, exempt'],
  ["the nodes' group, whatever else it says", group('x', { ...PROVIDERS, 'berth/made-for': 'shop/web' }), 'nobody'],
])('%s', (_, resource, owner) => {
  expect(describeOwner(resource)).toBe(owner);
});

test('an owner lists the further clusters that the tags name, and the reason names them all', () => {
  expect(
    ownerOf(nlb('x', { ...PROVIDERS, KubernetesCluster: 'prod', 'eks:cluster-name': 'dev', Name: 'x' })),
  ).toMatchObject({
    otherClusters: ['dev'],
    exemption: 'it is tagged for the cluster prod and the cluster dev',
  });
  expect(clustersIn({ Name: 'kubernetes.io/cluster/x' })).toEqual([]);
});

test.each([
  ['k8s-kubesyst-ingressn-01', 'kube-system/ingress-nginx', true],
  ['k8s-shop-uiv2-01', 'shop/ui.v2', true],
  ['k8s-averylonggroupnam-01', 'a-very-long-group-name', true],
  ['k8s-shop-webs-01', 'shop/web', false],
])('%s is generated for %s: %s', (name, object, generated) => {
  expect(isGeneratedFor(name, object)).toBe(generated);
});

test("the provider's names are exactly an a and 31 hexadecimal digits", () => {
  const name = providerNameOf(1);
  expect([name, `x${name}`, `${name}1`, 'a1'].map(isProviderName)).toEqual([true, false, false, false]);
});
