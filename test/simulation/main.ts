import { availableParallelism } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { compact, range, sum } from 'es-toolkit';
import type { Job, Report } from './jobs.ts';
import { runJob } from './pool.ts';

function wholeNumber(text: string) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const options = new Command('npm run simulate --')
  .description('Runs the real handlers through seeded histories of edits and faults, on a virtual clock.')
  .option('--seeds <count>', 'how many histories to run', wholeNumber, 200)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--workers <count>', 'how many processes to run them in', wholeNumber, availableParallelism())
  .option('--crash-points', 'also crash before and after every call of each scenario')
  .option('--quick-edits', 'also try each pair of edits that follow one another while listings lag')
  .option('--handovers', 'also kill and disturb adopt and hand-back at each of their writes')
  .option('--moves', 'also kill and disturb move at each of its writes')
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
  .opts<
    Record<'seeds' | 'from' | 'workers', number> &
      Partial<
        Record<'plans' | 'replay' | 'replayPlans', number> &
          Record<'crashPoints' | 'quickEdits' | 'handovers' | 'moves' | 'bail' | 'shrink', boolean>
      >
  >();

function jobOf({
  from,
  seeds,
  plans = Math.floor(seeds / 100),
  replay,
  replayPlans,
  shrink,
}: typeof options): Job {
  if (replay !== undefined) return { seeds: [replay], narrate: true, shrink };
  if (replayPlans !== undefined) return { seeds: [], plans: [replayPlans], narrate: true };
  const { quickEdits, crashPoints, handovers, moves } = options;
  return {
    seeds: range(from, from + seeds),
    plans: range(from, from + plans),
    scripted: compact([
      'near misses',
      quickEdits && 'quick edits',
      crashPoints && 'crash points',
      handovers && 'handovers',
      moves && 'moves',
    ] as const),
  };
}

const number = (value: number) => value.toLocaleString('en-US');

const job = jobOf(options);
const counts = new Map<string, number>();
const total = { seeded: 0, scripted: 0, writes: 0, servedAfterMs: 0, cleanAfterMs: 0, violations: 0 };
const calm = { histories: 0, edits: 0, writes: 0, failed: 0 };

/** Prints a failure at once. Returns whether there was one. */
function tally(report: Report) {
  const { point, seed } = report;
  if ('checked' in report) {
    const { edits, writes, unlisted } = report.checked;
    calm.histories++;
    calm.edits += edits;
    calm.writes += writes;
    if (unlisted.length > 0) {
      console.log(
        `${point}: ${unlisted.join('\n  ')}\nReplay with: npm run simulate -- --replay-plans ${seed}`,
      );
    }
    return unlisted.length > 0 && ++calm.failed > 0;
  }
  const { violation, writes, servedAfterMs = 0, cleanAfterMs = 0, counts: own } = report.result;
  total[seed === undefined ? 'scripted' : 'seeded']++;
  total.writes += writes;
  total.servedAfterMs = Math.max(total.servedAfterMs, servedAfterMs);
  total.cleanAfterMs = Math.max(total.cleanAfterMs, cleanAfterMs);
  for (const [what, count] of Object.entries(own)) counts.set(what, (counts.get(what) ?? 0) + count);
  if (seed !== undefined && total.seeded % 500 === 0) {
    console.error(`${number(total.seeded)} of ${number(options.seeds)}`);
  }
  if (violation) {
    console.log(
      `${point}: "${violation.invariant}" fails at ${Math.round(violation.at)} s: ${violation.detail}`,
    );
  }
  return !!violation && ++total.violations > 0;
}

function summarise() {
  for (const [what, count] of [...counts].sort((a, b) => b[1] - a[1])) {
    console.log(`${number(count).padStart(11)}  ${what}`);
  }
  console.log(
    `${number(total.writes)} writes were checked. After the last fault or command, every Service was right within ` +
      `${total.servedAfterMs / 1000} s and every leftover gone within ${total.cleanAfterMs / 1000} s of virtual time.`,
  );
  console.log(
    `${number(total.seeded)} seeded and ${number(total.scripted)} scripted histories, ` +
      `${number(sum([...counts.values()]))} faults and events, ${number(total.violations)} violations`,
  );
  if (total.violations > 0) console.log('Replay a seed with: npm run simulate -- --replay SEED');
  if (calm.histories === 0) return;
  console.log(
    `${number(calm.histories)} calm histories, ${number(calm.edits)} edits, ${number(calm.writes)} writes, ` +
      `${number(calm.failed)} histories with a write that berth plan did not list`,
  );
}

const workers = job.narrate ? 1 : Math.max(1, options.workers);
const { isStopped } = await runJob(job, workers, (report) => tally(report) && options.bail);
const hasFailed = total.violations + calm.failed > 0;
if (!job.narrate) summarise();
else if (!hasFailed) console.log('No violation.');
process.exitCode = hasFailed || isStopped ? 1 : 0;
