import { expect, test } from '@jest/globals';
import { HANDOVER_READS, HANDOVER_WRITES } from '../../shared/commands/handover/rights.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { AWS_PREFIX } from '../../demo/world/fixtures.ts';
import { ownersGroup } from '../../demo/world/owners.ts';
import { Handovers, type Start } from './fixture.ts';

type Verb = 'adopt' | 'hand-back';

const STARTS: Start[] = [
  { peer: 'provider', groups: true, spec: { externalTrafficPolicy: 'Local' } },
  { peer: 'controller', annotations: { 'nlb-target-type': 'ip' }, gated: true },
];

/** A Service with all that makes the commands read more: TLS, attributes, an Elastic IP and untagged subnets. */
async function elaborate(verb: Verb) {
  const ports = [80, 443].map((port) => ({ name: `port-${port}`, port }));
  const world = await Handovers.open({ peer: 'controller', spec: { ports } });
  const { cloud, cluster } = world;
  if (verb === 'hand-back') await world.run('adopt');
  await world.stop();
  world.controller.stop();
  cloud.listeners.update(cloud.listeners.find(({ port }) => port === 443)!.id, { protocol: 'TLS' });
  for (const { id } of cloud.subnets.all()) cloud.subnets.update(id, { tags: {} });
  cluster.edit('web', ({ metadata }) =>
    Object.assign(metadata.annotations!, {
      [`${AWS_PREFIX}listener-attributes.TCP-80`]: 'tcp.idle_timeout.seconds=400',
      [`${AWS_PREFIX}target-group-attributes`]: 'deregistration_delay.timeout_seconds=30',
      [`${AWS_PREFIX}eip-allocations`]: cloud.addElasticIp(),
    }),
  );
  return world;
}

test('each verb calls every IAM action that is listed for it, and no other', async () => {
  const called = { adopt: new Set<string>(), 'hand-back': new Set<string>() };
  const run = async (world: Handovers, verb: Verb, options = {}) => {
    const from = world.cloud.calls.length;
    await world.run(verb, ['web'], options);
    for (const { caller, service, action } of world.cloud.calls.slice(from)) {
      if (caller !== 'operator') continue;
      called[verb].add(`${service === 'ec2' ? 'ec2' : 'elasticloadbalancing'}:${action}`);
    }
  };
  for (const start of STARTS) {
    const world = await Handovers.open(start);
    await run(world, 'adopt');
    await run(world, 'hand-back');
  }
  // An adoption that is given up leaves a temporary listener to delete.
  const stalled = await Handovers.open({ peer: 'provider' });
  stalled.cloud.timing.targetInitialMs = 60 * MINUTE;
  await run(stalled, 'adopt', { timeoutMs: MINUTE });
  await run(stalled, 'hand-back');
  // hand-back reads listener rules and quotas only if a move is due.
  const moving = await Handovers.open({ peer: 'provider' });
  await moving.run('adopt');
  await moving.stop();
  moving.cluster.edit('web', ({ spec }) => (spec.ports[0].nodePort = 32001));
  await run(moving, 'hand-back', { dryRun: true });
  // It reads peerings only for a group that is bound in another VPC.
  ownersGroup(moving, 'far', { targetType: 'ip', vpcId: moving.cloud.addVpc('far').vpcId });
  moving.cluster.edit('web', ({ metadata }) => (metadata.annotations!['berth/target-groups'] = '80=far'));
  await run(moving, 'hand-back', { dryRun: true });

  for (const verb of ['adopt', 'hand-back'] as const) {
    await run(await elaborate(verb), verb, { dryRun: true });
    expect(called[verb]).toEqual(new Set([...HANDOVER_READS[verb], ...HANDOVER_WRITES[verb]]));
  }
});
