import { Command, InvalidArgumentError, Option } from 'commander';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { reportOn, type Report } from '../shared/inspect/reports.ts';
import { Failure, messageOf } from '../shared/model/failure.ts';
import { fullName } from '../shared/model/service.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import type { Budget } from '../shared/retry.ts';
import { parseDuration } from './duration.ts';
import { junit } from './junit.ts';
import { kubeTarget } from './kubeconfig.ts';
import { stderrLog } from './log.ts';
import { checkSettings, withControllerSettings, withTarget, type CommonOptions } from './options.ts';
import { counted, MARKS, outputOption, printJson, type OutputOptions } from './output.ts';
import { poll, succeeded, type Patience, type Progress, type Round } from './poll.ts';
import { noServices, scopeFrom, withScope, type ScopeOptions } from './scope.ts';
import { commandBudget, openSession, type Session } from './session.ts';
import { table, type Cell } from './table.ts';

interface ValidateOptions extends CommonOptions, ScopeOptions, OutputOptions, Patience {
  junit?: string;
  strict?: boolean;
}

function strictly(report: Report): Report {
  const checks = report.checks.map((check) =>
    check.verdict === 'warn' || check.verdict === 'unknown' ? { ...check, verdict: 'fail' as const } : check,
  );
  return { ...report, checks, served: checks.every(({ verdict }) => verdict !== 'fail') };
}

/** What failed in a round, in one line. */
function fault({ services, error }: Round): string | undefined {
  const [first, ...others] = services.filter(({ served }) => !served);
  const check = first?.checks.find(({ verdict }) => verdict === 'fail');
  if (!first || !check) return error;
  const all = others.length > 0 ? `${others.length + 1} Services are not served. ` : '';
  return `${all}${fullName(first)} failed the ${check.name} check: ${check.message}`;
}

/** The round to report, and why the validation has not passed, if it has not. */
function conclude(progress: Progress, { wait, count }: Patience): { services: Report[]; failure?: string } {
  const { passed, successes, last, lastFailure } = progress;
  if (passed) return { services: last.services };
  const { services } = lastFailure ?? last;
  const why = lastFailure && fault(lastFailure);
  if (wait === 0) return { services, failure: why };
  const streak = count > 1 ? ` with ${successes} of ${count} successes in a row` : '';
  return {
    services,
    failure: `The wait ended${streak}. ${why ? `Last failure: ${why}` : 'Nothing failed: raise --wait.'}`,
  };
}

function resultTable(services: Report[]): string {
  const rows = services.flatMap((report): Cell[][] => {
    const remarks = report.checks.filter(({ verdict }) => verdict !== 'pass' && verdict !== 'skip');
    const { healthy = 0, total = 0 } = report.targets ?? {};
    const served = [
      MARKS.pass,
      fullName(report),
      'all',
      `Served by ${healthy} of ${counted(total, 'target')}.`,
    ];
    return remarks.length === 0
      ? [served]
      : remarks.map(({ verdict, name, message }) => [MARKS[verdict], fullName(report), name, message]);
  });
  return table(['', 'SERVICE', 'CHECK', 'RESULT'], rows);
}

function writeJunit(file: string | undefined, { services, failure }: ReturnType<typeof conclude>): void {
  if (file === undefined) return;
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, junit(services, services.every(({ served }) => served) ? failure : undefined));
  } catch (error) {
    throw new ConfigurationError(`Cannot write the report for --junit: ${messageOf(error)}`);
  }
}

async function validate(names: string[], options: ValidateOptions): Promise<void> {
  const { wait, count, interval, strict } = options;
  if (count > 1 && wait === 0) throw new ConfigurationError('--count needs --wait, such as --wait 15m.');
  checkSettings(options);
  const scope = scopeFrom(names, options, kubeTarget(options).namespace);
  // A bad path shows now, not after the wait, and a run that is killed leaves no earlier run's report.
  writeJunit(options.junit, { services: [], failure: 'The validation did not finish.' });

  const log = stderrLog();
  const none = noServices(options.loadBalancerClass ?? '', scope.namespace);
  if ((count - 1) * interval > wait) {
    log.warn(`${count} successes at this --interval take longer than --wait`);
  }
  let session: Session | undefined;
  const look = async (budget: Budget): Promise<Round> => {
    // Opening calls AWS, and an error there must not end the wait either.
    session ??= await openSession(options, log);
    const services = await reportOn(session.runtime, budget, scope);
    return strict
      ? { services: services.map(strictly), error: services.length === 0 ? none : undefined }
      : { services };
  };
  const budget = commandBudget();
  const progress = await poll(look, options, budget, ({ last, successes }) => {
    if (wait === 0) return;
    if (succeeded(last)) log.info(`Success ${successes} of ${count}`);
    else log.warn(fault(last) ?? '');
  });

  const result = conclude(progress, options);
  const { passed, rounds, successes } = progress;
  writeJunit(options.junit, result);
  if (options.output === 'json') printJson({ passed, rounds, successes, ...result });
  else if (result.services.length > 0) console.log(resultTable(result.services));
  if (!passed && budget.signal.aborted) throw new Failure('transient', 'Interrupted.');
  if (result.failure) throw new Failure('blocked', result.failure);
  console.error(
    result.services.length > 0 ? `Passed: ${counted(result.services.length, 'Service')} served.` : none,
  );
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 up.');
}

function parseInterval(text: string): number {
  const ms = parseDuration(text);
  if (ms === 0) throw new InvalidArgumentError('Give a duration above zero, such as 10s.');
  return ms;
}

export const command: Command = withControllerSettings(withTarget(withScope(new Command('validate'))))
  .summary('check that the Services are really served')
  .description(
    "Checks each Service of berth's class, or those named: its status, listeners, targets and their health, both firewalls, and that nothing has drifted. It changes nothing, and exits 1 unless all are served.",
  )
  .argument('[services...]', 'each as NAME or NAMESPACE/NAME')
  .addOption(
    new Option('--wait <duration>', 'keep checking for this long')
      .argParser(parseDuration)
      .default(0, 'check once'),
  )
  .option('--count <number>', 'how many successes in a row it takes', parseCount, 1)
  .addOption(
    new Option('--interval <duration>', 'the pause between checks')
      .argParser(parseInterval)
      .default(parseInterval('10s'), '10s'),
  )
  .option('--strict', 'also fail on a warning, such as one unhealthy target')
  .option('--junit <file>', 'write a JUnit report')
  .addOption(outputOption())
  .addHelpText(
    'after',
    `
Examples:
  berth validate --cluster-name prod
  berth validate --cluster-name prod shop/web --wait 15m --count 10
  berth validate --cluster-name prod --junit reports/berth.xml`,
  )
  .action(validate);
