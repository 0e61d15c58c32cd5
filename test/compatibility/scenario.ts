// Has berth store a Service of each kind and at each point of its life, for a recording's `stored.json`.
import { awsError } from '../../demo/world/cloud.ts';
import { AWS_PREFIX } from '../../demo/world/fixtures.ts';
import { release } from '../../shared/commands/release.ts';
import { localHandlers } from '../../shared/controller/in-process/handlers.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { Recorder } from './recorder.ts';
import type { Recording } from './recording.ts';
import { changeBackends, prepare } from './site.ts';

const port = (name: string, number: number, more = {}) => ({ name, port: number, targetPort: 8080, ...more });
const IP = { 'nlb-target-type': 'ip' };

function servicesOfEachKind(given: ReturnType<typeof prepare>): [string, object?, Record<string, string>?][] {
  const mostTags = Array.from({ length: 35 }, (_, index) => `tag${index}=x`).join();
  return [
    ['plain'],
    [
      'public',
      { ports: [port('a', 80), port('b', 443)], loadBalancerSourceRanges: ['198.51.100.0/24'] },
      {
        scheme: 'internet-facing',
        'additional-resource-tags': 'team=edge',
        attributes: 'load_balancing.cross_zone.enabled=true',
        'listener-attributes.TCP-80': 'tcp.idle_timeout.seconds=600',
        'target-group-attributes': 'deregistration_delay.timeout_seconds=30',
      },
    ],
    ['pods', {}, IP],
    ['named', { ports: [port('a', 80, { targetPort: 'web' })] }, IP],
    ['local', { externalTrafficPolicy: 'Local' }],
    ['tls', {}, { 'ssl-cert': given.certificates.join(), 'backend-protocol': 'ssl' }],
    ['dns', { ports: [port('a', 53), port('b', 53, { protocol: 'UDP' })] }],
    ['pool', {}, { 'target-node-labels': 'pool=a' }],
    ['own', {}, { 'security-groups': given.ownGroup, 'manage-backend-security-group-rules': 'true' }],
    ['custom', {}, { name: 'chosen-name' }],
    [
      'fixed',
      {},
      { scheme: 'internet-facing', subnets: given.publicSubnets[0]!, 'eip-allocations': given.elasticIp },
    ],
    ['dual', {}, { 'ip-address-type': 'dualstack' }],
    ['tagged', {}, { 'additional-resource-tags': mostTags }],
    ['advised', { sessionAffinity: 'ClientIP' }],
    ['invalid', {}, { scheme: 'sideways' }],
    ['blocked', {}, { subnets: 'no-such-subnet' }],
    ['retained', {}, { 'berth/deletion-policy': 'retain' }],
    ['protected', {}, { attributes: 'deletion_protection.enabled=true' }],
    ...['rejected', 'stuck', 'waiting', 'orphan', 'edited'].map((name): [string] => [name]),
  ];
}

export async function recordStoredState(): Promise<Recording> {
  const queued: Recording['queued'] = { work: [], delay: [] };
  let holding = false;
  const hold = async (queue: string[], bodies: string[]) => bodies.map((body) => void queue.push(body));
  const world = new Recorder(undefined, (runtime, ports) => {
    const real = localHandlers(runtime, ports);
    return {
      ...real,
      reconcile: (bodies, ...rest) => (holding ? hold(queued.work, bodies) : real.reconcile(bodies, ...rest)),
      route: (bodies, ...rest) => (holding ? hold(queued.delay, bodies) : real.route(bodies, ...rest)),
    };
  });
  const { cloud, cluster, clock } = world;
  const given = prepare(world);

  await world.start();
  await world.create('released');
  await world.stop();
  await clock.run(release(world.runtime, world.ctx));
  cluster.delete('released');

  await world.start();
  for (const service of servicesOfEachKind(given)) await world.create(...service);
  cluster.delete('retained');
  cluster.delete('protected');
  cloud.fail('SetIpAddressType', awsError('ValidationError', 'Not for this load balancer'));
  cluster.edit(
    'rejected',
    ({ metadata }) => (metadata.annotations![`${AWS_PREFIX}ip-address-type`] = 'dualstack'),
  );
  await world.settle();

  cloud.fail('DeleteSecurityGroup', awsError('DependencyViolation', 'It has a dependent object'), {
    times: Infinity,
  });
  cluster.delete('stuck');
  await clock.advance(11 * MINUTE);
  await world.stop();

  cluster.forceDelete('orphan');
  world.launch();
  await clock.advance(MINUTE);
  cluster.delete('waiting');
  await clock.advance(8 * MINUTE);

  // From here on, what is queued stays queued. The orphan's grace period ends meanwhile.
  holding = true;
  await clock.advance(2 * MINUTE);
  cluster.edit('edited', ({ spec }) => spec.ports.push(port('added', 81)));
  await world.sweep();
  changeBackends(world);
  await world.settle();
  await world.stop();
  // A replay makes the pods with `prepare` and `changeBackends`.
  return { ...world.recording(), pods: undefined, given, queued };
}
