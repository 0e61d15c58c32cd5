import { readdirSync } from 'node:fs';
import { expect, jest, test } from '@jest/globals';
import type { Command } from 'commander';
import { policyDocument } from '../../cli/iam/document.ts';
import { type PolicyRequest, VERB_POLICIES } from '../../cli/iam/verbs.ts';
import { ENV, REQUIRED, synthesize } from '../infra/synthesize.ts';
import { statementsOf } from '../infra/template.ts';

const files = readdirSync(new URL('../../cli/commands', import.meta.url)).filter((name) =>
  name.endsWith('.ts'),
);
const commands: Command[] = [];
for (const file of files) {
  commands.push(...[(await import(`../../cli/commands/${file}`)).command ?? []].flat());
}

const EVERY_FLAG = {
  delete: true,
  includeForeign: true,
  includeIngress: true,
  allRegions: true,
  role: 'ReadOnly',
};
const policy = (verb: string, flags: Partial<PolicyRequest> = {}) =>
  policyDocument(VERB_POLICIES[verb]!.statements({ partition: 'aws', ...ENV, ...REQUIRED, ...flags }));

test.each([
  ['eu-west-1', 'aws'],
  ['cn-north-1', 'aws-cn'],
  ['us-gov-west-1', 'aws-us-gov'],
  ['eusc-de-east-1', 'aws-eusc'],
])('a policy for %s has ARNs in the partition %s', async (region, partition) => {
  const log = jest.spyOn(console, 'log').mockImplementation(() => {});
  const iam = commands.find((each) => each.name() === 'iam')!;
  await iam.parseAsync(['teardown', '--region', region], { from: 'user' });
  const printed = log.mock.calls.join();
  log.mockRestore();
  expect(new Set(printed.match(/(?<=arn:)[\w-]+/g))).toEqual(new Set([partition]));
});

test('every verb has a policy', () => {
  expect(Object.keys(VERB_POLICIES).sort()).toEqual(commands.map((each) => each.name()).sort());
});

test.each(commands.map((each) => [each.name(), each] as const))(
  "the policy of %s goes by that verb's own flags, and has distinct Sids",
  (verb, { options }) => {
    expect(options.map((each) => each.attributeName())).toEqual(
      expect.arrayContaining(VERB_POLICIES[verb]!.flags ?? []),
    );
    const document = policy(verb, EVERY_FLAG);
    expect(new Set(document.Statement.map(({ Sid }) => Sid)).size).toBe(document.Statement.length);
  },
);

test.each([['scan'], ['status'], ['validate'], ['doctor'], ['plan'], ['sweep'], ['teardown'], ['release']])(
  '%s, where it only reads, may only read',
  (verb) => {
    const actions = policy(verb, { dryRun: true }).Statement.flatMap(({ Action }) => Action);
    expect(actions.filter((action) => !/:(Describe|Get|List)/.test(action))).toEqual([]);
  },
);

test("run may do in the VPC just what the stack's functions may, whose every grant the end-to-end tests use", () => {
  const flags = { includeForeign: true, includeIngress: true };
  const grants = (statements: any[]) =>
    new Set(
      statements
        .flatMap(({ Action, Resource, Condition }) =>
          Action.map((action: string) => JSON.stringify([action, Resource, Condition])),
        )
        .filter((grant) => /^\["(ec2|elasticloadbalancing|iam):/.test(grant)),
    );
  const template = synthesize(flags);
  const ofFunctions = ['reconcile', 'sweep'].flatMap((name) => statementsOf(template, name));
  expect(grants(policy('run', flags).Statement)).toEqual(grants(ofFunctions));
});
