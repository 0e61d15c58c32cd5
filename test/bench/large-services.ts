import { chunk, range } from 'es-toolkit';
import { launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { SECOND } from '../../shared/core/clock.ts';
import { RESERVE_SECONDS, TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';
import { READINESS_GATE as GATE } from '../../shared/model/kubernetes.ts';
import { byAction, type Figure } from './figures.ts';
import { assertAllServe, lambdaWorld, oneByOne, secondsUntil } from './lambda-world.ts';

/** Every AWS call takes 5 s, so an invocation has time for ten in a row. */
export async function editManyPortsSlowly(): Promise<Figure[]> {
  const starts: number[] = [];
  const world = lambdaWorld({ onBatch: () => starts.push(world.clock.now()) });
  const { cloud, cluster, clock } = await world.start();
  const portsFrom = (first: number) =>
    Array.from({ length: 30 }, (_, index) => ({ name: `p${index}`, port: first + index }));
  const attributes = (seconds: number) => ({
    'target-group-attributes': `deregistration_delay.timeout_seconds=${seconds}`,
  });
  cluster.apply(serviceManifest('web', { ports: portsFrom(1000) }, attributes(30)));
  await world.settle();
  cloud.latencyMs = 5 * SECOND;
  const measure = async (name: string, edited: object, isDone: () => boolean): Promise<Figure[]> => {
    starts.length = 0;
    cluster.apply(edited as ReturnType<typeof serviceManifest>);
    const value = await secondsUntil(world, isDone);
    const spans = starts.map((from, index) => ({ from, to: starts[index + 1] ?? clock.now() }));
    const cutShort = spans.filter(
      ({ from, to }) => to - from >= (TIMEOUT_SECONDS.reconcile - RESERVE_SECONDS) * SECOND,
    );
    const fruitless = cutShort.filter(
      ({ from, to }) =>
        !cloud.calls.some(({ write, error, time }) => write && !error && time >= from && time < to),
    ).length;
    await world.settle();
    assertAllServe(world, ['web']);
    return [
      {
        name: `at 5 s a call, ${name}`,
        value,
        unit: 's',
        atMost: 600,
        note: `${cutShort.length} invocations ran out of time`,
      },
      { name: 'invocations that ran out of time before any write', value: fruitless, atMost: 0 },
    ];
  };
  const own = () => cloud.targetGroups.all().filter(({ tags }) => tags['berth/service']);
  const figures = [
    ...(await measure(
      '30 ports get a new attribute',
      serviceManifest('web', { ports: portsFrom(1000) }, attributes(60)),
      () => own().every((each) => each.attributes['deregistration_delay.timeout_seconds'] === '60'),
    )),
    ...(await measure(
      '30 ports are replaced by others',
      serviceManifest('web', { ports: portsFrom(2000) }, attributes(60)),
      () => own().length === 30 && own().every(({ tags }) => Number(tags['berth/port']) >= 2000),
    )),
  ];
  await world.stop();
  return figures;
}

/** A Deployment's default rollout: a quarter of the pods at a time, whose containers take 10 s to be ready. */
export async function rollOutGatedPods(count = 200): Promise<Figure[]> {
  const world = await lambdaWorld().start();
  const { cloud, cluster, clock } = world;
  const labels = { app: 'web' };
  for (let index = 0; index < count; index++) launchPod(world, { name: `old-${index}`, labels });
  cluster.apply(serviceManifest('web', {}, { 'nlb-target-type': 'ip' }));
  await world.settle();
  cloud.timing.targetInitialMs = 30 * SECOND;
  const first = cluster.requests.length;
  const isOpen = (index: number) =>
    cluster
      .pod(`new-${index}`)!
      .status.conditions.some(({ type, status }: any) => type === GATE && status === 'True');
  for (const wave of chunk(range(count), count / 4)) {
    for (const index of wave) {
      launchPod(world, { name: `new-${index}`, labels, gates: [GATE], containersReady: false });
    }
    await clock.advance(10 * SECOND);
    await oneByOne(world, wave.map(String), (index) => cluster.setContainersReady(`new-${index}`, true));
    await secondsUntil(world, () => wave.every(isOpen));
    await oneByOne(world, wave.map(String), (index) => cluster.removePod(`old-${index}`));
  }
  await world.settle();
  assertAllServe(world, ['web']);
  const requests = cluster.requests.slice(first).map(({ method, path }) => ({
    action: `${method} ${/pods|services|endpointslices|nodes|events/.exec(path)?.[0] ?? 'namespace'}`,
  }));
  await world.stop();
  return [
    {
      name: `Kubernetes requests for a rollout of ${count} pods with the readiness gate`,
      value: requests.length,
      atMost: 499,
      detail: byAction(requests),
    },
  ];
}
