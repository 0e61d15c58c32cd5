import assert from 'node:assert/strict';
import { assertServes, untilServes } from '../e2e/harness/traffic.ts';
import { until } from '../e2e/harness/until.ts';
import type { World } from '../e2e/harness/world.ts';
import { CONTENDERS, withServers, type Contender } from './contenders.ts';
import { byAction, percentile, type Figure } from './figures.ts';

const SERVICES_EACH = 5;
const EDITS_EACH = 40;
const QUIET_MS = 600;

const WEB = { name: 'web', port: 80, targetPort: 8080 };

const nameOf = ({ caller }: Contender, round: number) => `${caller}-${round % SERVICES_EACH}`;

/** From sending the edit to the answer to the last write that it causes. */
async function timeEdit(world: World, contender: Contender, name: string, ports: object[]) {
  const { cluster, proxy } = world;
  const [first, start] = [proxy.calls.length, Date.now()];
  await cluster.patchService(name, { spec: { ports } });
  await until(`${name} to follow the edit`, () =>
    proxy.settle(QUIET_MS).then(() => assertServes(world, name)),
  );
  const calls = proxy.calls.slice(first).filter(({ caller }) => caller === contender.caller);
  const last = calls.findLast(({ writes }) => writes);
  assert.ok(last, `${contender.name} wrote nothing for an edit to ${name}`);
  return { ms: last.answeredAt! - start, calls };
}

/** The two controllers run side by side and take turns, so that both meet the same load on the machine. */
async function timeEdits(world: World): Promise<Figure[]> {
  for (const contender of CONTENDERS) {
    await contender.start(world);
    for (let index = 0; index < SERVICES_EACH; index++) {
      await world.cluster.createService(contender.manifest(nameOf(contender, index)));
      await untilServes(world, nameOf(contender, index));
    }
  }
  await world.proxy.settle();

  const sides = CONTENDERS.map((contender) => ({ contender, samples: [] as number[], detail: '' }));
  for (let round = 0; round < EDITS_EACH; round++) {
    // Each Service gains a port, and at its next turn loses it.
    const gains = Math.floor(round / SERVICES_EACH) % 2 === 0;
    const ports = gains ? [WEB, { name: 'admin', port: 81, targetPort: 8081 }] : [WEB];
    for (const side of round % 2 === 0 ? sides : sides.toReversed()) {
      const { ms, calls } = await timeEdit(world, side.contender, nameOf(side.contender, round), ports);
      side.samples.push(ms);
      side.detail ||= `the first edit: ${byAction(calls)}`;
    }
  }

  return Object.entries({ median: 50, '95th percentile': 95 }).flatMap(([label, percent]) => {
    const times = sides.map(({ contender, samples, detail }) => ({
      name: `${contender.name}: ${label} of ${samples.length} edits`,
      value: percentile(samples, percent),
      unit: 'ms',
      detail: percent === 50 ? detail : samples.join(' '),
    }));
    return [...times, { name: `ratio: ${label}`, value: times[0]!.value / times[1]!.value, atMost: 1.5 }];
  });
}

export function latencyFigures(): Promise<Figure[]> {
  return withServers((inWorld) => inWorld(timeEdits));
}
