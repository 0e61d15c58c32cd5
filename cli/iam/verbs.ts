// What each verb needs in AWS. test/e2e/iam.test.ts holds these to the calls that the verbs make.
import { difference, partition } from 'es-toolkit';
import { HANDOVER_READS, HANDOVER_WRITES } from '../../shared/commands/handover/rights.ts';
import {
  changeBoundTargets,
  describeResources,
  manageOwnResources,
  markOwnResources,
  removeForeignOrphans,
  removeOwnResources,
  tagOwnResources,
} from '../../shared/iam/policies.ts';
import { allow, arnIn, type ArnScope, ec2, elb, type Statement } from '../../shared/iam/statements.ts';
import { installationsPath } from '../../shared/core/installation.ts';

/** The flags of a verb that change what it needs. */
export interface VerbFlags {
  delete?: boolean;
  dryRun?: boolean;
  includeForeign?: boolean;
  includeIngress?: boolean;
  allRegions?: boolean;
  organization?: boolean;
  role?: string;
}

/** Any of the names and ids may be `*`. */
export interface PolicyRequest extends ArnScope, VerbFlags {
  clusterName: string;
  vpcId: string;
}

interface VerbPolicy {
  flags?: (keyof VerbFlags)[];
  statements(request: PolicyRequest): Statement[];
}

function findCluster(request: PolicyRequest): Statement[] {
  const cluster = arnIn(request, { service: 'eks', resource: `cluster/${request.clusterName}` });
  return [
    allow('FindCluster', ['eks:DescribeCluster'], [cluster]),
    allow('ListClustersAndVpcs', ['ec2:DescribeVpcs', 'eks:ListClusters'], ['*']),
  ];
}

function findStack(request: PolicyRequest): Statement[] {
  const path = arnIn(request, {
    service: 'ssm',
    resource: `parameter${installationsPath(request.clusterName)}`,
  });
  return [...findCluster(request), allow('ReadSettings', ['ssm:GetParametersByPath'], [path, `${path}/*`])];
}

const READ_ORPHANS = describeResources('sweep', { mode: 'sweeper', includeForeign: false });

function previewing(request: PolicyRequest): Statement[] {
  return [
    ...findStack(request),
    describeResources('reconcile', { mode: 'controller', includeForeign: false }),
  ];
}

function foreign(request: PolicyRequest): Statement[] {
  const { includeForeign, includeIngress = false } = request;
  return includeForeign ? removeForeignOrphans(request, { ...request, includeIngress }) : [];
}

function removing(request: PolicyRequest): Statement[] {
  return [
    allow('ExplainBlockers', ec2('DescribeNetworkInterfaces'), ['*']),
    ...removeOwnResources(request, request),
    ...foreign(request),
  ];
}

/** A teardown has no grace period. The one tag that it sets records what a security group was made for. */
function withoutMarks(statements: Statement[]): Statement[] {
  const marking = [...elb('AddTags', 'RemoveTags'), ...ec2('DeleteTags')];
  return statements
    .map((each) => ({ ...each, Action: difference(each.Action, marking) }))
    .filter(({ Action }) => Action.length > 0);
}

function scan(request: PolicyRequest): Statement[] {
  const { allRegions, role } = request;
  const signsOfLife = [
    ...ec2('DescribeNetworkInterfaces', 'DescribeSubnets', 'DescribeVpcs'),
    'autoscaling:DescribeAutoScalingGroups',
  ];
  const roles = arnIn(request, { service: 'iam', region: '', account: '*', resource: `role/${role}` });
  return [
    allow(
      'FindClusters',
      ['eks:DescribeCluster'],
      [arnIn(request, { service: 'eks', resource: 'cluster/*' })],
    ),
    READ_ORPHANS,
    allow('ReadSignsOfLife', [...signsOfLife, 'cloudwatch:GetMetricData'], ['*']),
    ...(allRegions ? [allow('ListRegions', ec2('DescribeRegions'), ['*'])] : []),
    ...(role
      ? [
          allow('ListAccounts', ['organizations:ListAccounts'], ['*']),
          allow('EnterAccounts', ['sts:AssumeRole'], [roles]),
        ]
      : []),
  ];
}

function doctor(request: PolicyRequest): Statement[] {
  const vpc = [
    ...ec2('DescribeInstances', 'DescribeRouteTables', 'DescribeSecurityGroups', 'DescribeSubnets'),
    ...elb('DescribeAccountLimits', 'DescribeLoadBalancers', 'DescribeTags', 'DescribeTargetGroups'),
  ];
  const stack = [
    'cloudformation:DescribeStacks',
    'cloudwatch:DescribeAlarms',
    'cloudwatch:GetMetricStatistics',
  ];
  return [
    ...findStack(request),
    allow('ReadVpc', vpc, ['*']),
    allow('ReadStack', stack, ['*']),
    allow(
      'CountDeadLetters',
      ['sqs:GetQueueAttributes'],
      [arnIn(request, { service: 'sqs', resource: '*-dead-letters*' })],
    ),
  ];
}

function release(request: PolicyRequest): Statement[] {
  const listings = [
    ...ec2('DescribeSecurityGroups'),
    ...elb('DescribeLoadBalancers', 'DescribeTags', 'DescribeTargetGroups'),
  ];
  return [
    ...findStack(request),
    allow('ReadVpc', listings, ['*']),
    ...(request.dryRun ? [] : [tagOwnResources(request, request)]),
  ];
}

/** A resource has one controller's tags before and the other's after, so no tag can limit these writes. */
function handover(verb: keyof typeof HANDOVER_WRITES): VerbPolicy {
  const statements = (request: PolicyRequest): Statement[] => {
    const arns = (service: string, ...kinds: string[]): string[] =>
      kinds.map((kind) => arnIn(request, { service, resource: `${kind}/*` }));
    const [onRules, rest] = partition(HANDOVER_WRITES[verb], (action) => action.endsWith('Ingress'));
    const [onGroups, onBalancing] = partition(rest, (action) => action.startsWith('ec2:'));
    const vpc = arnIn(request, { service: 'ec2', account: '*', resource: `vpc/${request.vpcId}` });
    const writes = [
      allow(
        'HandOverBalancing',
        onBalancing,
        arns('elasticloadbalancing', 'loadbalancer/net', 'listener/net', 'targetgroup'),
      ),
      allow('HandOverGroups', onGroups, arns('ec2', 'security-group')),
      allow('HandOverRules', onRules, arns('ec2', 'security-group'), { ArnLike: { 'ec2:Vpc': vpc } }),
      allow('NewRules', ec2('AuthorizeSecurityGroupIngress'), arns('ec2', 'security-group-rule')),
    ];
    return [
      ...findStack(request),
      allow('ReadVpc', HANDOVER_READS, ['*']),
      ...(request.dryRun ? [] : writes),
    ];
  };
  return { flags: ['dryRun'], statements };
}

const NONE: VerbPolicy = { statements: () => [] };

export const VERB_POLICIES: Record<string, VerbPolicy> = {
  scan: { flags: ['allRegions', 'organization', 'role'], statements: scan },
  status: { statements: previewing },
  validate: { statements: previewing },
  doctor: { statements: doctor },
  retry: { statements: findStack },
  run: {
    flags: ['includeForeign', 'includeIngress'],
    statements: (request) => [
      ...findCluster(request),
      describeResources('sweep', { mode: 'controller', includeForeign: false }),
      ...manageOwnResources(request, request),
      ...foreign(request),
    ],
  },
  plan: { statements: previewing },
  adopt: handover('adopt'),
  'hand-back': handover('hand-back'),
  sweep: {
    flags: ['delete', 'includeForeign', 'includeIngress'],
    statements: (request) => [
      ...findStack(request),
      READ_ORPHANS,
      ...(request.delete
        ? [
            ...removing(request),
            ...markOwnResources(request, request),
            changeBoundTargets(request, request, ['DeregisterTargets']),
          ]
        : []),
    ],
  },
  teardown: {
    flags: ['dryRun', 'includeForeign', 'includeIngress'],
    statements: (request) => [
      ...findStack(request),
      READ_ORPHANS,
      ...(request.dryRun ? [] : withoutMarks(removing(request))),
    ],
  },
  release: { flags: ['dryRun'], statements: release },
  rbac: NONE,
  iam: NONE,
};
