import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/clock.ts';
import { Scene } from './scene.ts';

describe.each([
  ['a retain policy', { 'berth/deletion-policy': 'Retain' }],
  ['deletion protection', { attributes: 'deletion_protection.enabled=true' }],
])('with %s', (_, annotations) => {
  test('the NLB outlives its Service without targets, and the successor has its DNS name', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, annotations);
    const hostname = scene.cluster.hostname('web');
    await scene.remove('web');
    await scene.clock.advance(40 * MINUTE);
    expect(scene.cluster.service('web')).toBeUndefined();
    expect(scene.nlb().tags).toHaveProperty('berth/retained');
    expect(scene.targets()).toEqual([]);

    await scene.create('web', {}, annotations);
    scene.expectServing();
    expect(scene.cluster.hostname('web')).toBe(hostname);
    expect(scene.nlb().tags).not.toHaveProperty('berth/retained');
    expect(scene.cloud.targetGroups.size).toBe(1);
  });

  test('targets that a stale read hid are deregistered by the next sweep', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, annotations);
    const fresh = scene.cloud.intercept(async ({ action }, proceed) =>
      action === 'DescribeTargetHealth' ? {} : proceed(),
    );
    await scene.remove('web');
    expect(scene.targets()).toHaveLength(3);
    fresh();
    await scene.sweep();
    expect(scene.targets()).toEqual([]);
  });

  test('a forced deletion retains it too', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, annotations);
    scene.cluster.forceDelete('web');
    await scene.clock.advance(40 * MINUTE);
    expect(scene.nlb().tags).toHaveProperty('berth/retained');
    expect(scene.targets()).toEqual([]);
  });
});

test('deletion protection is never switched off, and a Warning says so', async () => {
  const scene = await Scene.open();
  await scene.create('web', {}, { attributes: 'deletion_protection.enabled=true' });
  for (const attributes of ['deletion_protection.enabled=false', undefined]) {
    await scene.annotate('web', { attributes });
    expect(scene.nlb().attributes['deletion_protection.enabled']).toBe('true');
  }
  expect(scene.warnings('web')).toEqual([expect.stringMatching(/never switches it off/)]);
  await scene.clock.advance(20 * MINUTE);
  expect(scene.cluster.condition('web').message).toMatch(/never switches it off/);
});

test('a policy that cannot be read retains', async () => {
  const scene = await Scene.open();
  await scene.create('web');
  await scene.annotate('web', { 'berth/deletion-policy': 'retian' });
  await scene.remove('web');
  expect(scene.nlb().tags).toHaveProperty('berth/retained');
});
