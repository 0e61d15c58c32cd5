import { describe, expect, test } from '@jest/globals';
import { flattenPath } from '../../shared/commands/checks.ts';
import { inspectServices } from '../../shared/commands/status/status.ts';
import { planLive } from '../../shared/commands/plan/live.ts';
import { planOffline } from '../../shared/commands/plan/offline.ts';
import { launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { manifestsOf } from '../plan/files.ts';
import type { Fixture } from '../reconcile/fixture.ts';
import { besideEdge, bound, CLUSTER_IP, labels, NODE_PORT } from './fixture.ts';

const status = async ({ clock, runtime, ctx }: Fixture) =>
  (await clock.run(inspectServices(runtime, ctx)))[0]!;

async function plan({ clock, runtime, ctx }: Fixture, ...objects: object[]) {
  const scope = {
    kind: 'manifests',
    manifests: await manifestsOf(...objects),
    namespace: 'default',
  } as const;
  return clock.run(planLive(runtime, ctx, scope));
}

const changed = ({ changes }: { changes: { action: string; name: string }[] }) =>
  changes.map(({ action, name }) => `${action} ${name}`);

describe('status and validate', () => {
  test.each([
    ['an NLB', {}, {}, {}],
    [
      'an NLB without security groups',
      { loadBalancerSourceRanges: ['198.51.100.0/24'] },
      {},
      { groupless: true },
    ],
    ['an ALB', CLUSTER_IP, { targetType: 'ip', protocol: 'HTTP' }, { type: 'application' }],
    ['an ALB, on node ports', NODE_PORT, { protocol: 'HTTP' }, { type: 'application' }],
  ])('pass every check for a Service behind %s', async (_, spec, group, balancer) => {
    const { world } = await besideEdge(group, balancer);
    launchPod(world, { name: 'a', labels });
    await world.create('web', spec, bound('80=edge-web'));
    const { checks, targets, path } = await status(world);
    expect(checks.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
    expect(targets!.healthy).toBeGreaterThan(0);
    expect(flattenPath(path).map(({ name }) => name)).toContain('target group edge-web');
  });

  test("name the owner's firewall when that is what stops the clients", async () => {
    const { world, edge } = await besideEdge();
    await world.create('web', {}, bound('80=edge-web'));
    world.cloud.securityGroups.update(edge.groupId!, { ingress: [] });
    expect(await status(world)).toMatchObject({ served: false, broken: { check: 'load-balancer-firewall' } });
  });

  test('give the tag that is missing', async () => {
    const { world } = await besideEdge({ accepts: null });
    await world.create('web', NODE_PORT, bound('80=edge-web'));
    expect(await status(world)).toMatchObject({
      served: false,
      path: { message: expect.stringContaining('berth/accepts=prod/default/web') },
    });
  });
});

describe('plan', () => {
  test('shows the targets and rules of a new binding, and then nothing', async () => {
    const { world } = await besideEdge();
    const manifest = serviceManifest('web', NODE_PORT, bound('80=edge-web'));
    const { services, cluster } = await plan(world, manifest);
    expect([services[0]!.action, changed(services[0]!)]).toEqual(['change', ['change edge-web']]);
    expect(JSON.stringify(cluster)).toContain('tcp 30000-32767');
    expect(world.cloud.writes).toEqual([]);

    await world.create('web', NODE_PORT, bound('80=edge-web'));
    expect(await plan(world, manifest)).toMatchObject({ services: [{ action: 'none' }], cluster: [] });
    const { services: dropping } = await plan(world, serviceManifest('web', NODE_PORT, bound('')));
    expect([dropping[0]!.action, changed(dropping[0]!)]).toEqual(['change', ['change edge-web']]);
  });

  test('refuses a group that does not consent', async () => {
    const { world } = await besideEdge({ accepts: null });
    const { services } = await plan(world, serviceManifest('web', {}, bound('80=edge-web')));
    expect(services).toMatchObject([
      { action: 'refuse', errors: [{ message: expect.stringContaining('berth/accepts') }] },
    ]);
  });

  test("says that a change of type deletes the Service's own NLB", async () => {
    const { world } = await besideEdge();
    await world.create('web');
    const { services } = await plan(world, serviceManifest('web', NODE_PORT, bound('80=edge-web')));
    expect(services[0]!.action).toBe('delete');
    expect(changed(services[0]!)).toEqual(
      expect.arrayContaining(['change edge-web', `delete ${world.nlb().name}`]),
    );
  });

  test('offline checks the ports, and that no two Services name one group', async () => {
    const { world, arn } = await besideEdge();
    const manifests = await manifestsOf(
      serviceManifest('web', CLUSTER_IP, bound('80=edge-web')),
      serviceManifest('api', NODE_PORT, bound(`80=${arn}`)),
      serviceManifest('dns', {}, bound('53=other')),
    );
    const { services } = planOffline(manifests, 'default', world.runtime.settings);
    expect(
      services.map(({ action, errors, notes }) => `${action}: ${(errors[0] ?? notes[0])!.message}`),
    ).toEqual([
      expect.stringMatching(/^accept: It fills edge-web from port 80/),
      expect.stringMatching(/^refuse: Only one Service can have the target group edge-web/),
      expect.stringMatching(/^refuse: .*the Service has no port "53"/),
    ]);
  });
});
