import { MINUTE, SECOND } from '../shared/core/clock.ts';
import { DEFAULT_CLASS } from '../shared/core/settings.ts';
import { throttled } from './world/cloud.ts';
import type { KubeObject } from './world/cluster.ts';
import { AWS_PREFIX, launchNode } from './world/fixtures.ts';
import { keyOf } from './world/kube/store.ts';
import { leftovers } from './world/trace.ts';
import { World } from './world/world.ts';
import { Narrator } from './narrator.ts';
import { furnish, nodeLabelsFor, startPods } from './services.ts';

interface Demo {
  world: World;
  tell: Narrator;
  services: KubeObject[];
}

const keysIn = ({ cluster }: World) => cluster.services().map(({ metadata }) => keyOf(metadata));

async function create({ world, tell, services }: Demo) {
  const { cloud, cluster } = world;
  tell.chapter(
    'Create',
    'AWS takes two seconds to show what was just made, and throttles every third write to ELB.',
  );
  cloud.lag.ec2.newMs = cloud.lag.elb.newMs = 2 * SECOND;
  let writes = 0;
  const stopThrottling = cloud.intercept((call, proceed) =>
    call.write && call.service === 'elb' && ++writes % 3 === 0 ? Promise.reject(throttled('elb')) : proceed(),
  );

  for (const service of services) {
    const reclassed =
      service.spec.loadBalancerClass === DEFAULT_CLASS
        ? ''
        : `, with loadBalancerClass set to ${DEFAULT_CLASS}`;
    const invented = furnish(world, service);
    if (invented.length > 0) tell.say('you', `have ${invented.join(', ')} in the account`);
    tell.say('you', `kubectl apply: Service ${keyOf(service.metadata)}${reclassed}`);
    startPods(world, service);
    try {
      cluster.apply({ ...service, spec: { ...service.spec, loadBalancerClass: DEFAULT_CLASS } });
    } catch (error) {
      tell.say('warning', `Kubernetes refuses it: ${(error as Error).message}`);
    }
  }
  await world.settle(60 * MINUTE);
  stopThrottling();
  for (const key of keysIn(world)) tell.sendPackets(key);
}

async function edit({ world, tell, services }: Demo, key: string) {
  const { cluster } = world;
  tell.chapter('Edit', 'Changes are applied in place, under the same DNS name. A mistake changes nothing.');
  const act = async (what: string, change: () => unknown) => {
    tell.say('you', what);
    change();
    await world.clock.advance(world.cloud.timing.targetInitialMs + 2 * SECOND);
    await world.settle();
  };

  const used = cluster.service(key)!.spec.ports.map(({ port }: { port: number }) => port);
  const port = Array.from({ length: used.length + 1 }, (_, index) => 8443 + index).find(
    (each) => !used.includes(each),
  );
  await act(`add port ${port} to ${key}`, () =>
    cluster.edit(key, ({ spec }) => spec.ports.push({ name: `tcp-${port}`, port })),
  );
  await act('add a fourth node', () => launchNode(world, { labels: nodeLabelsFor(services) }));
  await act('set the health check interval to "often"', () =>
    cluster.edit(
      key,
      ({ metadata }) => (metadata.annotations![`${AWS_PREFIX}healthcheck-interval`] = 'often'),
    ),
  );
  tell.sendPackets(key);
}

async function strand({ world, tell }: Demo) {
  tell.chapter(
    'Strand',
    'A Service that loses its finalizer vanishes with no clean-up. That is how load balancers leak.',
  );
  tell.say('you', 'stop berth, so that it misses what follows');
  await world.stop();
  for (const key of keysIn(world)) {
    tell.say('you', `remove the finalizer of ${key}, and delete it`);
    world.cluster.forceDelete(key);
  }
  for (const left of leftovers(world.cloud)) tell.say('AWS', `still has ${left}`);
}

async function sweep({ world, tell }: Demo) {
  const { clock, cloud } = world;
  tell.chapter(
    'Sweep',
    'berth remembers nothing, and finds the orphans by their tags. It deletes only what it sees twice, ten minutes apart.',
  );
  tell.say('you', 'start berth');
  await world.start();
  // What is retained stays, so the wait may well run out.
  await clock.until(() => leftovers(cloud).length === 0, 25 * MINUTE).catch(() => undefined);
  await world.settle();
  const left = leftovers(cloud);
  tell.say('AWS', left.length === 0 ? "has nothing of berth's left" : `still has ${left.join(', ')}`);
}

/** Takes the Services through their whole life. */
export async function tellStory(services: KubeObject[]) {
  const world = new World({ nodes: 0, bare: false, settings: { maxDeletions: services.length } });
  const { cloud, cluster, clock } = world;
  cloud.latencyMs = 100;
  cloud.throttling = true;
  cloud.timing = {
    provisioningMs: 2 * MINUTE,
    interfacesLingerMs: 40 * SECOND,
    targetInitialMs: 20 * SECOND,
  };
  for (let count = 0; count < 3; count++) launchNode(world, { labels: nodeLabelsFor(services) });

  const tell = new Narrator(world, { withKeys: services.length > 1 });
  const demo = { world, tell, services };
  const began = clock.now();
  tell.paragraph(
    "berth's real handlers, on an in-memory AWS account and a cluster of three nodes. The clock is virtual.",
  );
  await world.start();

  await create(demo);
  const serving = keysIn(world).find((key) => cluster.condition(key)?.status === 'True');
  if (serving) await edit(demo, serving);
  if (leftovers(cloud).length > 0) {
    await strand(demo);
    await sweep(demo);
  }
  await world.stop();

  const minutes = Math.round((clock.now() - began) / MINUTE);
  console.log();
  tell.paragraph(
    `That was ${minutes} minutes and ${cloud.calls.length} calls to AWS, ${cloud.writes.length} of them writes.`,
  );
}
