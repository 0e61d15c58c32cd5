import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { retryServices } from '../../shared/commands/retry.ts';
import { awsError } from '../../demo/world/aws/errors.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { Fixture } from './fixture.ts';

const web = { namespace: 'default', name: 'web' };

/** `berth retry`, for these Services or else all that are refused. */
function retry(world: Fixture, names = [web], waitMs = 2 * MINUTE) {
  const connector = async () => ({ transport: world.cluster.transportFor('operator') });
  return world.clock.run(retryServices({ ...world.runtime, connector }, world.ctx, { names, waitMs }));
}

test('a subnet that was renamed a moment ago is found, past the cache', async () => {
  const world = await Fixture.open();
  await world.create('web', {}, { subnets: 'renamed' });
  world.expectCondition('Blocked', /renamed/);
  world.cloud.subnets.update(world.cloud.layout.privateSubnets[0]!, { tags: { Name: 'renamed' } });
  expect(await retry(world)).toMatchObject([
    { service: 'default/web', before: 'Blocked', outcome: 'Serving' },
  ]);
  world.expectServing();
  await world.expectSettled();
});

test('what AWS has rejected is sent again at once, and not after an hour', async () => {
  const world = await Fixture.open();
  world.cloud.fail('CreateLoadBalancer', awsError('InvalidConfigurationRequestException', 'Not today'));
  await world.create('web');
  await world.sweep();
  world.expectCondition('Invalid', /Not today/);
  await world.annotate('web', { 'berth/retry': '1' });
  world.expectServing();
});

test("a node's security group that was changed a moment ago is read afresh by the cluster's reconcile too", async () => {
  const world = await Fixture.open({ nodes: 1 });
  const full = world.cloud.layout.nodeGroupId;
  const stop = world.cloud.intercept((call, proceed) =>
    call.action === 'AuthorizeSecurityGroupIngress' && call.input.GroupId === full
      ? Promise.reject(awsError('RulesPerSecurityGroupLimitExceeded', 'Full'))
      : proceed(),
  );
  world.cluster.apply(serviceManifest('web'));
  await world.clock.advance(10 * SECOND);
  world.expectCondition('Blocked', /Full/);
  expect(await retry(world)).toMatchObject([{ outcome: 'Blocked', message: expect.stringMatching(/Full/) }]);

  const eni = world.cloud.interfaces.find(({ instanceId }) => instanceId === world.runningInstances()[0])!;
  world.cloud.interfaces.update(eni.id, { groupIds: [world.cloud.addNodeGroup('roomy')] });
  const start = world.clock.now();
  expect(await retry(world)).toMatchObject([{ outcome: 'Serving' }]);
  expect(world.clock.now() - start).toBeLessThan(30 * SECOND);
  stop();
});

test('with no name, every refused Service is tried, and each outcome is told, even an unchanged one', async () => {
  const world = await Fixture.open();
  await world.create('fine');
  await world.create('wrong', {}, { scheme: 'nonsense' });
  await world.create('web', {}, { subnets: 'renamed' });
  world.cloud.subnets.update(world.cloud.layout.privateSubnets[0]!, { tags: { Name: 'renamed' } });
  expect((await retry(world, [])).map(({ service, outcome }) => `${service} ${outcome}`)).toEqual([
    'default/web Serving',
    'default/wrong Invalid',
  ]);
  expect(world.cluster.service('fine')!.metadata.annotations).toEqual({});
});

test('a deletion that was denied finishes', async () => {
  const world = await Fixture.open();
  await world.create('web');
  const allow = world.cloud.intercept((call, proceed) =>
    call.action === 'DeleteLoadBalancer' ? Promise.reject(awsError('AccessDenied', 'No')) : proceed(),
  );
  await world.remove('web');
  world.expectCondition('Blocked', /No/);
  allow();
  expect(await retry(world, [])).toMatchObject([{ outcome: 'Gone' }]);
});

test("a controller that does not run is told apart from a Service that is missing or not berth's", async () => {
  const world = await Fixture.open();
  await world.create('web', {}, { scheme: 'nonsense' });
  await world.create('other', { loadBalancerClass: 'example.com/other' });
  await world.stop();
  const results = await retry(world, [web, { ...web, name: 'other' }, { ...web, name: 'none' }]);
  expect(results.map(({ outcome, message }) => `${outcome}: ${message}`)).toEqual([
    expect.stringMatching(/^Unanswered: .*berth doctor/),
    expect.stringMatching(/^Skipped: berth does not serve/),
    expect.stringMatching(/^Skipped: There is no such Service/),
  ]);
  expect(world.cluster.service('other')!.metadata.annotations).toEqual({});

  await world.start();
  expect(world.cluster.condition('web', 'berth/Retried')).toBeDefined();
});
