// One process of `npm run simulate`.
import '../loopback.ts';
import { once } from 'node:events';
import { historyOf } from './history.ts';
import type { Report, Share } from './jobs.ts';
import { checkAdoptedPlans, checkPlans } from './plans/planned-edits.ts';
import { type Result, run } from './run.ts';
import type { Case } from './scripted/case.ts';
import { crashPoints, type Scenario, SCENARIOS } from './scripted/crash-points.ts';
import { mishapsAtEveryWrite } from './scripted/handovers.ts';
import { movesAtEveryWrite, STORIES } from './scripted/moves.ts';
import { NEAR_MISSES } from './scripted/near-misses.ts';
import { quickEdits } from './scripted/quick-edits.ts';
import { shrink } from './shrink.ts';
import { ADOPTABLE } from './stage/starts.ts';

const [share] = (await once(process, 'message')) as [Share];
const narrate = share.narrate ? console.log : undefined;
// Most of the time would go into the stack traces of injected errors. A replay has them.
if (!narrate) Error.stackTraceLimit = 0;

let cases = 0;
const isMine = () => cases++ % share.workers === share.worker;
const report = (message: Report) => new Promise((resolve) => process.send!(message, resolve));

async function* scripted(): AsyncGenerator<Case> {
  const { scripted: kinds = [] } = share;
  for (const [name, history] of kinds.includes('near misses') ? Object.entries(NEAR_MISSES) : []) {
    yield { history, point: `When ${name}` };
  }
  if (kinds.includes('quick edits')) yield* quickEdits();
  for (const scenario of kinds.includes('crash points') ? Object.keys(SCENARIOS) : []) {
    yield* crashPoints(scenario as Scenario);
  }
  for (const story of kinds.includes('moves') ? STORIES : []) yield* movesAtEveryWrite(story);
  for (const start of kinds.includes('handovers') ? ADOPTABLE : []) {
    for (const verb of ['adopt', 'hand back'] as const) yield* mishapsAtEveryWrite(start, verb);
  }
}

/** A mistake in the simulation itself is reported like any violation, so that the other histories still run. */
const crashed = (error: Error): Result => ({
  violation: { invariant: 'the simulation runs', detail: String(error.stack), at: 0 },
  counts: {},
  calls: [],
  commands: [],
  writes: 0,
});

async function play({ point, history: given }: Case, seed?: number) {
  const first = share.shrink && (await run(given)).violation;
  const history = first ? await shrink(given, first.invariant) : given;
  const { steps, ...circumstances } = history;
  narrate?.(`${point}: ${steps.length} steps, ${JSON.stringify(circumstances)}`);
  const { calls: _, ...result } = await run(history, narrate).catch(crashed);
  await report({ point, seed, result });
}

for await (const each of scripted()) if (isMine()) await play(each);
for (const seed of share.seeds) {
  const history = isMine() && historyOf(seed);
  if (history && new RegExp(share.needs ?? '').test(JSON.stringify(history.steps))) {
    await play({ point: `Seed ${seed}`, history }, seed);
  }
}
for (const seed of share.plans ?? []) {
  for (const check of [checkPlans, checkAdoptedPlans]) {
    if (isMine()) await report({ point: `Seed ${seed}`, seed, checked: await check(seed, narrate) });
  }
}
process.disconnect!();
