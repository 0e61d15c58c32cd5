import { Command, InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import '../loopback.ts';
import { crashEverywhere, type Scenario, SCENARIOS } from './crash-points.ts';
import { histories, historyOf, parametersFor } from './history.ts';
import { crashAtEveryWrite, mishapAtEveryWrite, type StartName, STARTS } from './handovers.ts';
import { NEAR_MISSES } from './near-misses.ts';
import { checkAdoptedPlans, checkPlans } from './planned-edits.ts';
import { quickEdits } from './quick-edits.ts';
import { type Result, run } from './run.ts';
import type { Violation } from './stage.ts';

function wholeNumber(text: string) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const options = new Command('npm run simulate --')
  .description('Runs the real handlers through seeded histories of edits and faults, on a virtual clock.')
  .option('--seeds <count>', 'how many histories to run', wholeNumber, 200)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--crash-points', 'also crash before and after every call of each scenario')
  .option('--quick-edits', 'also try each pair of edits that follow one another while listings lag')
  .option('--handovers', 'instead, crash adopt and hand-back before and after each of their writes')
  .option(
    '--plans <count>',
    'how many seeds to check berth plan with (default: one in a hundred)',
    wholeNumber,
  )
  .option('--replay-plans <seed>', 'print the edits and plans of one such seed', wholeNumber)
  .option('--bail', 'stop at the first violation')
  .option('--replay <seed>', 'tell one history line by line, shrunk first if it fails', wholeNumber)
  .option('--no-shrink', 'replay the history as it was generated')
  .parse()
  .opts<{
    seeds: number;
    from: number;
    crashPoints?: true;
    quickEdits?: true;
    handovers?: true;
    plans?: number;
    replayPlans?: number;
    bail?: true;
    replay?: number;
    shrink: boolean;
  }>();

const number = (value: number) => value.toLocaleString('en-US');
const describe = ({ invariant, detail, at }: Violation) =>
  `"${invariant}" fails at ${Math.round(at)} s: ${detail}`;

async function replay(seed: number) {
  let history = historyOf(seed);
  const { violation: first } = await run(history);
  if (first && options.shrink) {
    const failsDifferently = fc.asyncProperty(
      histories,
      async (each) => (await run(each)).violation?.invariant !== first.invariant,
    );
    history = (await fc.check(failsDifferently, parametersFor(seed))).counterexample![0];
  }
  const { steps, ...circumstances } = history;
  console.log(`Seed ${seed}: ${steps.length} steps, ${JSON.stringify(circumstances)}`);
  const { violation } = await run(history, { narrate: console.log });
  console.log(violation ? describe(violation) : 'No violation.');
  return !violation;
}

async function* everything(): AsyncGenerator<Result & { point: string; seed?: number }> {
  for (const [name, history] of Object.entries(NEAR_MISSES)) {
    yield { ...(await run(history)), point: `When ${name}` };
  }
  for (let seed = options.from; seed < options.from + options.seeds; seed++) {
    yield { ...(await run(historyOf(seed))), point: `Seed ${seed}`, seed };
  }
  if (options.quickEdits) yield* quickEdits();
  if (options.crashPoints) {
    for (const scenario of Object.keys(SCENARIOS)) yield* crashEverywhere(scenario as Scenario);
  }
}

async function crashHandovers() {
  Error.stackTraceLimit = 0;
  const total = { stories: 0, failed: 0 };
  for (const name of Object.keys(STARTS) as StartName[]) {
    for (const stories of [
      crashAtEveryWrite(name, 'adopt'),
      crashAtEveryWrite(name, 'hand-back'),
      crashAtEveryWrite(name, 'adopt', { next: 'hand-back' }),
      mishapAtEveryWrite(name, 'adopt'),
      mishapAtEveryWrite(name, 'hand-back'),
    ]) {
      for await (const { point, faults } of stories) {
        total.stories++;
        if (faults.length === 0) continue;
        console.log(`${point}: ${faults.join('; ')}`);
        total.failed++;
        if (options.bail) return false;
      }
    }
  }
  console.log(`${number(total.stories)} handovers, ${number(total.failed)} violations`);
  return total.failed === 0;
}

async function comparePlans(from: number, count: number, narrate?: (line: string) => void) {
  const total = { histories: 0, edits: 0, writes: 0, failed: 0 };
  for (let seed = from; seed < from + count && !(options.bail && total.failed > 0); seed++) {
    for (const check of [checkPlans, checkAdoptedPlans]) {
      const { edits, writes, unlisted } = await check(seed, narrate);
      total.histories++;
      total.edits += edits;
      total.writes += writes;
      if (unlisted.length === 0) continue;
      console.log(
        `Seed ${seed}: ${unlisted.join('\n  ')}\nReplay with: npm run simulate -- --replay-plans ${seed}`,
      );
      total.failed++;
    }
  }
  console.log(
    `${number(total.histories)} calm histories, ${number(total.edits)} edits, ${number(total.writes)} writes, ` +
      `${number(total.failed)} histories with a write that berth plan did not list`,
  );
  return total.failed === 0;
}

async function simulate() {
  // Most of the time would go into the stack traces of injected errors. A replay has them.
  Error.stackTraceLimit = 0;
  const faults = new Map<string, number>();
  const failed: (number | undefined)[] = [];
  const total = { histories: 0, scripted: 0, writes: 0, servedAfterMs: 0, cleanAfterMs: 0 };
  for await (const {
    point,
    seed,
    violation,
    writes,
    servedAfterMs = 0,
    cleanAfterMs = 0,
    ...result
  } of everything()) {
    total[seed === undefined ? 'scripted' : 'histories']++;
    total.writes += writes;
    total.servedAfterMs = Math.max(total.servedAfterMs, servedAfterMs);
    total.cleanAfterMs = Math.max(total.cleanAfterMs, cleanAfterMs);
    for (const [fault, count] of Object.entries(result.faults)) {
      faults.set(fault, (faults.get(fault) ?? 0) + count);
    }
    if (seed !== undefined && total.histories % 500 === 0) {
      console.error(`${number(total.histories)} of ${number(options.seeds)}`);
    }
    if (!violation) continue;
    console.log(`${point}: ${describe(violation)}`);
    failed.push(seed);
    if (options.bail) break;
  }

  for (const [fault, count] of [...faults].sort((a, b) => b[1] - a[1])) {
    console.log(`${number(count).padStart(11)}  ${fault}`);
  }
  console.log(
    `${number(total.writes)} writes to AWS were checked. After the last fault, every Service was right within ` +
      `${total.servedAfterMs / 1000} s and every leftover gone within ${total.cleanAfterMs / 1000} s of virtual time.`,
  );
  const injected = [...faults.values()].reduce((sum, count) => sum + count, 0);
  console.log(
    `${number(total.histories)} seeded and ${number(total.scripted)} scripted histories, ${number(injected)} faults, ${number(failed.length)} violations`,
  );
  if (failed[0] !== undefined) console.log(`Replay with: npm run simulate -- --replay ${failed[0]}`);
  const { from, seeds, plans = Math.floor(seeds / 100) } = options;
  return (plans === 0 || (await comparePlans(from, plans))) && failed.length === 0;
}

function work() {
  if (options.replay !== undefined) return replay(options.replay);
  if (options.replayPlans !== undefined) return comparePlans(options.replayPlans, 1, console.log);
  return options.handovers ? crashHandovers() : simulate();
}

process.exitCode = (await work()) ? 0 : 1;
