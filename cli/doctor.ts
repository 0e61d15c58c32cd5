import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { CloudWatchClient } from '@aws-sdk/client-cloudwatch';
import { SQSClient } from '@aws-sdk/client-sqs';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { Verdict } from '../shared/inspect/hops.ts';
import { RBAC_RULES } from '../shared/kube/rbac.ts';
import { Failure } from '../shared/model/failure.ts';
import { awsClients, awsConfig } from './aws-clients.ts';
import { examine, type DoctorClients, type ExamineOptions } from './doctor/examine.ts';
import type { Finding } from './doctor/finding.ts';
import { kubeTarget } from './kubeconfig.ts';
import { checkSettings, nodeGroupOption, withTarget, type ConnectionOptions } from './options.ts';
import { counted, MARKS, outputOption, printJson, type OutputOptions } from './output.ts';
import { commandBudget } from './session.ts';
import { table, type Cell } from './table.ts';

const EXIT = { faults: 1, incomplete: 3 };

async function doctorClients(options: ConnectionOptions): Promise<DoctorClients> {
  const config = await awsConfig(options);
  return {
    ...awsClients(config),
    cloudFormation: new CloudFormationClient(config),
    cloudWatch: new CloudWatchClient(config),
    // A queue's URL comes from the stack's outputs, and must not decide where signed requests go.
    sqs: new SQSClient({ ...config, useQueueUrlAsEndpoint: false }),
  };
}

function findingsTable(findings: Finding[]): string {
  const rows = findings.flatMap(({ check, verdict, message, remedy }): Cell[][] => [
    [MARKS[verdict], check, { text: message, style: verdict === 'skip' ? 'dim' : undefined }],
    ...(remedy ? [['', '', { text: `→ ${remedy}`, style: 'cyan' }] as Cell[]] : []),
  ]);
  return table(['', '', ''], rows);
}

async function doctor(options: ExamineOptions & ConnectionOptions & OutputOptions): Promise<void> {
  checkSettings(options);
  if (process.stderr.isTTY) console.error(`Checking the installation for ${options.clusterName}…`);
  const budget = commandBudget();
  const findings = await examine(
    options,
    { clients: () => doctorClients(options), kube: () => kubeTarget(options) },
    budget,
  );
  if (budget.signal.aborted) throw new Failure('transient', 'Interrupted.');

  const count = (verdict: Verdict): number => findings.filter((each) => each.verdict === verdict).length;
  const [faults, warnings, unchecked] = [count('fail'), count('warn'), count('unknown')];
  if (options.output === 'json') printJson({ healthy: faults === 0, complete: unchecked === 0, findings });
  else console.log(findingsTable(findings));
  console.error(`${counted(faults, 'fault')}, ${counted(warnings, 'warning')}, ${unchecked} not checked.`);
  if (faults + unchecked > 0) process.exitCode = faults > 0 ? EXIT.faults : EXIT.incomplete;
}

function parseStackName(text: string): string {
  if (/^[A-Za-z][A-Za-z0-9-]{0,127}$/.test(text)) return text;
  throw new InvalidArgumentError("A stack's name has letters, digits and hyphens, and starts with a letter.");
}

export const command: Command = withTarget(new Command('doctor'))
  .summary('check an installation, and say how to mend it')
  .description(
    "Checks the credentials, the cluster, the rights of berth's group, subnets, nodes, quotas, the stack, its watcher, dead letters and alarms. It changes nothing. It exits 1 if it finds a fault, else 3 if something could not be checked.",
  )
  .option('--stack <name>', "the stack's name (default: berth-CLUSTER)", parseStackName)
  .option('--no-stack', 'look for no stack, as with "berth run"')
  .addOption(
    new Option('--mode <mode>', "what to check for, instead of the stack's mode").choices(
      Object.keys(RBAC_RULES),
    ),
  )
  .addOption(nodeGroupOption())
  .addOption(outputOption())
  .addHelpText(
    'after',
    `
Examples:
  berth doctor --cluster-name prod
  berth doctor --cluster-name dev --vpc-id vpc-0123456789abcdef0 --no-stack`,
  )
  .action(doctor);
