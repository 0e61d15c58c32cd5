import { beforeEach, describe, expect, test } from '@jest/globals';
import { ConfigurationError } from '../../shared/core/failure.ts';
import type { Settings } from '../../shared/core/settings.ts';
import { inspectServices } from '../../shared/commands/status/status.ts';
import type { AwsRuntime } from '../../shared/cluster/connect.ts';
import { planLive } from '../../shared/commands/plan/live.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { World } from '../../demo/world/world.ts';

let world: World;
let otherVpc: string;

beforeEach(async () => {
  world = new World();
  otherVpc = world.cloud.addVpc('other').vpcId;
  await world.start();
  world.cluster.apply(serviceManifest('web'));
  await world.settle();
  await world.stop();
  world.cluster.apply(serviceManifest('new'));
});

const named = (name: string) => [{ namespace: 'default', name }];

describe.each<[string, (runtime: AwsRuntime, name: string) => Promise<unknown>]>([
  ['status', (runtime, name) => inspectServices(runtime, world.ctx, { names: named(name) })],
  ['plan', (runtime, name) => planLive(runtime, world.ctx, { kind: 'named', names: named(name) })],
])('%s', (_verb, verb) => {
  const run = (name: string, wrong: Partial<Settings>) =>
    world.clock.run(verb({ ...world.runtime, settings: { ...world.runtime.settings, ...wrong } }, name));

  async function expectRefusal(name: string, wrong: Partial<Settings>, message: string) {
    const error = await run(name, wrong).catch((thrown: Error) => thrown);
    expect(error).toBeInstanceOf(ConfigurationError);
    expect((error as Error).message).toContain(message);
  }

  test.each(['web', 'new'])('names the right VPC and the right name for the Service %s', async (name) => {
    const { vpcId } = world.cloud.layout;
    await expectRefusal(name, { vpcId: otherVpc }, `is in ${vpcId}, not ${otherVpc}. Pass --vpc-id ${vpcId}`);
    await expectRefusal(
      name,
      { clusterName: 'prdo' },
      'was made for the cluster prod, not prdo. Pass --cluster-name prod',
    );
  });

  test('names both at once', () =>
    expectRefusal('web', { vpcId: otherVpc, clusterName: 'dev' }, 'Pass --cluster-name prod --vpc-id vpc-'));

  test('does not blame the flags for an NLB that is really gone', async () => {
    for (const { id } of world.cloud.loadBalancers.all()) world.cloud.loadBalancers.delete(id);
    expect(JSON.stringify(await run('web', {}))).toMatch(/none for this Service|is gone/);
  });
});
