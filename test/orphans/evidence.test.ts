import { describe, expect, test } from '@jest/globals';
import type { Ingress } from '../../shared/model/ingress.ts';
import type { ResourceSet } from '../../shared/model/resources.ts';
import type { Service } from '../../shared/model/service.ts';
import { evidenceFromServices } from '../../shared/orphans/evidence.ts';
import { evidenceFromIngresses, exemptIfIngress } from '../../shared/orphans/ingresses.ts';
import { unusedBy } from '../../shared/orphans/unused.ts';
import {
  group,
  nlb,
  providerNameOf,
  ruleIn,
  service,
  setOf,
  SHARED,
  targetGroup,
  uidOf,
} from './builders.ts';

const LBC = 'load-balancer-controller';
const [OURS, THEIRS] = [{ loadBalancerClass: 'berth/nlb' }, { loadBalancerClass: 'edge/nlb' }];
const HELD = { finalizers: ['berth/load-balancer'] };
const LATER = { uid: uidOf(2) };

function says(set: ResourceSet, ...services: Service[]) {
  const { state, text } = evidenceFromServices(set, services, 'berth/nlb');
  return `${state}: ${text}`;
}

describe("of berth's own", () => {
  const own = setOf('berth', [
    nlb('a', { 'berth/class': 'edge/nlb', 'berth/service-uid': uidOf(1) }),
    group('sg'),
  ]);

  test.each<[Service, RegExp]>([
    [service('web', OURS), /^in-use: Service shop\/web uses it$/],
    [service('web', THEIRS), /^in-use: .* still has the class edge\/nlb/],
    [service('web', THEIRS, { terminating: true }), /^given-up: .* is being deleted$/],
    [service('web', { ...THEIRS, type: 'NodePort' }), /^given-up: .* is of type NodePort$/],
    [service('web', { loadBalancerClass: 'x/y' }), /^given-up: .* has the class x\/y$/],
    [service('web'), /^given-up: .* has no class$/],
    [service('web', {}, LATER), /^absent: the Service that they were made for is gone/],
    [service('api', OURS), /^absent: the cluster answers that Service shop\/web does not exist$/],
    [service('api', {}, { hostname: 'A.elb' }), /^in-use: Service shop\/api publishes/],
    [service('api', {}, { hostname: 'b.elb' }), /^absent/],
    [service('api', {}, { hostname: 'a.elb', terminating: true }), /^absent/],
    [service('api', {}, { hostname: 'a.elb', ...HELD }), /^absent/],
    [service('web', OURS, { hostname: 'a.elb' }), /^in-use: Service shop\/web uses it$/],
  ])('case %#: %j says %s', (each, expected) => {
    expect(says(own, each)).toMatch(expected);
  });

  test.each<[Service, string]>([
    [service('web', OURS), 'in-use'],
    [service('web', THEIRS, HELD), 'in-use'],
    [service('web', THEIRS), 'given-up'],
    [service('web', {}, HELD), 'given-up'],
  ])('backend group, case %#', (each, state) => {
    expect(says(setOf('berth', [group('backend')], SHARED), each)).toMatch(new RegExp(`^${state}`));
  });
});

test("the provider's stray rules wait for the Service that their NLB was named after, and only that", () => {
  const set = setOf(
    'cloud-provider',
    [ruleIn('nodes', '0.0.0.0/0', `kubernetes.io/rule/nlb/client=${providerNameOf(1)}`)],
    SHARED,
  );
  expect(says(set, service('web'))).toMatch(/^in-use/);
  expect(says(set, service('web', { loadBalancerClass: 'service.k8s.aws/nlb' }, LATER))).toMatch(/^absent/);
});

describe('a Service no longer uses', () => {
  const [first, second] = [1, 2].map((digit) =>
    nlb(providerNameOf(digit), {}, { securityGroups: ['sg-both', `sg-${digit}`] }),
  );
  const parts = [
    targetGroup('of-1', {}, [first!]),
    targetGroup('of-2', {}, [second!]),
    targetGroup('loose'),
    group('1'),
    group('both'),
  ];
  const set = setOf('cloud-provider', [first!, second!, ...parts, ruleIn('nodes', 'sg-1')]);
  const unused = (each: Service, of = set, ...others: Service[]) =>
    unusedBy(each, of, [each, ...others])
      .map(({ name }) => name.replace(/^a(\d)\d+/, 'nlb-$1'))
      .join(' ');

  test.each<[string, Service, string]>([
    ['is a later one, with no address yet', service('web', {}, LATER), 'nlb-1 of-1 1'],
    [
      'publishes the second',
      service('web', {}, { hostname: second!.dnsName.toUpperCase() }),
      'nlb-1 of-1 loose 1',
    ],
    [
      'publishes the first after all',
      service('web', {}, { ...LATER, hostname: first!.dnsName }),
      'nlb-2 of-2 loose',
    ],
    ['is of another type', service('web', { type: 'ClusterIP' }), 'nlb-1 nlb-2 of-1 of-2 loose 1 both'],
  ])('if it %s', (_, each, names) => {
    expect(unused(each)).toBe(names);
  });

  test("a part that somebody else's load balancer carries", () => {
    const apart = setOf(LBC, [group('1')], {}, [first!]);
    expect(unused(service('web', { type: 'ClusterIP' }), apart)).toBe('');
  });

  test('the whole set only if it uses no part, rules aside', () => {
    const heard = (each: Service) => evidenceFromServices(set, [each], 'berth/nlb');
    expect(heard(service('web', {}, LATER))).toMatchObject({
      text: expect.stringContaining(`not seem to use ${first!.name}`),
      unused: undefined,
    });
    expect(heard(service('web', { type: 'ClusterIP' })).unused).toBe(
      'Service shop/web exists, but is of type ClusterIP',
    );
    expect(says(setOf(LBC, [nlb('a')]), service('web'))).toBe('in-use: Service shop/web exists');
  });
});

describe('of Ingresses', () => {
  const ingress = (name: string, more: Partial<Ingress> = {}): Ingress => ({
    kind: 'Ingress',
    namespace: 'shop',
    name,
    uid: name,
    createdAt: 0,
    terminating: false,
    finalizers: [],
    hostnames: [],
    groups: [],
    ...more,
  });
  const set = setOf(LBC, [nlb('a'), nlb('b')], { object: { kind: 'Ingress', name: 'shop/ui' } });

  test.each([
    [[], false],
    [['c.elb', 'a.elb'], false],
    [['c.elb'], true],
  ])('one that publishes %j has no use for its set: %s', (hostnames, unused) => {
    const said = evidenceFromIngresses(set, [ingress('ui', { hostnames })]);
    expect([said.state, !!said.unused]).toEqual(['in-use', unused]);
  });

  test("the backend group waits for any one of the controller's finalizers", () => {
    const shared = setOf(LBC, [group('backend')], SHARED);
    const stateWith = (...finalizers: string[]) =>
      evidenceFromIngresses(shared, [ingress('ui', { finalizers })]).state;
    expect([stateWith('x', 'ingress.k8s.aws/resources'), stateWith('x')]).toEqual(['in-use', 'absent']);
  });

  test('an exemption that is there already is the one that counts', () => {
    expect(exemptIfIngress({ ...set, owner: { ...set.owner, exemption: 'mine' } }).owner.exemption).toBe(
      'mine',
    );
  });
});

describe('while a Service changes hands', () => {
  const moving = (name: string, stage: string) =>
    service(name, { type: 'NodePort' }, { handover: { stage } as Service['handover'] });
  const own = setOf(LBC, [nlb('a')]);

  test('its resources are in use, whatever its type, unless berth serves it', () => {
    expect(says(own, moving('web', 'Holding'))).toBe('in-use: Service shop/web is changing hands');
    expect(says(own, moving('web', 'Returned'))).toBe('in-use: Service shop/web is changing hands');
    expect(says(own, moving('web', 'Serving'))).not.toMatch(/changing hands/);
    expect(says(own, moving('api', 'Holding'))).toMatch(/^absent/);
  });

  test("the cluster's shared resources are in use", () => {
    expect(says(setOf(LBC, [group('backend')], SHARED), moving('api', 'Returned'))).toMatch(/changing hands/);
  });
});
