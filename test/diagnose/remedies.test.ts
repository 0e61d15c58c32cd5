// Provokes a diagnostic, does what its message says, and sees the Service served with nothing left to say.
import { expect, test } from '@jest/globals';
import { accessDenied } from '../../demo/world/cloud.ts';
import { instanceOf, launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { ownersBalancer, ownersGroup, setConsent } from '../../demo/world/owners.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { shortened } from '../../shared/model/status.ts';
import { Fixture, IP_TARGETS, PUBLIC } from '../reconcile/fixture.ts';

type Act = (world: Fixture, message: string) => unknown;
type Annotations = Record<string, string | undefined>;

interface Case {
  spec?: object;
  annotations?: Record<string, string>;
  /** Before and after the Service is created. */
  before?: Act;
  after?: Act;
  says: RegExp;
  remedy: Act;
}

const set =
  (changes: Annotations, spec?: object): Act =>
  (world) =>
    world.edit('web', changes, spec);
const answering =
  (answers: Fixture['cloud']['answers']): Act =>
  ({ cloud }) =>
    (cloud.answers = answers);
const groupIds = (message: string) => message.match(/sg-\w+/g)!;
const tcp = (from: number, to: number, peer: string) => ({ protocol: 'tcp', from, to, peer });
const addRule = ({ cloud }: Fixture, id: string, side: 'ingress' | 'egress', rule: object) =>
  cloud.securityGroups.update(id, { [side]: [...cloud.securityGroups.get(id)![side], rule] });
const edge =
  (rules: object): Act =>
  ({ cloud }) =>
    cloud.securityGroups.update(cloud.addNodeGroup('edge'), {
      ingress: [tcp(80, 80, '0.0.0.0/0')],
      ...rules,
    });
const portIn = (message: string) => Number(/tcp (\d+)/.exec(message)![1]);
const admitAsTold: Act = (world, message) => {
  const [sender, receiver] = groupIds(message);
  addRule(world, receiver!, 'ingress', tcp(portIn(message), portIn(message), sender!));
};
const owners =
  (options: Parameters<typeof ownersGroup>[2]): Act =>
  (world) =>
    ownersGroup(world, 'edge-web', { behind: ownersBalancer(world), ...options });
const labelNodes =
  (labels: Annotations): Act =>
  ({ cluster }) => {
    for (const node of structuredClone(cluster.nodes())) {
      Object.assign(node.metadata.labels!, labels);
      cluster.put('nodes', JSON.parse(JSON.stringify(node)));
    }
  };

const OWN = { 'security-groups': 'edge' };
const MANAGE = 'manage-backend-security-group-rules';
const UNMANAGED = { ...OWN, ...IP_TARGETS, [MANAGE]: 'false' };
const HTTP = { ...IP_TARGETS, 'healthcheck-protocol': 'HTTP' };
const BOUND = { 'berth/target-groups': '80=edge-web' };
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const onlyTcp = answering((_id, _port, { protocol }) => protocol === 'TCP');
const notOn = (closed: number) => answering((_id, port) => port !== closed);

test.each<[string, string, Case]>([
  [
    'NoHealthyTarget',
    'a check port that the pods lack',
    {
      annotations: { ...IP_TARGETS, 'healthcheck-port': '9999' },
      before: notOn(9999),
      says: /none of the Service's target ports.*healthcheck-port to traffic-port/,
      remedy: set({ 'healthcheck-port': 'traffic-port' }),
    },
  ],
  [
    'NoHealthyTarget',
    "a pod's port checked on the nodes",
    {
      annotations: { 'healthcheck-port': '8080' },
      before: notOn(8080),
      says: /none of the Service's node ports.*healthcheck-port to traffic-port/,
      remedy: set({ 'healthcheck-port': 'traffic-port' }),
    },
  ],
  [
    'NoHealthyTarget',
    'an HTTP check of another protocol',
    {
      annotations: HTTP,
      before: onlyTcp,
      says: /do not speak HTTP there, set \S+healthcheck-protocol to TCP/,
      remedy: set({ 'healthcheck-protocol': 'TCP' }),
    },
  ],
  [
    'NoHealthyTarget',
    'a wrong path',
    {
      annotations: { ...HTTP, 'healthcheck-path': '/helth' },
      before: answering((_id, _port, { path }) => path === '/health'),
      says: /must answer \/helth.*correct \S+healthcheck-path/,
      remedy: set({ 'healthcheck-path': '/health' }),
    },
  ],
  [
    'NoHealthyTarget',
    'proxy protocol',
    {
      annotations: { ...HTTP, 'proxy-protocol': '*' },
      before: onlyTcp,
      says: /Proxy protocol is on.*healthcheck-protocol to TCP/,
      remedy: set({ 'healthcheck-protocol': 'TCP' }),
    },
  ],
  [
    'NoHealthyTarget',
    'a wrong targetPort',
    {
      annotations: IP_TARGETS,
      spec: { ports: [{ port: 80, targetPort: 81 }] },
      before: notOn(81),
      says: /listen on the Service's targetPort/,
      remedy: set({}, { ports: [{ port: 80, targetPort: 8080 }] }),
    },
  ],
  [
    'NoHealthyTarget',
    "a check that the user's rules drop",
    {
      annotations: { ...UNMANAGED, 'healthcheck-port': '9999' },
      before: (world) => {
        edge({})(world, '');
        addRule(world, world.cloud.layout.nodeGroupId, 'ingress', tcp(8080, 8080, '0.0.0.0/0'));
      },
      says: /No rule admits the health check on tcp 9999/,
      remedy: admitAsTold,
    },
  ],
  [
    'TargetsClosed',
    'mended by a rule',
    { annotations: UNMANAGED, before: edge({}), says: /No rule admits tcp 8080/, remedy: admitAsTold },
  ],
  [
    'TargetsClosed',
    'mended by berth',
    {
      annotations: UNMANAGED,
      before: edge({}),
      says: /group-rules to true/,
      remedy: set({ [MANAGE]: 'true' }),
    },
  ],
  [
    'OutboundClosed',
    'no outbound rule',
    {
      annotations: { ...OWN, ...IP_TARGETS },
      before: edge({ egress: [] }),
      says: /Add an outbound rule/,
      remedy: (world, message) =>
        addRule(world, groupIds(message)[0]!, 'egress', tcp(portIn(message), portIn(message), '10.0.0.0/16')),
    },
  ],
  [
    'ListenerClosed',
    'no inbound rule',
    {
      annotations: OWN,
      before: edge({ ingress: [] }),
      says: /Add an inbound rule/,
      remedy: (world, message) => addRule(world, groupIds(message)[0]!, 'ingress', tcp(80, 80, '0.0.0.0/0')),
    },
  ],
  [
    'SomeUnhealthy',
    'one failing node',
    {
      after: ({ cloud, cluster }) => cloud.health.set(instanceOf(cluster.nodes()[0]!)!, 'unhealthy'),
      says: /berth status/,
      remedy: ({ cloud }) => cloud.health.clear(),
    },
  ],
  [
    'NoUsableTarget',
    'labels that no node has',
    {
      annotations: { 'target-node-labels': 'pool=edge' },
      says: /add such a node/,
      remedy: labelNodes({ pool: 'edge' }),
    },
  ],
  [
    'NoUsableTarget',
    'excluded nodes',
    {
      before: labelNodes({ [EXCLUDED]: '' }),
      says: /remove the label, or add a node/,
      remedy: (world) => launchNode(world),
    },
  ],
  [
    'NoUsableTarget',
    'a port name that no pod has',
    {
      annotations: IP_TARGETS,
      spec: { ports: [{ port: 80, targetPort: 'htpp' }] },
      says: /correct spec.ports/,
      remedy: set({}, { ports: [{ port: 80, targetPort: 8080 }] }),
    },
  ],
  [
    'NoUsableTarget',
    'the Local policy without a pod on a target',
    {
      spec: { externalTrafficPolicy: 'Local' },
      annotations: { 'target-node-labels': 'pool=edge' },
      before: (world) => launchNode(world, { labels: { pool: 'edge' } }),
      says: /or use Cluster/,
      remedy: set({}, { externalTrafficPolicy: 'Cluster', healthCheckNodePort: undefined }),
    },
  ],
  [
    'InvalidValue',
    'a wrong value',
    { annotations: { scheme: 'public' }, says: /Accepted: .*internet-facing/, remedy: set(PUBLIC) },
  ],
  [
    'InvalidCombination',
    'no node port',
    {
      spec: { allocateLoadBalancerNodePorts: false },
      says: /nlb-target-type to ip/,
      remedy: set(IP_TARGETS),
    },
  ],
  [
    'NeedsNewLoadBalancer',
    'another scheme',
    { after: set(PUBLIC), says: /Undo the edit/, remedy: set({ scheme: undefined }) },
  ],
  [
    'UnknownResource',
    'a missing security group',
    { annotations: OWN, says: /no security group of this VPC/, remedy: edge({}) },
  ],
  [
    'UnknownResource',
    'a missing target group',
    { annotations: BOUND, says: /or create the group/, remedy: owners({}) },
  ],
  [
    'NoConsent',
    'no tag',
    {
      annotations: BOUND,
      before: owners({ accepts: null }),
      says: /berth\/accepts=/,
      remedy: (world, message) =>
        setConsent(world, world.cloud.targetGroups.all()[0]!.id, /accepts=(\S+)\./.exec(message)![1]),
    },
  ],
  [
    'UnfitTargetGroup',
    'no node port',
    {
      annotations: BOUND,
      spec: { allocateLoadBalancerNodePorts: false },
      before: owners({}),
      says: /allocateLoadBalancerNodePorts to true/,
      remedy: set({}, { allocateLoadBalancerNodePorts: true }),
    },
  ],
  [
    'UnknownName',
    'a misspelt annotation',
    {
      annotations: { schme: 'internal' },
      says: /The nearest is \S*scheme/,
      remedy: set({ schme: undefined, scheme: 'internal' }),
    },
  ],
  [
    'NoEffect',
    'a path on a TCP check',
    {
      annotations: { ...IP_TARGETS, 'healthcheck-path': '/' },
      says: /healthcheck-protocol to HTTP/,
      remedy: set(HTTP),
    },
  ],
  [
    'HealthCheck',
    'a check that is blind to the Local policy',
    {
      spec: { externalTrafficPolicy: 'Local' },
      annotations: { 'healthcheck-port': '10256' },
      says: /Remove the health check annotations/,
      remedy: set({ 'healthcheck-port': undefined }),
    },
  ],
  [
    'ForeignListener',
    "somebody else's listener",
    {
      after: (world) => {
        ownersGroup(world, 'other', { behind: { arn: world.nlb().id }, port: 81 });
        world.edit('web', {}, { ports: [{ port: 81, targetPort: 8080 }] });
      },
      says: /Delete it/,
      remedy: ({ cloud }) =>
        cloud.elb.DeleteListener({ ListenerArn: cloud.listeners.find(({ port }) => port === 81)!.id }),
    },
  ],
])('%s (%s) has a remedy that works', async (code, _, { spec, annotations, before, after, says, remedy }) => {
  const world = await Fixture.open();
  const { cluster, clock } = world;
  const cause = () => cluster.condition('web', 'berth/Diagnostics')?.reason;
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  before?.(world, '');
  cluster.apply(serviceManifest('web', spec, annotations));
  await clock.advance(MINUTE / 2);
  after?.(world, '');
  await world.sweep();
  const { message } = cluster.condition('web');
  expect([cause(), message]).toEqual([code, expect.stringMatching(says)]);
  remedy(world, message);
  await world.sweep();
  await clock.advance(MINUTE / 2);
  world.expectServing();
  expect(cause()).toBeUndefined();
});

test('a read that AWS denies is named, with its resource', async () => {
  const world = await Fixture.open();
  await world.create('web');
  world.cloud.fail('DescribeListeners', accessDenied('elb', 'DescribeListeners'));
  await world.annotate('web', { 'healthcheck-interval': '20' });
  world.expectCondition('Blocked', `DescribeListeners failed for ${world.nlb().id}. AccessDenied`);
});

test('a message holds no control character, and no half of a character', () => {
  expect(shortened('a\u001B[2J')).toBe(String.raw`a\u{1b}[2J`);
  const cut = shortened(`a${'😀'.repeat(3000)}`);
  expect([Buffer.from(cut).toString(), shortened(cut)]).toEqual([cut, cut]);
});
