import { partition } from '@aws-sdk/core/client';
import { Argument, Command, Option } from 'commander';
import { kebabCase, pickBy, uniq } from 'es-toolkit';
import { ConfigurationError } from '../../shared/core/failure.ts';
import { policyDocument } from '../iam/document.ts';
import { type PolicyRequest, VERB_POLICIES, type VerbFlags } from '../iam/verbs.ts';
import { printJson } from '../output/format.ts';
import { checkOrganization, parseRole, REGION } from './flags/accounts.ts';
import { matching } from './flags/pattern.ts';
import { checkSettings } from './flags/settings.ts';

type IamOptions = Partial<Omit<PolicyRequest, 'partition'>>;

const MANAGED_POLICY_LIMIT = 6144;

const FLAG_KEYS = uniq(Object.values(VERB_POLICIES).flatMap(({ flags = [] }) => flags));

function verbsWith(flag: keyof VerbFlags): string {
  return Object.keys(pickBy(VERB_POLICIES, ({ flags = [] }) => flags.includes(flag))).join(', ');
}

function iam(verb: string, options: IamOptions): void {
  const policy = VERB_POLICIES[verb];
  const stray = FLAG_KEYS.find((key) => options[key] && !policy?.flags?.includes(key));
  if (stray) {
    throw new ConfigurationError(
      `--${kebabCase(stray)} changes nothing for ${verb}. It is for: ${verbsWith(stray)}.`,
    );
  }
  checkOrganization(options);
  checkSettings(options);
  const { clusterName, vpcId, region = '*', account = '*' } = options;
  const site = { clusterName: clusterName || '*', vpcId: vpcId || '*', region, account };
  const request = { ...options, ...site, partition: partition(region).name };
  const document = policyDocument(policy?.statements(request) ?? []);
  // The cloud provider puts the cluster's name in a tag's key, where IAM takes no wildcard.
  if (JSON.stringify(document).includes('kubernetes.io/cluster/*')) {
    throw new ConfigurationError(
      "--include-foreign needs --cluster-name, to tell that cluster's resources from all others.",
    );
  }
  printJson(document);
  const size = JSON.stringify(document).length;
  if (size > MANAGED_POLICY_LIMIT) {
    console.error(
      `This has ${size} characters. Share its statements among managed policies, which take ${MANAGED_POLICY_LIMIT} each.`,
    );
  }
  if (document.Statement.length === 0) console.error(`berth ${verb} makes no call to AWS.`);
  else if (!clusterName && document.Statement.some(({ Condition }) => Condition)) {
    console.error('This covers every cluster. --cluster-name and --vpc-id limit it to one.');
  }
}

export const command: Command = new Command('iam')
  .summary('print the IAM policy that a command needs')
  .description(
    'Prints the least IAM policy for a command, with the flags that you will give it. It makes no call.',
  )
  .addArgument(new Argument('<command>', 'the command').choices(Object.keys(VERB_POLICIES)))
  .addOption(new Option('--cluster-name <name>', 'limit it to this cluster').env('BERTH_CLUSTER_NAME'))
  .addOption(new Option('--vpc-id <id>', 'limit it to this VPC').env('BERTH_VPC_ID'))
  .option(
    '--region <region>',
    'limit it to this region',
    matching(REGION, 'Give a region such as eu-west-1.'),
  )
  .option('--account <id>', 'limit it to this account', matching(/^\d{12}$/, 'Give its twelve digits.'))
  .action(iam);

for (const key of FLAG_KEYS) {
  const help = `as for ${verbsWith(key)}`;
  const option =
    key === 'role'
      ? new Option('--role <name>', help).argParser(parseRole)
      : new Option(`--${kebabCase(key)}`, help);
  command.addOption(option.helpGroup("The command's own flags:"));
}

export const examples = [
  'berth iam status',
  'berth iam scan --all-regions',
  'berth iam sweep --delete --include-foreign --cluster-name prod > policy.json',
];
