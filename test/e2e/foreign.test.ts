import { expect, test } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SweepReport } from '../../shared/commands/sweep/report.ts';
import { berth, BERTH, startBerth, target } from './harness/berth.ts';
import { startLegacyController } from './harness/controllers.ts';
import { legacyService, service } from './harness/manifests.ts';
import { assertServes, untilGone, untilServes } from './harness/traffic.ts';
import { until } from './harness/until.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 2 });
const REMOVE = ['--delete', '--include-foreign', '--grace', '0s'];

const writes = (world: World) => world.proxy.writes().filter(({ caller }) => caller === BERTH);

/** Has Kubernetes 1.25's own controller, which must be running, serve a Service. */
async function provide(world: World, name: string, kind: 'nlb' | 'classic') {
  await world.cluster.createService(legacyService(name, kind));
  await until(`${name} to get an address`, async () =>
    Boolean((await world.cluster.service(name)).status?.loadBalancer?.ingress?.length),
  );
}

test(
  "the cloud provider's stranded NLB and Classic load balancer go completely, and its live NLB keeps everything",
  inWorld(async (world) => {
    const controller = startLegacyController(world);
    await provide(world, 'live', 'nlb');
    const live = await world.leftovers();
    await provide(world, 'nlb', 'nlb');
    await provide(world, 'classic', 'classic');
    await controller.stop();
    for (const name of ['nlb', 'classic']) await world.cluster.forceDeleteService(name);
    const sweep = (flags: string[], env = {}) => berth(world, ['sweep', ...target(world), ...flags], { env });

    const table = await sweep([]);
    expect(table.stdout).toMatch(
      /^orphaned +default\/classic +cloud-provider +classic a\w{31} .* does not exist$/m,
    );
    expect(table.stdout).toMatch(/^in-use +default\/live +cloud-provider +nlb a\w{31} .* exists$/m);
    const report: SweepReport = JSON.parse((await sweep(['--output', 'json'])).stdout);
    expect(
      report.findings
        .filter(({ verdict }) => verdict === 'orphaned')
        .map((each) => [each.service, ...new Set(each.resources.map(({ type }) => type))]),
    ).toEqual([
      ['default/classic', 'classic', 'rule', 'security-group'],
      ['default/nlb', 'nlb', 'target-group', 'rule'],
    ]);

    const forbidden = await sweep(REMOVE, { KUBECONFIG: world.cluster.api.kubeconfig('nobody') });
    expect(forbidden).toMatchObject({ code: 1, stderr: expect.stringContaining('403') });
    expect((await sweep(['--delete', '--grace', '0s'])).stdout).toContain('only with --include-foreign');
    expect(writes(world)).toEqual([]);

    const all = await world.leftovers();
    expect((await sweep(['--delete', '--include-foreign'])).stdout).toContain('marked, and due in');
    expect(await world.leftovers()).toEqual(all);

    await sleep(1000);
    const removal = await sweep(['--delete', '--include-foreign', '--grace', '1s']);
    expect(removal).toMatchObject({ code: 0, stdout: expect.stringContaining('Removed: 2 load balancers') });
    expect(await world.leftovers()).toEqual(live);
    await assertServes(world, 'live');
  }),
);

test(
  'teardown refuses a live cluster and healthy targets, has a dry run, asks, and clears the VPC',
  inWorld(async (world) => {
    const controllers = [startLegacyController(world), await startBerth(world)];
    await world.cluster.createService(service('own', { scheme: 'internet-facing' }));
    await provide(world, 'nlb', 'nlb');
    await provide(world, 'classic', 'classic');
    await untilServes(world, 'own');
    await Promise.all(controllers.map((each) => each.stop()));
    const before = await world.leftovers();
    const teardown = (flags: string[], input?: string) =>
      berth(world, ['teardown', ...target(world), '--include-foreign', ...flags], { input });

    expect(await teardown(['--yes'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/default\/own.*--force/),
    });
    const wrote = writes(world).length;
    expect(await teardown(['--dry-run'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('are live'),
    });

    await world.cluster.api.halt();
    expect(await teardown(['--yes'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/does not answer.*Its target i-\w+ is healthy.*--force/),
    });

    await world.terminate();
    for (const flags of [['--dry-run'], ['--dry-run', '--yes', '--force']]) {
      const { code, stdout } = await teardown(flags, '');
      expect(code).toBe(0);
      expect(stdout).toMatch(/^remove +default\/own +berth +nlb berth-own-/m);
      expect(stdout).toMatch(/To remove: 3 load balancers[^]*Nothing was changed/);
    }
    expect(await teardown([], 'no\n')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('To remove: 3 load balancers'),
    });
    expect(await teardown([], '')).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
    expect(await world.leftovers()).toEqual(before);
    expect(writes(world)).toHaveLength(wrote);

    expect((await teardown([], 'yes\n')).code).toBe(0);
    expect(await world.leftovers()).toEqual([]);
    const again = await berth(world, ['teardown', ...target(world)], { env: { KUBECONFIG: '/dev/null' } });
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('Removed nothing') });
  }),
);

test(
  'after release a Service still serves, its deletion does not hang, and no sweep takes its NLB',
  inWorld(async (world) => {
    const controller = await startBerth(world);
    await world.cluster.createService(service('web', { scheme: 'internet-facing' }));
    await untilServes(world, 'web');
    await controller.stop();
    const before = await world.leftovers();

    expect(await berth(world, ['release', ...target(world)])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/default\/web .* released/),
    });
    expect(await world.cluster.readyCondition('web')).toBeUndefined();
    await assertServes(world, 'web');

    await world.cluster.deleteService('web');
    await untilGone(world, 'web');
    expect((await berth(world, ['sweep', ...target(world), ...REMOVE])).stdout).toMatch(
      /^kept .*berth\/retained$/m,
    );
    expect(await world.leftovers()).toEqual(before);
  }),
);
