import { Command, InvalidArgumentError, Option } from 'commander';
import { Failure } from '../../shared/core/failure.ts';
import { counted } from '../../shared/core/text.ts';
import type { CheckVerdict } from '../../shared/diagnose/checks.ts';
import { type DoctorFinding, examine, type ExamineOptions } from '../../shared/diagnose/doctor/examine.ts';
import { RBAC_RULES } from '../../shared/kube/rbac.ts';
import { doctorClients } from '../connect/aws-clients.ts';
import { kubeTarget } from '../connect/kubeconfig.ts';
import { commandContext } from '../connect/session.ts';
import { MARKS, outputOption, type OutputOptions, printJson } from '../output/format.ts';
import { type Cell, table } from '../output/table.ts';
import { checkSettings, type CommonOptions, nodeGroupOption, withTarget } from './flags/settings.ts';

const EXIT = { faults: 1, incomplete: 3 };

function findingsTable(findings: DoctorFinding[]): string {
  const rows = findings.flatMap(({ check, verdict, message, remedy }): Cell[][] => [
    [MARKS[verdict], check, { text: message, style: verdict === 'skip' ? 'dim' : undefined }],
    ...(remedy ? [['', '', { text: `→ ${remedy}`, style: 'cyan' }] as Cell[]] : []),
  ]);
  return table(['', '', ''], rows);
}

async function doctor(
  options: Pick<ExamineOptions, 'clusterName' | 'stack' | 'mode'> & CommonOptions & OutputOptions,
): Promise<void> {
  checkSettings(options);
  if (process.stderr.isTTY) console.error(`Checking the installation for ${options.clusterName}…`);
  const ctx = commandContext();
  const findings = await examine(
    { ...options, nodePortRange: undefined, nodeSecurityGroupId: options.nodeSecurityGroup },
    { clients: () => doctorClients(options), kube: () => kubeTarget(options) },
    ctx,
  );
  if (ctx.signal.aborted) throw new Failure('transient', 'Interrupted.');

  const count = (verdict: CheckVerdict): number => findings.filter((each) => each.verdict === verdict).length;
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
  .option('--include-ingress', 'also check the rights that includeIngress needs')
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
