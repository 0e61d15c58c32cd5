import { afterEach, expect, test } from '@jest/globals';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { concerning, diagnostic } from '../../shared/model/diagnostic.ts';
import { idsOf } from '../../shared/model/status.ts';
import { Fixture, TWO_PORTS } from './fixture.ts';

let world: Fixture | undefined;
afterEach(() => world?.stop());

const ids = (): string[] => world!.cluster.condition('web', 'berth/Diagnostics').message.split(' ');

test('an id follows from the code, the field and the subject, and not from the words', () => {
  const [old, reworded] = ['Port 80 is cold.', 'Port 80 waits.'].map((each) =>
    concerning('TargetsPending', '80', each),
  );
  expect(idsOf([reworded!])).toEqual(idsOf([old!]));
  const others = [
    concerning('TargetsPending', '443', old!.message),
    concerning('NoHealthyTarget', '80', old!.message),
    diagnostic('TargetsPending', old!.message, '80'),
  ];
  expect(new Set(idsOf([old!, ...others])).size).toBe(4);
});

test('a wait that an earlier release worded otherwise keeps its id and its ten minutes', async () => {
  world = await Fixture.open();
  world.cloud.timing.targetInitialMs = 60 * MINUTE;
  world.cluster.apply(serviceManifest('web'));
  await world.clock.advance(MINUTE);
  const [first, firstIds] = [world.cluster.condition('web'), ids()];
  const at = (minutes: number) =>
    world!.clock.advance(Date.parse(first.lastTransitionTime) + minutes * MINUTE - world!.clock.now());
  expect(first.reason).toBe('Waiting');

  await at(7);
  await world.stop();
  const service = structuredClone(world.cluster.service('web')!);
  service.status.conditions.find(({ type }: any) => type === 'berth/Ready').message = 'In other words.';
  world.cluster.put('services', service);
  world.launch();
  world.edit('web', { 'additional-resource-tags': 'a=b' });
  await at(8);
  expect([world.cluster.condition('web'), ids()]).toEqual([first, firstIds]);

  await at(10);
  world.edit('web', { 'additional-resource-tags': 'a=c' });
  await at(11);
  expect([world.cluster.condition('web').reason, ids()]).toEqual(['Blocked', firstIds]);
});

test('each of the warnings in one status has an id of its own', async () => {
  world = await Fixture.open();
  await world.create('web', TWO_PORTS, {
    'no-such-thing': 'x',
    'nor-this': 'x',
    'backend-protocol': 'ssl',
    'alpn-policy': 'HTTP2Only',
    'connection-draining-enabled': 'true',
    'connection-idle-timeout': '60',
    'listener-attributes.TCP-81': 'tcp.idle_timeout.seconds=400',
    'listener-attributes.TCP-82': 'tcp.idle_timeout.seconds=400',
    'healthcheck-protocol': 'tcp',
    'healthcheck-path': '/ready',
    'healthcheck-success-codes': '200',
  });
  expect(world.cluster.condition('web').message).toContain('serves this Service');
  const warnings = new Set(world.warnings('web'));
  expect(warnings.size).toBeGreaterThan(7);
  expect([ids().length, new Set(ids()).size]).toEqual([warnings.size, warnings.size]);
});
