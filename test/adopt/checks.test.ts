// What both verbs check before they change anything.
import { describe, expect, test } from '@jest/globals';
import { HANDOVER_WRITES } from '../../shared/commands/handover/rights.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { accessDenied, throttled } from '../../demo/world/cloud.ts';
import { Handovers } from './fixture.ts';
import { deny, PROVIDER, readyFor, STARTS, stateOf } from './rights.ts';

const handoverOf = (world: Handovers) => world.cluster.condition('web', 'berth/Handover');

describe.each(['adopt', 'hand-back'] as const)('%s', (verb) => {
  test('it names each write that AWS denies, and needs no other', async () => {
    const world = await readyFor(verb, STARTS['the cloud provider and a security group']!);
    const unused = {
      adopt: ['elasticloadbalancing:CreateListener', 'elasticloadbalancing:DeleteListener'],
      'hand-back': [
        'elasticloadbalancing:DeleteListener',
        'elasticloadbalancing:ModifyLoadBalancerAttributes',
      ],
    }[verb];
    for (const action of HANDOVER_WRITES[verb].filter((each) => !unused.includes(each))) {
      const restore = deny(world, action);
      expect((await world.run(verb)).failure?.message).toBe(
        `AWS denies you ${action}. Use credentials that have what "berth iam ${verb}" prints. Nothing was changed.`,
      );
      restore();
    }
    for (const right of [...unused, 'patch pods/status']) deny(world, right);
    expect((await world.run(verb)).failure).toBeUndefined();
  });

  test('it names the Kubernetes rights that are missing, and writes nothing', async () => {
    const world = await readyFor(verb, STARTS['the controller and gated pods']!);
    const before = world.operatorsWrites().length;
    deny(world, 'delete targetgroupbindings');
    deny(world, 'patch pods/status');
    expect((await world.run(verb)).failure?.message).toBe(
      'You may not patch pods/status, delete targetgroupbindings in the namespace default. ' +
        'Use a context that may. Nothing was changed.',
    );
    expect(world.operatorsWrites()).toHaveLength(before);
  });

  test('a throttled call does not pass for a permitted one', async () => {
    const world = await readyFor(verb, PROVIDER);
    world.cloud.fail('RemoveTags', throttled('elb'), { times: 6 });
    deny(world, 'elasticloadbalancing:RemoveTags');
    expect((await world.run(verb)).failure?.message).toMatch(
      /denies you \w+:RemoveTags.*Nothing was changed/,
    );
  });
});

test.each([
  ['is not running', (world: Handovers) => world.stop()],
  [
    'serves another class',
    async (world: Handovers) => void (world.operatorsSettings = { loadBalancerClass: 'example.com/nlb' }),
  ],
])('adopt gives up if berth %s', async (_, prepare) => {
  const world = await Handovers.open(PROVIDER);
  await prepare(world);
  const before = stateOf(world);
  expect((await world.run('adopt')).failure?.message).toMatch(/No berth has answered.*Nothing was changed/);
  expect(world.operatorsWrites().filter((each) => !each.endsWith('/status'))).toEqual([]);
  expect(stateOf(world)).toBe(before);
});

test('adopt takes its question back if it is interrupted while it waits for berth', async () => {
  const world = await Handovers.open(PROVIDER);
  await world.stop();
  const [before, interruption] = [stateOf(world), new AbortController()];
  const running = world.command('adopt', ['web'], { signal: interruption.signal });
  await world.clock.advance(5 * SECOND);
  expect(handoverOf(world)).toMatchObject({ reason: 'Requested' });
  interruption.abort();
  expect((await world.clock.run(running))[0]!.failure?.message).toBe('Interrupted. Nothing was changed.');
  expect(stateOf(world)).toBe(before);
});

test('adopt leaves the record of another run that has gone ahead', async () => {
  const world = await Handovers.open(PROVIDER);
  world.cloud.timing.targetInitialMs = 60 * MINUTE;
  const stop = world.cloud.intercept(async ({ caller, write, service, action }, proceed) => {
    if (caller !== 'operator' || !write) return proceed();
    stop();
    await world.command('adopt', ['web'], { timeoutMs: MINUTE });
    throw accessDenied(service, action);
  });
  expect((await world.run('adopt')).failure?.message).toMatch(/^AWS denies you .* prints\.$/);
  expect(handoverOf(world)).toMatchObject({ reason: 'Serving' });
});

test.each([
  ['adopt', 'patch services/status'],
  ['adopt', 'elasticloadbalancing:RemoveTags'],
  ['hand-back', 'patch services'],
  ['hand-back', 'ec2:RevokeSecurityGroupIngress'],
] as const)('%s leaves an unfinished adoption as it is, without the right to %s', async (verb, right) => {
  const world = await Handovers.open(PROVIDER);
  world.cloud.timing.targetInitialMs = 60 * MINUTE;
  await world.run('adopt', ['web'], { timeoutMs: MINUTE });
  const before = stateOf(world);
  deny(world, right);
  const { proposal, failure } = await world.run(verb);
  expect([!!proposal, failure?.message]).toEqual([true, expect.stringContaining(right)]);
  expect(failure?.message).not.toMatch(/Nothing was changed/);
  expect(stateOf(world)).toBe(before);
});

test('an adoption whose NLB has lost its listener meanwhile ends only once the port serves again', async () => {
  const world = await Handovers.open(PROVIDER);
  world.cloud.timing.targetInitialMs = 5 * MINUTE;
  await world.clock.advance(5 * MINUTE);
  await world.run('adopt', ['web'], { timeoutMs: MINUTE });
  await world.stop();
  for (const { id } of world.cloud.listeners.all()) world.cloud.listeners.delete(id);
  const { failure } = await world.run('adopt', ['web'], { timeoutMs: 10 * SECOND });
  expect(failure?.message).toMatch(/port 80 to have a healthy target again/);
  world.cloud.timing.targetInitialMs = SECOND;
  await world.start();
  expect(await world.run('adopt')).toMatchObject({ done: expect.stringMatching(/^adopted/) });
});

test("the right to create a listener is tried with the listener's own protocol", async () => {
  const spec = { ports: [{ port: 80, protocol: 'UDP' }] };
  const world = await Handovers.open({ ...STARTS['the controller and gated pods']!, spec });
  world.cloud.intercept(async ({ action, input, service }, proceed) => {
    if (action === 'CreateListener' && input.Protocol !== 'UDP') throw accessDenied(service, action);
    return proceed();
  });
  expect((await world.run('adopt')).failure).toBeUndefined();
});
