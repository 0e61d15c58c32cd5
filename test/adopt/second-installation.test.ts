import { expect, test } from '@jest/globals';
import { openSnapshot } from '../../shared/cluster/snapshot.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { assessCluster } from '../../shared/engine/assess-cluster.ts';
import { readIntents } from '../../shared/sources/intents.ts';
import { Handovers } from './fixture.ts';

test('a second installation leaves the rule for a check that the first has replaced for a while', async () => {
  const world = await Handovers.open({ peer: 'provider', spec: { externalTrafficPolicy: 'Local' } });
  await world.run('adopt');
  await world.clock.advance(10 * MINUTE);
  const [group] = world.cloud.targetGroups.all();
  group!.healthCheck = { ...group!.healthCheck, protocol: 'TCP', port: 'traffic-port' };

  const settings = { ...world.runtime.settings, loadBalancerClass: 'berth/second' };
  const snapshot = await world.clock.run(openSnapshot({ ...world.runtime, settings }, world.ctx, false));
  const { plan } = await world.clock.run(readIntents(snapshot).then((all) => assessCluster(snapshot, all)));
  expect(plan.steps.filter(({ kind }) => kind === 'revoke')).toEqual([]);
});
