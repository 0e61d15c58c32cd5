import { describe, expect, test } from '@jest/globals';
import type { Rule } from '../../shared/model/aws.ts';
import { backendGroupName, NODE_RULE_DESCRIPTION } from '../../shared/model/names.ts';
import { namesCluster, resourceSets } from '../../shared/orphans/resource-sets.ts';
import { selectorOf } from '../../shared/orphans/selection.ts';
import { asResources, type Resource } from '../../shared/model/resources.ts';
import {
  BACKEND,
  BERTHS,
  group,
  MANAGED,
  nlb,
  OWNED,
  providerNameOf,
  PROVIDERS,
  rule,
  stack,
  targetGroup,
} from './builders.ts';

const [OLD, NEW] = [providerNameOf(1), providerNameOf(2)];
const SHARED_RULE = 'elbv2.k8s.aws/targetGroupBinding=shared';

const nodes = (...ingress: Rule[]) => group('nodes', OWNED, { ingress });
const label = (each: Resource) =>
  each.kind === 'rule'
    ? `${each.rule.source}:${each.rule.from}`
    : each.name.replace(OLD, 'old').replace(NEW, 'new');

/** One line for each set: its object, its resources, and after "for" those that rely on it. */
function setsOf(...all: Resource[]) {
  return resourceSets(all).map(({ owner: { object, exemption }, resources, users }) => {
    const lead = `${object?.name ?? 'shared'}${exemption ? ' exempt' : ''}`;
    return `${lead}: ${resources.map(label).join(' ')}${users.length > 0 ? ` for ${users.map(label).join(' ')}` : ''}`;
  });
}

describe("berth's own", () => {
  const { 'berth/service': _, ...ofCluster } = BERTHS;
  const name = backendGroupName({ name: 'prod', uid: 'u1' });

  test('are one set for each cluster uid and Service, in the order of deletion, with any ARN that one of them has', () => {
    const withArn = targetGroup('tg', { ...BERTHS, 'berth/cluster-arn': 'arn:prod' });
    const all = [
      group('sg', BERTHS),
      withArn,
      nlb('a', BERTHS),
      nlb('b', { ...BERTHS, 'berth/cluster-uid': 'u2' }),
    ];
    expect(setsOf(...all)).toEqual(['shop/web: a tg sg', 'shop/web: b']);
    expect(resourceSets(all)[0]?.owner.cluster.arn).toBe('arn:prod');
  });

  test("stay together if a stranger uses a part, and are all exempt if one has another's tags", () => {
    const stranger = nlb('stranger', {}, { securityGroups: ['sg-sg'] });
    expect(setsOf(nlb('a', BERTHS), group('sg', BERTHS), stranger)).toEqual(['shop/web: a sg']);
    expect(setsOf(nlb('a', { ...BERTHS, ...PROVIDERS }), group('sg', BERTHS))).toEqual([
      'shop/web exempt: a sg',
    ]);
    expect(setsOf(nlb('a', BERTHS), targetGroup('tg', { ...BERTHS, ...PROVIDERS }))).toEqual([
      'shop/web exempt: a tg',
    ]);
  });

  test('take only the node rules that berth wrote, and only with the backend group', () => {
    const rules = nodes(
      rule('sg-backend', NODE_RULE_DESCRIPTION, 1),
      rule('sg-backend', 'mine', 2),
      rule('sg-sg', NODE_RULE_DESCRIPTION, 3),
    );
    const balancer = nlb('a', BERTHS, { securityGroups: ['sg-sg', 'sg-backend'] });
    expect(setsOf(balancer, group('sg', BERTHS), group('backend', ofCluster, { name }), rules)).toEqual([
      'shop/web: a sg',
      `shared: sg-backend:1 ${name} for a`,
    ]);
    expect(setsOf(nlb(name, ofCluster))).toEqual([]);
  });
});

describe("AWS Load Balancer Controller's", () => {
  const balancer = (name: string, securityGroups: string[] = []) =>
    nlb(name, stack('LoadBalancer'), { securityGroups });
  const managed = (name: string, ingress: Rule[] = []) =>
    group(name, stack('ManagedLBSecurityGroup'), { ingress });
  const behind = (name: string, ...balancers: ReturnType<typeof nlb>[]) =>
    targetGroup(name, stack('shop/web:80'), balancers);

  test('take the rules with its description, and leave a rule inside the group itself to go with that', () => {
    const own = managed('k8s-sg', [rule('sg-k8s-sg', SHARED_RULE, 3)]);
    expect(
      setsOf(own, nodes(rule('sg-k8s-sg', SHARED_RULE, 1), rule('sg-k8s-sg', undefined, 2, '-1'))),
    ).toEqual(['shop/web: sg-k8s-sg:1 k8s-sg']);
  });

  test('give each part that a stranger uses too, and each backend group, a set of its own', () => {
    const [own, stranger] = [
      balancer('k8s-shop-web-1', ['sg-k8s-sg']),
      nlb('stranger', {}, { securityGroups: ['sg-k8s-sg'] }),
    ];
    expect(
      setsOf(
        own,
        stranger,
        behind('k8s-a', own),
        behind('k8s-b', stranger),
        managed('k8s-sg'),
        group('x', BACKEND),
        group('y', BACKEND),
      ),
    ).toEqual([
      'shop/web: k8s-shop-web-1 k8s-a',
      'shop/web: k8s-b for stranger',
      'shop/web: k8s-sg for k8s-shop-web-1 stranger',
      'shared: x',
      'shared: y',
    ]);
  });

  test('keep what is exempt apart from what is not, and together with its like', () => {
    const inStack = { 'aws:cloudformation:stack-name': 'edge' };
    const own = nlb('k8s-shop-web-1', { ...stack('LoadBalancer'), ...inStack });
    expect(setsOf(own, behind('k8s-a', own), nlb('a', OWNED), nlb('b', OWNED))).toEqual([
      'shop/web exempt: k8s-shop-web-1',
      'shared exempt: a b',
      'shop/web: k8s-a for k8s-shop-web-1',
    ]);
    expect(resourceSets([nlb('edge', own.tags)])[0]?.owner.exemption).toMatch(/CloudFormation/);
  });

  test.each<[string, Resource[], boolean]>([
    ['a generated name', [balancer('k8s-shop-web-1')], false],
    ['a name of its own', [balancer('edge')], true],
    ["the provider's name", [balancer(OLD)], true],
    [
      'a generated target group behind it',
      [balancer('edge'), behind('k8s-a', balancer('edge')), behind('k8s-b')],
      false,
    ],
    ['a generated group on it', [balancer('edge', ['sg-k8s-sg']), managed('k8s-sg')], false],
    ['generated parts that are not attached', [balancer('edge'), behind('k8s-a'), managed('k8s-sg')], true],
    ['only parts with names of their own', [balancer('edge'), behind('mine', balancer('edge'))], true],
    ['no load balancer and one generated part', [behind('mine'), behind('k8s-a')], false],
    ["the provider's tags and a name of its own", [nlb('k8s-shop-web-1', PROVIDERS)], true],
  ])('with %s counts as made beforehand: %#', (_, all, early) => {
    expect(resourceSets(all).map(({ owner }) => !!owner.exemption)).toEqual([early]);
  });

  test('are split where the caller asks, each rule with its group', () => {
    const all = [balancer('k8s-shop-web-1'), managed('k8s-sg'), nodes(rule('sg-k8s-sg', SHARED_RULE))];
    expect(resourceSets(all, new Set(['sg-k8s-sg'])).map(({ resources }) => resources.length)).toEqual([
      1, 2,
    ]);
  });
});

describe("the cloud provider's", () => {
  const named = (kind: string, name: string, port: number, source = '0.0.0.0/0') =>
    rule(source, `kubernetes.io/rule/nlb/${kind}=${name}`, port);
  const mtu = (source = '0.0.0.0/0') => rule(source, 'kubernetes.io/rule/nlb/mtu', 3, 'icmp');
  const API = { ...OWNED, 'kubernetes.io/service-name': 'shop/api' };
  const [old, live] = [nlb(OLD, PROVIDERS), nlb(NEW, API)];

  test("Classic's group takes only the rule that admits all and says nothing", () => {
    const own = group('k8s-elb-a1', OWNED, {
      description: 'Security group for Kubernetes ELB a1 (shop/web)',
    });
    const rules = nodes(
      rule(own.id, undefined, 1, '-1'),
      rule(own.id, 'mine', 2, '-1'),
      rule(own.id, undefined, 3),
    );
    expect(setsOf(own, rules)).toEqual(['shop/web: sg-k8s-elb-a1:1 k8s-elb-a1']);
  });

  test.each<[string, string, Record<string, string>, boolean]>([
    ['its own NLB', 'k8s-shop-web-1', PROVIDERS, true],
    ['an NLB that it is not named for', 'k8s-shop-api-1', PROVIDERS, false],
    [
      "another cluster's NLB",
      'k8s-shop-web-1',
      { 'kubernetes.io/cluster/dev': 'owned', 'kubernetes.io/service-name': 'shop/web' },
      false,
    ],
    ["another controller's NLB", 'k8s-shop-web-1', stack('LoadBalancer'), false],
    ['an NLB of no Service', 'k8s-shop-web-1', OWNED, false],
    ["nobody's NLB", 'k8s-shop-web-1', {}, false],
  ])("NLB's group, carried by %s, is a Service's: %#", (_, name, tags, isIts) => {
    const sets = resourceSets([
      nlb(OLD, tags, { securityGroups: [`sg-${name}`] }),
      group(name, OWNED, { description: MANAGED }),
    ]);
    expect(sets.at(-1)?.owner.object?.name).toBe(isIts ? 'shop/web' : undefined);
  });

  test('NLB takes the rules that name it, and no look-alike', () => {
    const alike = [
      `x kubernetes.io/rule/nlb/client=${OLD}`,
      `kubernetes.io/rule/nlb/client=${OLD} x`,
      undefined,
    ];
    const rules = nodes(
      named('client', OLD, 31000),
      named('health', OLD, 2),
      ...alike.map((each) => rule('10.0.0.0/8', each)),
    );
    expect(setsOf(old, targetGroup('k8s-a', PROVIDERS, [old]), rules)).toEqual([
      'shop/web: old k8s-a 0.0.0.0/0:31000 0.0.0.0/0:2',
    ]);
  });

  test.each([
    [{ port: 10 }, true],
    [{ port: 20 }, true],
    [{ port: 9 }, false],
    [{ port: 21 }, false],
    [{ healthCheck: { port: '15' } }, true],
  ])("rule for ports 10 to 20 is needed by another's target group with %j: %s", (ports, needed) => {
    const sets = setsOf(
      old,
      live,
      targetGroup('k8s-b', API, [live], ports),
      nodes({ ...named('health', OLD, 10), to: 20 }),
    );
    expect(sets.includes('shared: 0.0.0.0/0:10 for old k8s-b')).toBe(needed);
  });

  test("rule is not needed by a target group that no load balancer uses, or that is not the provider's", () => {
    const lbc = nlb('k8s-shop-web-1', stack('LoadBalancer'));
    const others = [
      targetGroup('k8s-b', API),
      lbc,
      targetGroup('k8s-c', stack('shop/web:80'), [lbc]),
      targetGroup('mine', {}, [old]),
    ];
    expect(setsOf(old, ...others, nodes(named('client', OLD, 31000)))[0]).toBe(
      'shop/web: old 0.0.0.0/0:31000',
    );
  });

  test("rules are left alone if their NLB is somebody else's, or their group is no cluster's", () => {
    const rules = [named('client', OLD, 1), mtu()];
    expect(setsOf(nlb(OLD), nodes(rules[0]!))).toEqual([]);
    expect(setsOf(nlb(OLD, BERTHS), nodes(rules[0]!))).toEqual(['shop/web: old']);
    expect(setsOf(group('other', OWNED), group('mine', {}, { ingress: rules }))).toEqual([]);
  });

  test('rules of NLBs that are gone form a set for each NLB and for each choice of users', () => {
    const third = providerNameOf(3);
    const rules = nodes(
      named('client', OLD, 1),
      named('health', OLD, 2),
      named('health', OLD, 31000),
      named('client', third, 4),
    );
    expect(setsOf(live, targetGroup('k8s-b', API, [live]), rules).slice(1)).toEqual([
      'shared: 0.0.0.0/0:1 0.0.0.0/0:2',
      'shared: 0.0.0.0/0:31000 for k8s-b',
      'shared: 0.0.0.0/0:4',
    ]);
  });

  test('rules of one NLB that two different target groups need do not go together', () => {
    const groups = [1, 2].map((port) => targetGroup(`k8s-${port}`, API, [live], { port }));
    expect(setsOf(live, ...groups, nodes(named('health', OLD, 1), named('health', OLD, 2))).slice(1)).toEqual(
      ['shared: 0.0.0.0/0:1 for k8s-1', 'shared: 0.0.0.0/0:2 for k8s-2'],
    );
  });

  test('MTU rule serves the client rules of its own group and source', () => {
    const elsewhere = group('other', OWNED, { ingress: [named('client', OLD, 9)] });
    const rules = nodes(
      named('client', OLD, 1),
      named('health', OLD, 2),
      named('client', OLD, 4, '10.0.0.0/8'),
      mtu(),
    );
    expect(setsOf(old, elsewhere, rules).at(-1)).toBe('shared: 0.0.0.0/0:3 for 0.0.0.0/0:1');
  });

  test("rule in a group of two clusters is either's, and goes by that group", () => {
    const [set] = resourceSets([
      group('nodes', { ...OWNED, 'kubernetes.io/cluster/dev': 'owned' }, { ingress: [mtu()] }),
    ]);
    expect(['prod', 'dev', 'test'].map((name) => namesCluster(set!, name))).toEqual([true, true, false]);
    expect(selectorOf(set!)).toBe('sg-nodes');
  });
});

test("an NLB's public addresses are one for each zone, of which some may be Elastic IPs", () => {
  const subnetMappings = [{ allocationId: 'eipalloc-1' }, {}];
  const loadBalancers = ['internet-facing', 'internal'].map((scheme) => ({
    arn: scheme,
    scheme,
    subnetMappings,
  }));
  expect(asResources({ loadBalancers } as never)).toMatchObject([
    { publicAddresses: 2, elasticIps: ['eipalloc-1'] },
    { publicAddresses: 0 },
  ]);
  expect(asResources({})).toEqual([]);
});

test('the consent tag exempts the set of its target group or of its load balancer, and no other', () => {
  const balancer = (name: string) =>
    nlb(`k8s-shop-${name}-0123456789`, stack('LoadBalancer', undefined, `shop/${name}`));
  const [front, other] = [balancer('front'), balancer('other')];
  const consent = { 'berth/accepts': 'green/shop/web' };
  const sets = resourceSets([
    front,
    other,
    targetGroup('made-by-hand', consent, [front]),
    targetGroup('k8s-loose', { ...stack('shop/loose:80', undefined, 'shop/loose'), ...consent }),
  ]);
  const exempt = sets.filter(({ owner }) => owner.exemption?.includes('berth/accepts'));
  expect(exempt.map(({ owner }) => owner.object!.name).sort()).toEqual(['shop/front', 'shop/loose']);
});
