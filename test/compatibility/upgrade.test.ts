import { describe, expect, test } from '@jest/globals';
import { awsError } from '../../demo/world/cloud.ts';
import { AWS_PREFIX, serviceManifest } from '../../demo/world/fixtures.ts';
import { leftovers, serves } from '../../demo/world/trace.ts';
import { World } from '../../demo/world/world.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { FORMATS, recorded, type Recording } from './recording.ts';
import { replay } from './replay.ts';

const of = (name: string) => ({ 'berth/service': `default/${name}` });
const nlb = ({ cloud }: World, name: string) =>
  cloud.loadBalancers.find(({ tags }) => tags['berth/service'] === `default/${name}`)!;
const targetGroups = ({ cloud }: World, name: string) =>
  cloud.targetGroups.all().filter(({ tags }) => tags['berth/service'] === `default/${name}`);

describe.each(FORMATS)('after an upgrade from %s', (format) => {
  const recording = recorded<Recording>(format, 'stored');
  const serving = recording.services
    .filter(({ status }) => status.conditions.some(({ reason }: any) => reason === 'Serving'))
    .map(({ metadata }) => metadata.name);

  test('every Service keeps its load balancer, target groups, listeners and security group', async () => {
    const world = await replay(recording, World);
    const { cloud, cluster } = world;
    const ids = () =>
      [cloud.loadBalancers, cloud.targetGroups, cloud.listeners, cloud.securityGroups]
        .flatMap((table) => table.all() as { id: string; tags: Record<string, string> }[])
        .filter(({ tags }) => !/\/(stuck|waiting|orphan)$/.test(tags['berth/service'] ?? ''))
        .filter((each) => !('port' in each) || each.tags['berth/service'] !== 'default/edited')
        .map(({ id }) => id);
    const [before, hostnames] = [ids(), serving.map((name) => cluster.hostname(name))];
    await world.start();
    await world.clock.advance(40 * MINUTE);

    expect(serving).toHaveLength(15);
    expect(ids()).toEqual(before);
    expect(serving.map((name) => cluster.hostname(name))).toEqual(hostnames);
    expect(serving.filter((name) => cluster.condition(name).reason !== 'Serving')).toEqual([]);
    // The security group of "own" admits nobody.
    expect(serving.filter((name) => !serves(world, name))).toEqual(['own']);
    expect(
      cloud.writes.filter(({ action }) => action.startsWith('Create')).map(({ action }) => action),
    ).toEqual(['CreateTargetGroup', 'CreateListener']);
    expect(cloud.gaps).toEqual([]);
  });

  test('the queued messages alone finish the work that they stand for', async () => {
    const world = await replay(recording, World);
    await world.workOffQueues();

    expect(world.logs.filter(({ message }) => message.startsWith('Refused'))).toEqual([]);
    expect(serves(world, 'edited')).toBe(true);
    expect(world.cloud.targetsOf(targetGroups(world, 'pool')[0]!.id)).toHaveLength(2);
    expect(world.cloud.targetsOf(targetGroups(world, 'pods')[0]!.id)).toHaveLength(2);
    for (const name of ['orphan', 'stuck', 'waiting']) expect(leftovers(world.cloud, of(name))).toEqual([]);
    expect(world.cluster.service('waiting')).toBeUndefined();
  });

  test("an orphan's mark counts, and what was retained, protected or released stays", async () => {
    const world = await replay(recording, World);
    const [hostname, released] = [nlb(world, 'retained').hostname, targetGroups(world, 'released')];
    await world.sweep();
    expect(leftovers(world.cloud, of('orphan'))).toEqual([]);
    expect(nlb(world, 'protected')).toBeDefined();
    expect(targetGroups(world, 'released')).toEqual(released);

    world.cluster.apply(serviceManifest('retained'));
    await world.sweep();
    expect(world.cluster.hostname('retained')).toBe(hostname.toLowerCase());
    expect(serves(world, 'retained')).toBe(true);
  });

  test('conditions keep their meaning: a wait keeps its age, and a rejection is tried again', async () => {
    const world = await replay(recording, World);
    const { cloud, cluster } = world;
    const names = ['advised', 'invalid', 'blocked', 'rejected', 'stuck'];
    const before = names.map((name) => cluster.condition(name));
    expect(before.map(({ reason }) => reason)).toEqual([
      'Serving',
      'Invalid',
      'Blocked',
      'Invalid',
      'Blocked',
    ]);
    expect(cluster.condition('waiting').reason).toBe('Waiting');
    cloud.fail('DeleteSecurityGroup', awsError('DependencyViolation', 'It has a dependent object'), {
      times: Infinity,
    });
    world.launch();
    await world.clock.advance(MINUTE);

    const served = expect.objectContaining({ reason: 'Serving' });
    // A Serving message now also says that the Service has no pods.
    const [advised] = before;
    const message = expect.stringContaining(advised.message.replace(/.* Warning:/, 'Warning:'));
    expect(names.map((name) => cluster.condition(name))).toEqual(
      before.with(0, { ...advised, message }).with(3, served),
    );
    expect(cloud.calls.filter(({ action }) => action === 'SetIpAddressType')).toHaveLength(1);
    expect(cluster.condition('waiting').reason).toBe('Blocked');
  });

  test('tags and attributes that the release set are undone when their annotations go', async () => {
    const world = await (await replay(recording, World)).start();
    world.cluster.edit(
      'public',
      ({ metadata }) => (metadata.annotations = { [`${AWS_PREFIX}scheme`]: 'internet-facing' }),
    );
    await world.settle();
    expect(nlb(world, 'public').tags.team).toBeUndefined();
    expect(nlb(world, 'public').attributes['load_balancing.cross_zone.enabled']).toBe('false');
    const delays = targetGroups(world, 'public').map(
      (each) => each.attributes['deregistration_delay.timeout_seconds'],
    );
    expect(delays).toEqual(['300', '300']);
  });

  test('deleting every Service leaves only what was retained', async () => {
    const world = await (await replay(recording, World)).start();
    for (const { metadata } of world.cluster.services()) world.cluster.delete(metadata.name);
    await world.settle();
    expect(world.cluster.services()).toEqual([]);
    const owners = [world.cloud.loadBalancers, world.cloud.targetGroups, world.cloud.securityGroups].flatMap(
      (table) => table.all().flatMap(({ tags }) => tags['berth/service'] ?? []),
    );
    expect(new Set(owners)).toEqual(new Set(['default/released', 'default/retained', 'default/protected']));
  });
});
