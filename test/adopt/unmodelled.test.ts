// What an NLB has that no Service can ask for, in an adoption and in the edits after it.
import { expect, test } from '@jest/globals';
import { AWS_PREFIX } from '../../demo/world/fixtures.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { Handovers } from './fixture.ts';

const VERIFY = {
  Mode: 'verify',
  TrustStoreArn: 'arn:aws:elasticloadbalancing:us-east-1:123456789012:truststore/ca/1',
};
const PODS = { peer: 'controller', annotations: { 'nlb-target-type': 'ip' }, gated: true } as const;

const listener = ({ cloud }: Handovers) => cloud.listeners.all()[0]!;
const addRule = (world: Handovers) =>
  world.cloud.listeners.update(listener(world).id, { rules: [listener(world).targetGroupArn!] });

async function edit(world: Handovers, change: Parameters<Handovers['cluster']['edit']>[1]) {
  const before = world.cloud.writes.length;
  world.cluster.edit('web', change);
  await world.clock.advance(MINUTE);
  return world.cloud.writes.slice(before).map(({ action }) => action);
}

async function adopted() {
  const world = await Handovers.open({ peer: 'controller' });
  await world.run('adopt');
  await world.clock.advance(MINUTE);
  return world;
}

test('no listener is ever without the mutual TLS that was set by hand', async () => {
  const world = await Handovers.open(PODS);
  const { cloud, cluster } = world;
  const certificate = cloud.addCertificate();
  const sslPolicy = 'ELBSecurityPolicy-TLS13-1-2-2021-06';
  cloud.listeners.update(listener(world).id, {
    protocol: 'TLS',
    certificate,
    sslPolicy,
    mutualAuthentication: VERIFY,
  });
  cluster.edit('web', ({ metadata }) =>
    Object.assign(metadata.annotations!, {
      [`${AWS_PREFIX}ssl-cert`]: certificate,
      [`${AWS_PREFIX}ssl-negotiation-policy`]: sslPolicy,
    }),
  );
  const seen = new Map<number, unknown>();
  cloud.intercept(async (_, proceed) => {
    for (const { port, mutualAuthentication } of cloud.listeners.all()) seen.set(port, mutualAuthentication);
    return proceed();
  });
  expect((await world.run('adopt')).failure).toBeUndefined();
  await edit(world, ({ spec }) => (spec.ports[0].port = 8443));
  expect(Object.fromEntries(seen)).toEqual({ 80: VERIFY, 8443: VERIFY, 65000: VERIFY, 65535: VERIFY });

  expect(await edit(world, ({ metadata }) => delete metadata.annotations![`${AWS_PREFIX}ssl-cert`])).toEqual(
    [],
  );
  expect(cluster.condition('web', 'berth/Diagnostics').reason).toBe('ForeignSetting');
});

test.each([
  ['listener rules', addRule, /has listener rules/],
  [
    "the NLB's quota",
    ({ cloud }: Handovers) => (cloud.quotas.targetsPerLoadBalancer = 3),
    /4 targets, and AWS allows 3/,
  ],
  [
    "a zone's quota",
    ({ cloud }: Handovers) => (cloud.quotas.targetsPerZone = 1),
    /targets in one zone, and AWS allows 1/,
  ],
  [
    'the quota with cross-zone load balancing',
    ({ cloud, nlb }: Handovers) => {
      cloud.quotas.targetsPerZone = 3;
      cloud.loadBalancers.update(nlb.id, {
        attributes: { ...nlb.attributes, 'load_balancing.cross_zone.enabled': 'true' },
      });
    },
    /4 targets in one zone, and AWS allows 3/,
  ],
])('adopt refuses because of %s', async (_, prepare, reason) => {
  const world = await Handovers.open({ peer: 'provider' });
  prepare(world);
  expect((await world.run('adopt')).failure?.message).toMatch(reason);
  expect(world.operatorsWrites()).toEqual([]);
});

test.each([
  ['a new port number', 'ForeignSetting', addRule, { port: 8080 }],
  ['a move', 'ForeignSetting', addRule, { nodePort: 32001 }],
  [
    'a move',
    'TooManyTargets',
    ({ cloud }: Handovers) => (cloud.quotas.targetsPerLoadBalancer = 3),
    { nodePort: 32001 },
  ],
])('%s is refused as %s before any write', async (_, code, prepare, change) => {
  const world = await adopted();
  prepare(world);
  expect(await edit(world, ({ spec }) => Object.assign(spec.ports[0], change))).toEqual([]);
  expect(world.cluster.condition('web', 'berth/Diagnostics').reason).toBe(code);
});

test('a listener does not move to targets that are healthy only in a zone that is shifted away', async () => {
  const world = await Handovers.open({ peer: 'provider', annotations: { 'healthcheck-protocol': 'HTTP' } });
  const { cloud, nlb } = world;
  const [shifted] = cloud.targetGroups.all()[0]!.targets;
  cloud.loadBalancers.update(nlb.id, { shiftedZone: shifted!.zone });
  cloud.answers = (id, _port, { protocol }) => protocol === 'TCP' || id === shifted!.id;
  const { failure } = await world.run('adopt', ['web'], { timeoutMs: MINUTE });
  expect([failure?.message, world.incidents]).toEqual([
    expect.stringMatching(/own targets to turn healthy/),
    [],
  ]);
});

test('a hand-back names the TLS policy, which the controller would otherwise reset', async () => {
  const world = await Handovers.open(PODS);
  await world.run('adopt');
  await edit(
    world,
    ({ metadata }) => (metadata.annotations![`${AWS_PREFIX}ssl-cert`] = world.cloud.addCertificate()),
  );
  const { proposal } = await world.run('hand-back', ['web'], { dryRun: true });
  expect(proposal!.manifest).toContain(`${AWS_PREFIX}ssl-negotiation-policy: ${listener(world).sslPolicy}`);
});
