// What programs written against a release depend on, as one line for each promise.
import { CONDITION } from '../../shared/kube/conditions.ts';
import type { Command } from 'commander';
import { PROPS } from '../../infra/props.ts';
import * as exported from '../../infra/index.ts';
import { type Annotation, ANNOTATIONS } from '../../shared/annotations/annotations.ts';
import { displayName } from '../../shared/annotations/read.ts';
import { EVENT, METRIC } from '../../shared/core/deployment.ts';
import { parseSettings } from '../../shared/core/settings.ts';
import { MAX_USER_TAGS } from '../../shared/core/user-tags.ts';
import { RBAC_GROUP } from '../../shared/kube/rbac.ts';
import { ACCEPTS_TAG } from '../../shared/model/binding.ts';
import { READINESS_GATE } from '../../shared/model/kubernetes.ts';
import { FINALIZER } from '../../shared/model/service.ts';
import { FOREIGN_TAG, TAG } from '../../shared/model/tags.ts';
import { evaluate } from '../infra/evaluate.ts';
import { ENV, REQUIRED, synthesize, templateOf } from '../infra/synthesize.ts';

const VERBS = [
  'scan',
  'status',
  'validate',
  'doctor',
  'retry',
  'run',
  'plan',
  'adopt',
  'hand-back',
  'sweep',
  'teardown',
  'release',
  'rbac',
  'iam',
];

async function verbs() {
  const modules = [];
  for (const verb of VERBS) modules.push(await import(`../../cli/commands/${verb}.ts`));
  return modules.flatMap(({ command }: { command: Command }) => {
    const verb = `berth ${command.name()}`;
    return [
      ...command.registeredArguments.map(({ variadic }) => `${verb} takes ${variadic ? 'names' : 'a name'}`),
      ...command.options.flatMap(({ long, short, required, envVar, argChoices = [], defaultValue }) => [
        `${verb} ${long}${required ? ' VALUE' : ''}`,
        ...[short, envVar].filter(Boolean).map((alias) => `${verb} ${long} is also ${alias}`),
        ...argChoices.map((choice) => `${verb} ${long} ${choice}`),
        ...(defaultValue === undefined ? [] : [`${verb} ${long} defaults to ${defaultValue}`]),
      ]),
    ];
  });
}

const STACKS = {
  controller: {
    subnetIds: ['subnet-0123456789abcdef0'],
    apiSecurityGroupId: 'sg-0123456789abcdef0',
  },
  sweeper: { mode: 'sweeper', includeForeign: true },
} as const;

/** CloudFormation replaces a resource whose logical id, type or name changes. */
function stacks() {
  return Object.entries(STACKS).flatMap(([kind, props]) => {
    const { Resources, Outputs = {} } = synthesize(props);
    return [
      ...Object.entries(Resources).map(([id, { Type, Properties }]) => {
        const { Name, FunctionName, QueueName, AlarmName, DashboardName, LogGroupName } = Properties;
        const name = Name ?? FunctionName ?? QueueName ?? AlarmName ?? DashboardName ?? LogGroupName;
        return `${kind} stack has ${id}: ${Type}${typeof name === 'string' ? ` named ${name}` : ''}`;
      }),
      ...Object.keys(Outputs).map((key) => `${kind} stack outputs ${key}`),
    ];
  });
}

function construct() {
  let members: string[] = [];
  templateOf((app) => {
    const stack = new exported.BerthStack(app, REQUIRED, { env: ENV });
    const { functions, queues = {} } = stack.berth;
    members = [
      ...Object.keys(stack.berth).filter((key) => key !== 'node'),
      ...Object.keys(functions).map((key) => `functions.${key}`),
      ...Object.keys(queues).map((key) => `queues.${key}`),
    ];
    return stack;
  });
  return [
    ...Object.keys(exported).map((name) => `export ${name}`),
    ...members.map((name) => `Berth.${name}`),
    ...Object.keys(PROPS).map((name) => `prop ${name}`),
    ...Object.entries(parseSettings(REQUIRED)).map(
      ([name, value]) => `prop ${name} defaults to ${JSON.stringify(value)}`,
    ),
  ];
}

/** The parameter in SSM, from which the commands read a deployed stack's settings. */
export function publishedParameter(): { Name: string; Value: string } {
  const template = synthesize({ maxDeletions: 3, defaultTags: { env: 'test' } });
  const { Resources } = evaluate({ Parameters: {}, Rules: {}, Outputs: {}, ...template }, {});
  const { Name, Value } = Object.values<any>(Resources).find(
    ({ Type }) => Type === 'AWS::SSM::Parameter',
  ).Properties;
  return { Name, Value };
}

export async function publicInterface(): Promise<string[]> {
  const annotations = Object.values(ANNOTATIONS) as Annotation<unknown>[];
  return [
    ...(await verbs()),
    ...construct(),
    ...stacks(),
    ...annotations.map((each) => `annotation ${displayName(each)}`),
    ...Object.values({ ...TAG, ...FOREIGN_TAG, ACCEPTS_TAG }).map((key) => `tag ${key}`),
    ...Object.values(METRIC).map((name) => `metric ${name}`),
    ...Object.values(EVENT).map((name) => `event ${name}`),
    `finalizer ${FINALIZER}`,
    ...Object.values(CONDITION).map((type) => `condition ${type}`),
    `readiness gate ${READINESS_GATE}`,
    `Kubernetes group ${RBAC_GROUP}`,
    `${MAX_USER_TAGS} user tags`,
  ];
}
