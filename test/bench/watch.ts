import { setTimeout } from 'node:timers/promises';
import { cpuSeconds, holdToShare, MB_PER_CORE } from './cpu-share.ts';
import { percentile } from './figures.ts';
import { readFileSync } from 'node:fs';
import { buildFunctions } from '../../infra/build/bundle.ts';
import {
  EVENT,
  MEMORY_MB,
  RESERVE_SECONDS,
  TIMEOUT_SECONDS,
  WATCH_EVERY_SECONDS,
  WATCH_FOR_SECONDS,
} from '../../shared/core/deployment.ts';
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
const SHORT_RUNS = 3;
const SHORT_RUN_SECONDS = 40;
const TIMEOUTS = [...Array(SHORT_RUNS).fill(SHORT_RUN_SECONDS + RESERVE_SECONDS), TIMEOUT_SECONDS.watch];

/** `resourceUsage().maxRSS` will not do: Linux starts it at the size of the parent. */
function peakMegabytes({ process: { pid } }: Child): number {
  return (Number(/VmHWM:\s*(\d+) kB/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) * 1024) / 1e6;
}

const STEADY_SECONDS = 40;

/** Each node reports every five minutes, ten EndpointSlices change in a second, and the health patrol is under way. */
async function underSteadyLoad(servers: WatchServers, pid: number): Promise<Figure[]> {
  const [began, used, waits] = [performance.now(), cpuSeconds(pid), [] as number[]];
  const sentAt = new Map<string, number>();
  servers.onEvent = ({ resourceVersion }) =>
    sentAt.has(resourceVersion) && waits.push(performance.now() - sentAt.get(resourceVersion)!);
  for (let tick = 0; tick < STEADY_SECONDS * 10; tick++) {
    for (const index of [2 * tick, 2 * tick + 1]) await servers.send('nodes', 'MODIFIED', node(index, 2));
    // The Services with odd numbers have IP targets.
    const changed = slice(2 * tick + 1, 1000 + tick);
    changed.endpoints.pop();
    sentAt.set(changed.metadata.resourceVersion, performance.now());
    await servers.send('endpointslices', 'MODIFIED', changed);
    await setTimeout(began + 100 * (tick + 1) - performance.now());
  }
  const share = (cpuSeconds(pid) - used) / STEADY_SECONDS / (MEMORY_MB.watch / MB_PER_CORE);
  await until('every change to be published', () => waits.length === sentAt.size, { seconds: 120 });
  servers.events.length = 0;
  const note = `${servers.healthReads} reads of health`;
  return [
    { name: 'of that share, used under a steady load', value: 100 * share, unit: '%', atMost: 90, note },
    {
      name: 'from a change of endpoints to its event, 95th percentile',
      value: percentile(waits, 95) / 1000,
      unit: 's',
      atMost: 3,
    },
  ];
}

/** `others` has the objects of any further kinds, by plural. */
export async function watchFigures(others: Record<string, object[]> = {}): Promise<Figure[]> {
  await buildFunctions();
  let version = 1;
  const objectAt = {
    nodes: (index: number) => node(index, version),
    services: (index: number) => service(index, version),
    endpointslices: (index: number) => slice(index, version),
  };
  const servers = await new WatchServers((plural, index) => objectAt[plural](index), others).start();
  const child = functionProcess(
    `const { handler } = await import(${JSON.stringify(bundleOf('watch'))});
     for (const seconds of [${TIMEOUTS.join()}]) await handler({}, { getRemainingTimeInMillis: () => seconds * 1000 });`,
    { flags: heapFlags(MEMORY_MB.watch), env: { AWS_ENDPOINT_URL: servers.awsUrl } },
  );
  const waitFor = (what: string, check: () => boolean) =>
    until(what, () => (child.assertRunning(), check()), { seconds: 240 });
  const listed = () =>
    waitFor('the lists to be read', () => servers.watches.size === 3 + Object.keys(others).length);

  const pid = child.process.pid!;
  let release = () => {};
  try {
    // Lambda gives a function a whole core while it loads.
    await waitFor('the first request', () => servers.firstRequestAt !== undefined);
    release = holdToShare(pid, MEMORY_MB.watch);
    const usedBefore = cpuSeconds(pid);
    await listed();
    const listNote = `${(cpuSeconds(pid) - usedBefore).toFixed(2)} s of processor time`;
    const listSeconds = (performance.now() - servers.firstRequestAt!) / 1000;
    const afterLists = peakMegabytes(child);
    for (let count = 0; count < SHORT_RUNS; count++) {
      await waitFor('the run to end', () => servers.watches.size === 0);
      await listed();
    }
    const steady = await underSteadyLoad(servers, pid);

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

    const closedAt = performance.now();
    servers.closeWatches();
    await listed();
    const relistSeconds = (performance.now() - closedAt) / 1000;
    return [
      {
        name: "the first lists, at Lambda's share of a core",
        value: listSeconds,
        unit: 's',
        atMost: WATCH_FOR_SECONDS - WATCH_EVERY_SECONDS,
        note: listNote,
      },
      { name: 'the lists again, after the server has closed the watches', value: relistSeconds, unit: 's' },
      ...steady,
      { name: 'peak resident memory, after the first lists', value: afterLists, unit: 'MB' },
      {
        name: `the same, after ${SHORT_RUNS} more runs and all the changes`,
        value: peakMegabytes(child),
        unit: 'MB',
        atMost: (MEMORY_MB.watch * 2 ** 20) / 1e6,
      },
      { name: 'events for 5,000 heartbeats and 2,000 status writes', value: needless, atMost: 0 },
    ];
  } finally {
    release();
    await child.stop();
    servers.stop();
  }
}
