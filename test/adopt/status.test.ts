import { expect, test } from '@jest/globals';
import { statusTable, statusTree } from '../../cli/output/status.ts';
import { SECOND } from '../../shared/core/clock.ts';
import { inspectServices } from '../../shared/commands/status/status.ts';
import { refusal } from '../../demo/world/cluster.ts';
import { Handovers } from './fixture.ts';

test('status shows a handover at every stage, and none once it is over', async () => {
  const world = await Handovers.open({ peer: 'controller' });
  const status = async () =>
    (await world.clock.run(inspectServices(world.runtime, world.ctx, { leaving: true })))[0]!;

  const allow = world.cluster.intercept(async ({ method, body }, proceed) =>
    method === 'PATCH' && body?.includes('"loadBalancerClass":"berth/nlb"')
      ? refusal(401, 'Unauthorized')
      : proceed(),
  );
  await world.run('adopt');
  expect(await status()).toMatchObject({
    obstacle: 'changing-hands',
    handover: { verb: 'adopt', stage: 'Holding' },
  });
  expect(statusTable([await status()], {})).toMatch(/^default +web .*Adopting/m);
  expect(statusTree(await status(), {})).toMatch(
    /"berth adopt" has been at the stage Holding since .* run it again/,
  );

  allow();
  await world.run('adopt', ['web'], { timeoutMs: 10 * SECOND });
  expect(await status()).toMatchObject({ handover: { stage: 'Serving' }, scheme: 'internet-facing' });
  await world.run('adopt');
  expect(statusTable([await status()], {})).toMatch(/^default +web .*Serving/m);

  world.controller.stop();
  await world.run('hand-back');
  expect(statusTable([await status()], {})).toMatch(/^default +web .*HandingBack/m);
  expect(world.incidents).toEqual([]);
});
