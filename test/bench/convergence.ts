import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { EVENT } from '../../shared/core/deployment.ts';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import { closeToAStranger, spending, startNeighbour } from './bystanders.ts';
import { percentile, type Figure } from './figures.ts';
import {
  allNodesRegistered,
  BACKGROUND,
  assertAllServe,
  lambdaWorld,
  secondsUntil,
  serviceNames,
  worldServing,
  type Caches,
} from './lambda-world.ts';
import { editManyPortsSlowly, rollOutGatedPods } from './large-services.ts';

/** RegisterTargets' bucket holds 20 and gains 4 a second. */
const REGISTER_FLOOR_SECONDS = (300 - 20) / 4;

export async function joinFiftyNodes(seed = 0): Promise<Figure[]> {
  const world = await worldServing(300, { seed });
  const { cloud, clock } = world;
  const names = serviceNames(300);
  cloud.throttling = true;
  const first = cloud.calls.length;
  const stopNeighbour = startNeighbour(world);

  // Narrowing the source ranges adds no target group, so there are 300 throughout.
  const edits: Promise<number>[] = [];
  for (let joined = 0; joined < 50; joined++) {
    if (joined > 0) await clock.advance((2 * MINUTE) / 49);
    launchNode(world);
    if (joined % 5 === 2) edits.push(closeToAStranger(world, names[(joined * 61) % names.length]!));
  }
  const seconds = await secondsUntil(world, () => allNodesRegistered(world));
  const calls = cloud.calls.slice(first).filter(({ caller }) => caller !== 'neighbour');
  const waits = await clock.run(Promise.all(edits), 30 * MINUTE);
  const neighbourThrottled = stopNeighbour();
  await world.stop();
  return [
    {
      name: '50 nodes are in 300 target groups, after the last joins',
      value: seconds,
      unit: 's',
      atMost: 1.35 * REGISTER_FLOOR_SECONDS,
    },
    {
      name: 'calls by reconciles meanwhile',
      value: calls.filter(({ caller }) => caller !== BACKGROUND).length,
      atMost: 1200,
      ...spending(calls),
    },
    { name: "a neighbour's calls that are throttled", value: neighbourThrottled, atMost: 0 },
    {
      name: 'an edit to one Service waits meanwhile, median',
      value: percentile(waits, 50),
      unit: 's',
      atMost: 1,
    },
    { name: `the same, longest of ${waits.length}`, value: Math.max(...waits), unit: 's' },
  ];
}

/** The sweep that follows the gap finds it. */
export async function joinUnwatched(): Promise<Figure[]> {
  const world = await worldServing(100);
  await world.stop();
  world.cloud.throttling = true;
  launchNode(world);
  const first = world.cloud.calls.length;
  world.launch();
  const value = await secondsUntil(world, () => allNodesRegistered(world));
  const calls = world.cloud.calls.slice(first);
  await world.stop();
  return [
    {
      name: 'a node that joined while nothing watched is in 100 target groups',
      value,
      unit: 's',
      ...spending(calls),
    },
    {
      name: 'calls throttled meanwhile',
      value: calls.filter(({ error }) => error).length,
      atMost: 0.02 * calls.length,
    },
  ];
}

export async function leaveManyPorts(): Promise<Figure[]> {
  const world = await lambdaWorld().start();
  const { cloud, cluster } = world;
  const ports = Array.from({ length: 50 }, (_, index) => ({ name: `p${index}`, port: 1000 + index }));
  for (const name of serviceNames(10)) cluster.apply(serviceManifest(name, { ports }));
  await world.settle();
  assertAllServe(world, serviceNames(10));
  cloud.throttling = true;
  const first = cloud.calls.length;
  cluster.removeNode(cluster.nodes()[0]!.metadata.name);
  const seconds = await secondsUntil(world, () => allNodesRegistered(world));
  const calls = cloud.calls.slice(first);
  await world.stop();
  const atMost = (1.5 * (500 - 20)) / 4;
  return [
    { name: 'a node leaves 10 Services of 50 ports', value: seconds, unit: 's', atMost, ...spending(calls) },
  ];
}

/** Each event has a version of its own, so that SQS drops none of them. */
export async function thousandEvents(overMs: number, caches: Caches = 'warm'): Promise<Figure[]> {
  let batches = 0;
  const world = await worldServing(1, { caches, onBatch: () => batches++ });
  const { cloud, cluster, clock } = world;
  cloud.throttling = true;
  const [first, batchesBefore] = [cloud.calls.length, batches];

  const { namespace, name, uid } = cluster.service('app-0')!.metadata;
  for (let version = 0; version < 1000; version++) {
    const detail = { cluster: 'prod', namespace, name, uid, resourceVersion: String(1e6 + version) };
    world.stack!.deliver({ 'detail-type': EVENT.service, detail });
    if (overMs > 0) await clock.advance(overMs / 1000);
  }
  await world.settle();
  await world.stop();
  // Every full reconcile of a Service with an NLB lists its listeners once.
  const calls = cloud.calls.slice(first);
  return [
    {
      name: `reconciles for 1,000 events of one Service, ${overMs > 0 ? `over ${overMs / SECOND} s` : 'at once'}, ${caches}`,
      value: calls.filter(({ action, error }) => action === 'DescribeListeners' && !error).length,
      // The target is for a burst. For as long as events keep coming, one reconcile follows another.
      atMost: overMs <= SECOND && caches === 'warm' ? 20 : undefined,
      note: `${calls.length} calls, ${batches - batchesBefore} invocations`,
    },
  ];
}

export async function convergenceFigures(): Promise<Figure[]> {
  return [
    ...(await joinFiftyNodes()),
    ...(await joinUnwatched()),
    ...(await leaveManyPorts()),
    ...(await editManyPortsSlowly()),
    ...(await rollOutGatedPods()),
    ...(await thousandEvents(0)),
    ...(await thousandEvents(SECOND)),
    ...(await thousandEvents(10 * SECOND)),
    ...(await thousandEvents(0, 'cold')),
  ];
}
