import { readFileSync } from 'node:fs';
import { buildFunctions } from '../../infra/build/bundle.ts';
import { EVENT, MEMORY_MB, TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';
import type { Child } from '../e2e/harness/child.ts';
import { until } from '../e2e/harness/until.ts';
import type { Figure } from './figures.ts';
import { bundleOf, functionProcess } from './function-process.ts';
import { COUNT, node, service, slice } from './large-cluster.ts';
import { WatchServers } from './watch-servers.ts';

/** As Lambda's Node 18 bootstrap script divides the memory: a tenth for the young generation, the rest for the old. */
function heapFlags(memoryMb: number): string[] {
  const young = Math.floor(memoryMb / 20);
  return [`--max-old-space-size=${memoryMb - 2 * young}`, `--max-semi-space-size=${young}`];
}

/** A warm function lists afresh on every run, with the garbage of the last still on its heap. */
const RELISTS = 3;

/** `resourceUsage().maxRSS` will not do: Linux starts it at the size of the parent. */
function peakMegabytes({ process: { pid } }: Child): number {
  return (Number(/VmHWM:\s*(\d+) kB/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) * 1024) / 1e6;
}

export async function watchFigures(): Promise<Figure[]> {
  await buildFunctions();
  let [version, served] = [1, false];
  const objectAt = {
    nodes: (index: number) => node(index, version),
    services: (index: number) => service(index, version, { served }),
    endpointslices: (index: number) => slice(index, version),
  };
  const servers = await new WatchServers((plural, index) => objectAt[plural](index)).start();
  const child = functionProcess(
    `const { handler } = await import(${JSON.stringify(bundleOf('watch'))});
     await handler({}, { getRemainingTimeInMillis: () => ${TIMEOUT_SECONDS.watch * 1000} });`,
    { flags: heapFlags(MEMORY_MB.watch), env: { AWS_ENDPOINT_URL: servers.awsUrl } },
  );
  const waitFor = (what: string, check: () => boolean) =>
    until(what, () => (child.assertRunning(), check()), { seconds: 240 });
  const listed = () => waitFor('the lists to be read', () => servers.watches.size === 3);

  try {
    await listed();
    const afterLists = peakMegabytes(child);

    served = true;
    for (const plural of ['services', 'nodes'] as const) {
      version++;
      for (let index = 0; index < COUNT[plural]; index++) {
        await servers.send(plural, 'MODIFIED', objectAt[plural](index));
      }
    }
    // A real change at the end of each stream shows that all before it was read, and that events get out.
    await servers.send('services', 'MODIFIED', service(0, ++version, { port: 81 }));
    await servers.send('nodes', 'ADDED', node(COUNT.nodes, version));
    const isReal = ({ detail }: (typeof servers.events)[number]) =>
      detail.resourceVersion === String(version) || detail.scope === 'joined';
    await waitFor('the two real changes to be published', () => servers.events.filter(isReal).length >= 2);
    const needless = servers.events.filter(({ type }) => type !== EVENT.sweep).length - 2;

    for (let count = 0; count < RELISTS; count++) {
      servers.closeWatches();
      await listed();
    }
    return [
      { name: 'peak resident memory, after the first lists', value: afterLists, unit: 'MB' },
      {
        name: `the same, after the changes and ${RELISTS} more lists`,
        value: peakMegabytes(child),
        unit: 'MB',
        atMost: (MEMORY_MB.watch * 2 ** 20) / 1e6,
      },
      { name: 'events for 5,000 heartbeats and 2,000 status writes', value: needless, atMost: 0 },
    ];
  } finally {
    await child.stop();
    servers.stop();
  }
}
