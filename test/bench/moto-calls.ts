import { assertServes, untilGone } from '../e2e/harness/traffic.ts';
import { until } from '../e2e/harness/until.ts';
import type { World } from '../e2e/harness/world.ts';
import { CONTENDERS, withServers, type Contender } from './contenders.ts';
import type { Figure } from './figures.ts';
import { serviceNames } from './lambda-world.ts';
import { IN_ONE_PROCESS, PAUSE_MS, phaseFigures, type CallsByPhase } from './phases.ts';

const SECOND_PORT = [
  { name: 'web', port: 80, targetPort: 8080 },
  { name: 'admin', port: 81, targetPort: 8081 },
];

async function countCalls(
  world: World,
  { start, manifest }: Contender,
  count: number,
): Promise<CallsByPhase> {
  const { cluster, proxy } = world;
  const names = serviceNames(count);
  let controller = await start(world);
  await proxy.settle(PAUSE_MS);

  const each = (act: (name: string) => Promise<unknown>) => async () => {
    for (const name of names) await act(name);
  };
  const allServe = each((name) => assertServes(world, name));
  const phase = async (act: () => Promise<unknown>, done = allServe) => {
    const first = proxy.calls.length;
    await act();
    // moto answers one call at a time, so checking while the controller works would slow it down.
    await until('the phase to end', () => proxy.settle(PAUSE_MS, 180).then(done), { seconds: 180 });
    return proxy.calls.slice(first).map(({ action, writes }) => ({ action, write: writes }));
  };
  return {
    'create all': await phase(each((name) => cluster.createService(manifest(name)))),
    'add one node': await phase(() => world.addNode()),
    'add a port to one': await phase(() => cluster.patchService(names[0]!, { spec: { ports: SECOND_PORT } })),
    'restart, nothing changed': await phase(async () => {
      await controller.stop();
      controller = await start(world);
    }),
    'delete all': await phase(
      each((name) => cluster.deleteService(name)),
      each((name) => untilGone(world, name)),
    ),
  };
}

export function motoCallFigures(): Promise<Figure[]> {
  const [berth, peer] = CONTENDERS;
  // The peer puts four rules on the node group for each port, and so meets the quota of 60 at 15 Services.
  const runs = [
    [berth, 20],
    [berth, 10],
    [peer, 10],
  ] as const;
  return withServers(async (inWorld) => {
    const figures: Figure[] = [];
    for (const [contender, count] of runs) {
      await inWorld(async (world) => {
        const label = `${contender.name}, ${count} Services`;
        const calls = await countCalls(world, contender, count);
        const left = await world.leftovers();
        figures.push(...phaseFigures(label, calls, { withTargets: count === 20, tighter: IN_ONE_PROCESS }), {
          name: `${label}: left behind`,
          value: left.length,
          atMost: contender === berth ? 0 : undefined,
          detail: left.join('; '),
        });
      });
    }
    return figures;
  });
}
