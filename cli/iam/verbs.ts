// What each verb needs in AWS. test/e2e/iam.test.ts holds these to the calls that the verbs make.
import { difference } from 'es-toolkit';
import { HANDOVER_READS, HANDOVER_WRITES, MOVE_WRITES } from '../../shared/commands/handover/rights.ts';
import { installationsPath } from '../../shared/core/installation.ts';
import {
  changeBoundTargets,
  describeResources,
  handOverResources,
  manageOwnResources,
  markOwnResources,
  removeForeignOrphans,
  removeOwnResources,
  tagOwnResources,
} from '../../shared/iam/policies.ts';
import { allow, arnIn, ec2, elb, type Site, type Statement } from '../../shared/iam/statements.ts';
import { PROTECTED_TAG } from '../../shared/model/handover.ts';
import { TAG } from '../../shared/model/tags.ts';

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

export type PolicyRequest = Site & VerbFlags;

interface VerbPolicy {
  flags?: (keyof VerbFlags)[];
  statements(request: PolicyRequest): Statement[];
}

function findCluster(request: PolicyRequest): Statement[] {
  return [
    allow('FindCluster', ['eks:DescribeCluster'], [arnIn(request, 'eks', `cluster/${request.clusterName}`)]),
    allow('ListClustersAndVpcs', ['ec2:DescribeVpcs', 'eks:ListClusters'], ['*']),
  ];
}

function findStack(request: PolicyRequest): Statement[] {
  const path = arnIn(request, 'ssm', `parameter${installationsPath(request.clusterName)}`);
  return [...findCluster(request), allow('ReadSettings', ['ssm:GetParametersByPath'], [path, `${path}/*`])];
}

const READ_ORPHANS = describeResources('sweep', { mode: 'sweeper', includeForeign: false });
const READ_PLANS = describeResources('reconcile', { mode: 'controller', includeForeign: false });

/** For a verb that first finds the cluster and its stack. */
function connecting(own: VerbPolicy['statements'], ...flags: (keyof VerbFlags)[]): VerbPolicy {
  return { flags, statements: (request) => [...findStack(request), ...own(request)] };
}

const PREVIEWING = connecting(() => [READ_PLANS]);

function foreign(request: PolicyRequest): Statement[] {
  return request.includeForeign ? removeForeignOrphans(request) : [];
}

function removing(request: PolicyRequest): Statement[] {
  const nlbs = arnIn(request, 'elasticloadbalancing', 'loadbalancer/net/*');
  const protectedByHandover = { StringEquals: { [`aws:ResourceTag/${PROTECTED_TAG}`]: request.clusterName } };
  return [
    allow('ExplainBlockers', ec2('DescribeNetworkInterfaces'), ['*']),
    ...removeOwnResources(request),
    allow('EndHandoversProtection', elb('ModifyLoadBalancerAttributes'), [nlbs], protectedByHandover),
    ...foreign(request),
  ];
}

function sweep(request: PolicyRequest): Statement[] {
  if (!request.delete) return [READ_ORPHANS];
  const deregistering = changeBoundTargets(request, ['DeregisterTargets']);
  return [READ_ORPHANS, ...removing(request), ...markOwnResources(request), deregistering];
}

/** A teardown has no grace period. The one tag that it sets records what a security group was made for. */
function teardown(request: PolicyRequest): Statement[] {
  const marking = [...elb('AddTags', 'RemoveTags'), ...ec2('DeleteTags')];
  return [READ_ORPHANS, ...(request.dryRun ? [] : removing(request))]
    .map((each) => ({ ...each, Action: difference(each.Action, marking) }))
    .filter(({ Action }) => Action.length > 0);
}

function scan(request: PolicyRequest): Statement[] {
  const { allRegions, role } = request;
  const signsOfLife = [
    ...ec2('DescribeNetworkInterfaces', 'DescribeSubnets', 'DescribeVpcs'),
    'autoscaling:DescribeAutoScalingGroups',
  ];
  const roles = arnIn({ ...request, region: '', account: '*' }, 'iam', `role/${role}`);
  const organization = [
    allow('ListAccounts', ['organizations:ListAccounts'], ['*']),
    allow('EnterAccounts', ['sts:AssumeRole'], [roles]),
  ];
  return [
    allow('FindClusters', ['eks:DescribeCluster'], [arnIn(request, 'eks', 'cluster/*')]),
    READ_ORPHANS,
    allow('ReadSignsOfLife', [...signsOfLife, 'cloudwatch:GetMetricData'], ['*']),
    ...(allRegions ? [allow('ListRegions', ec2('DescribeRegions'), ['*'])] : []),
    ...(role ? organization : []),
  ];
}

function doctor(request: PolicyRequest): Statement[] {
  const vpc = [
    ...ec2('DescribeInstances', 'DescribeRouteTables', 'DescribeSecurityGroups', 'DescribeSubnets'),
    ...elb('DescribeAccountLimits', 'DescribeLoadBalancers', 'DescribeTags', 'DescribeTargetGroups'),
    ...elb('DescribeListenerCertificates', 'DescribeListeners'),
  ];
  const stack = [
    'cloudformation:DescribeStacks',
    'cloudwatch:DescribeAlarms',
    'cloudwatch:GetMetricStatistics',
  ];
  return [
    allow('ReadVpc', vpc, ['*']),
    allow('ReadStack', stack, ['*']),
    allow('CountDeadLetters', ['sqs:GetQueueAttributes'], [arnIn(request, 'sqs', '*-dead-letters*')]),
  ];
}

function release(request: PolicyRequest): Statement[] {
  const listings = [
    ...ec2('DescribeSecurityGroups'),
    ...elb('DescribeLoadBalancers', 'DescribeTags', 'DescribeTargetGroups'),
  ];
  return [allow('ReadVpc', listings, ['*']), ...(request.dryRun ? [] : [tagOwnResources(request)])];
}

function handover(verb: keyof typeof HANDOVER_WRITES): VerbPolicy {
  const statements = (request: PolicyRequest): Statement[] => [
    allow('ReadVpc', HANDOVER_READS[verb], ['*']),
    ...(request.dryRun ? [] : handOverResources(request, HANDOVER_WRITES[verb])),
  ];
  return connecting(statements, 'dryRun');
}

/** The NLB may come from any cluster, and go to any. */
function move(request: PolicyRequest): Statement[] {
  const parts = ['loadbalancer', 'listener'].map((kind) =>
    arnIn(request, 'elasticloadbalancing', `${kind}/net/*`),
  );
  const madeByBerth = { Null: { [`aws:ResourceTag/${TAG.cluster}`]: 'false' } };
  return [READ_PLANS, ...(request.dryRun ? [] : [allow('Retag', MOVE_WRITES, parts, madeByBerth)])];
}

const NONE: VerbPolicy = { statements: () => [] };

export const VERB_POLICIES: Record<string, VerbPolicy> = {
  scan: { flags: ['allRegions', 'organization', 'role'], statements: scan },
  status: PREVIEWING,
  validate: PREVIEWING,
  doctor: connecting(doctor),
  retry: connecting(() => []),
  run: {
    flags: ['includeForeign', 'includeIngress'],
    statements: (request) => [
      ...findCluster(request),
      describeResources('both', { mode: 'controller', includeForeign: false }),
      ...manageOwnResources(request),
      ...foreign(request),
    ],
  },
  plan: PREVIEWING,
  adopt: handover('adopt'),
  'hand-back': handover('hand-back'),
  move: connecting(move, 'dryRun'),
  sweep: connecting(sweep, 'delete', 'includeForeign', 'includeIngress'),
  teardown: connecting(teardown, 'dryRun', 'includeForeign', 'includeIngress'),
  release: connecting(release, 'dryRun'),
  rbac: NONE,
  iam: NONE,
};
