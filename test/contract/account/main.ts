import { randomBytes } from 'node:crypto';
import { InvalidArgumentError, program } from 'commander';
import { countBy } from 'es-toolkit';
import { type AwsConfig, awsConfig } from '../../../cli/connect/aws-clients.ts';
import { ConfigurationError, messageOf } from '../../../shared/core/failure.ts';
import { counted } from '../../../shared/core/text.ts';
import { CannotTell } from '../site.ts';
import { openAccess } from './access.ts';
import { balancingIn, leftoversOf, removeAll } from './clean-up.ts';
import { buildSites } from './sites.ts';
import { type Check, CHECKS, type Verdict, verdictLines } from './verdicts.ts';

interface Options {
  account: string;
  region: string;
  profile?: string;
  yes?: boolean;
  cleanUp?: string;
  pause: string;
}

const COST =
  'It makes a VPC, up to 50 NLBs in turn, two t3.nano instances, an Elastic IP and three certificates.\n' +
  'One NLB is open to the internet for some minutes, and serves an empty page.\n' +
  'The estimate for all checks is under $2 and up to three hours.';

const matching = (pattern: RegExp, message: string) => (text: string) => {
  if (!pattern.test(text)) throw new InvalidArgumentError(message);
  return text;
};

program
  .name('npm run contract --')
  .description(`Checks berth's assumptions about AWS in a real account, and removes what it made.\n\n${COST}`)
  .argument('[words...]', 'run only the checks whose names hold one of these')
  .requiredOption(
    '--account <id>',
    'the account that your credentials must belong to',
    matching(/^\d{12}$/, 'It has 12 digits.'),
  )
  .requiredOption('--region <region>', 'a region with three zones')
  .option('--profile <name>', 'an AWS profile')
  .option('--yes', 'accept the cost, and start')
  .option(
    '--clean-up <run>',
    'only remove what an earlier run left',
    matching(/^[0-9a-f]{8}$/, 'A run printed its id when it began.'),
  )
  .option('--pause <ms>', 'the wait before each call', matching(/^\d+$/, 'It is a whole number.'), '2000')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();

const options = program.opts<Options>();
const pauseMs = Number(options.pause);
const emulated = /^https?:\/\/(127\.0\.0\.1|localhost)(:\d+)?\/?$/.test(process.env.AWS_ENDPOINT_URL ?? '');

async function answers(host: string): Promise<boolean> {
  if (emulated) throw new CannotTell('an emulator carries no traffic');
  const reply = await fetch(`http://${host}/`, { method: 'HEAD', signal: AbortSignal.timeout(3000) }).catch(
    () => undefined,
  );
  return reply?.headers.get('server')?.startsWith('SimpleHTTP') ?? false;
}

/** No signal ends the process, because npm passes each on, and so one Ctrl-C arrives twice. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  // The terminal may be gone.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => controller.abort());
  return controller.signal;
}

async function runChecks(
  config: AwsConfig,
  runId: string,
  checks: Check[],
  signal: AbortSignal,
): Promise<boolean> {
  const access = openAccess(config, pauseMs, signal);
  const verdicts: Verdict[] = [];
  try {
    const nextSite = await buildSites(access, runId, answers);
    for (const [name, run] of checks) {
      const site = nextSite();
      const verdict = await run(site);
      signal.throwIfAborted();
      verdicts.push(verdict);
      console.log(verdictLines(name, verdict));
      const [stuck] = await removeAll(() => balancingIn(site.aws), access);
      if (stuck) throw new Error(`Could not remove ${stuck}`);
    }
  } catch (error) {
    console.error(signal.aborted ? 'Interrupted.' : `The run stopped: ${messageOf(error)}`);
  }
  const counts = { ...countBy(verdicts, ({ result }) => result), 'not run': checks.length - verdicts.length };
  console.log(
    `\n${Object.entries(counts)
      .flatMap(([result, count]) => (count ? `${count} ${result}` : []))
      .join(', ')}.`,
  );
  return verdicts.filter(({ result }) => result === 'held').length === checks.length;
}

async function cleanUp(config: AwsConfig, runId: string, again: string): Promise<boolean> {
  console.log('Cleaning up. AWS can take ten minutes to release a load balancer.');
  const access = openAccess(config, pauseMs / 4);
  const remove = () =>
    removeAll(() => leftoversOf(access, runId), access).catch((error: unknown) => [messageOf(error)]);
  let left = await remove();
  // The second pass finds what was made too recently for the first one's listings.
  if (left.length === 0) left = await access.clock.sleep(5 * pauseMs).then(remove);
  if (left.length === 0) console.log(`Nothing of the run ${runId} is left.`);
  else {
    console.error(
      `The clean-up failed, and what is left may cost money:\n  ${left.join('\n  ')}\nRun: ${again}`,
    );
  }
  return left.length === 0;
}

async function main(): Promise<number> {
  const { account, region, profile } = options;
  if (process.env.CI && !emulated) {
    throw new ConfigurationError('In CI, this runs only against an emulator on loopback.');
  }
  const words = program.args;
  const checks = CHECKS.filter(([name]) => words.length === 0 || words.some((each) => name.includes(each)));
  if (checks.length === 0) throw new ConfigurationError(`No check has ${words.join(' or ')} in its name.`);
  if (!options.yes && !options.cleanUp) {
    throw new ConfigurationError(`${COST}\nPass --yes to accept this and start.`);
  }

  const config = await awsConfig(options);
  const access = openAccess(config, 0);
  const actual = await access.accountId(access);
  if (actual !== account) {
    throw new ConfigurationError(`Your credentials are for the account ${actual}, not ${account}.`);
  }

  const runId = options.cleanUp ?? randomBytes(4).toString('hex');
  const again = `npm run contract -- --account ${account} --region ${region}${profile ? ` --profile ${profile}` : ''} --clean-up ${runId}`;
  if (options.cleanUp) return (await cleanUp(config, runId, again)) ? 0 : 3;

  // A run whose leftovers could not even be listed must not begin.
  await leftoversOf(access, runId);
  const signal = interruption();
  console.log(
    `Run ${runId}: ${counted(checks.length, 'check')} in ${account}, ${region}. Ctrl-C stops it and cleans up.`,
  );
  console.log(`If this process is killed, run: ${again}\n`);
  const held = await runChecks(config, runId, checks, signal);
  if (!(await cleanUp(config, runId, again))) return 3;
  return signal.aborted ? 130 : Number(!held);
}

process.exitCode = await main().catch((error: unknown) => {
  console.error(messageOf(error));
  return 2;
});
