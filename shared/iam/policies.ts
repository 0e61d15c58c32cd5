// What berth's roles may do, as IAM's JSON. The stack attaches these, and `berth iam` prints them.
import type { Settings } from '../core/settings.ts';
import { ACCEPTS_TAG } from '../model/binding.ts';
import { TAG } from '../model/tags.ts';
import { allow, arnIn, type ArnScope, ec2, elb, type Statement } from './statements.ts';

interface ArnPatterns {
  elb(...resources: string[]): string[];
  groups: string[];
  rules: string[];
  vpc: string;
}

function arnPatterns(where: ArnScope, vpcId: string): ArnPatterns {
  return {
    elb: (...resources) =>
      resources.map((resource) => arnIn(where, { service: 'elasticloadbalancing', resource })),
    groups: [arnIn(where, { service: 'ec2', resource: 'security-group/*' })],
    rules: [arnIn(where, { service: 'ec2', resource: 'security-group-rule/*' })],
    // The ARN of a shared VPC holds its owner's account.
    vpc: arnIn(where, { service: 'ec2', account: '*', resource: `vpc/${vpcId}` }),
  };
}

const FINDING_ORPHANS = [
  ...ec2('DescribeInstances', 'DescribeSecurityGroups'),
  ...elb(
    'DescribeLoadBalancerAttributes',
    'DescribeLoadBalancers',
    'DescribeTags',
    'DescribeTargetGroups',
    'DescribeTargetHealth',
  ),
];

const PLANNING = [
  ...ec2('DescribeAddresses', 'DescribeRouteTables', 'DescribeSubnets'),
  ...elb(
    'DescribeListenerAttributes',
    'DescribeListenerCertificates',
    'DescribeListeners',
    'DescribeTargetGroupAttributes',
  ),
];

/** What `reconcile` and `sweep` observe. AWS cannot limit a Describe action to a resource. */
export function describeResources(
  reader: 'reconcile' | 'sweep',
  { mode, includeForeign }: Pick<Settings, 'mode' | 'includeForeign'>,
): Statement {
  const plans = mode === 'controller';
  const interfaces = plans || includeForeign ? ec2('DescribeNetworkInterfaces') : [];
  // Only other controllers make Classic load balancers.
  const classic = reader === 'sweep' ? elb('DescribeInstanceHealth') : [];
  return allow('ReadVpc', [...FINDING_ORPHANS, ...classic, ...(plans ? PLANNING : []), ...interfaces], ['*']);
}

type Site = Pick<Settings, 'clusterName' | 'vpcId'>;

const ownedBy = (clusterName: string): Record<string, string> => ({
  [`aws:ResourceTag/${TAG.cluster}`]: clusterName,
});

const ownKinds = (scope: ArnPatterns): string[] => [
  ...scope.elb('loadbalancer/net/*', 'targetgroup/*'),
  ...scope.groups,
];

/** Adds tags to what the cluster owns, and cannot give it to another. */
export function tagOwnResources(
  where: ArnScope,
  { clusterName, vpcId }: Site,
  more: string[] = [],
): Statement {
  return allow(
    'TagOwn',
    [...elb('AddTags'), ...ec2('CreateTags')],
    [...ownKinds(arnPatterns(where, vpcId)), ...more],
    {
      StringEquals: ownedBy(clusterName),
      StringEqualsIfExists: { [`aws:RequestTag/${TAG.cluster}`]: clusterName },
    },
  );
}

/** For a command that marks berth's orphans, clears marks, and empties what it retains. */
export function markOwnResources(where: ArnScope, site: Site): Statement[] {
  const actions = [...elb('DeregisterTargets', 'RemoveTags'), ...ec2('DeleteTags')];
  return [
    tagOwnResources(where, site),
    allow('UnmarkOrRetainOwn', actions, ownKinds(arnPatterns(where, site.vpcId)), {
      StringEquals: ownedBy(site.clusterName),
    }),
  ];
}

/** The owner's consent, as far as IAM can check it: the tag names this cluster. berth checks the Service. */
export function changeBoundTargets(
  where: ArnScope,
  { clusterName, vpcId }: Site,
  actions: string[],
): Statement {
  return allow('BoundTargets', elb(...actions), arnPatterns(where, vpcId).elb('targetgroup/*'), {
    StringLike: { [`aws:ResourceTag/${ACCEPTS_TAG}`]: `${clusterName}/*` },
  });
}

/** For a command that deletes what berth made, with its rules on the nodes. */
export function removeOwnResources(where: ArnScope, { clusterName, vpcId }: Site): Statement[] {
  const scope = arnPatterns(where, vpcId);
  const actions = [...elb('DeleteLoadBalancer', 'DeleteTargetGroup'), ...ec2('DeleteSecurityGroup')];
  return [
    allow('DeleteOwn', actions, ownKinds(scope), { StringEquals: ownedBy(clusterName) }),
    allow('RevokeInVpc', ec2('RevokeSecurityGroupIngress'), scope.groups, {
      ArnLike: { 'ec2:Vpc': scope.vpc },
    }),
  ];
}

/**
 * The writes of `reconcile`. The cluster tag is the key to a resource, so it can be set only by the
 * call that creates the resource. Only ingress rules and bound targets reach further.
 */
export function manageOwnResources(where: ArnScope, { clusterName, vpcId }: Site): Statement[] {
  const scope = arnPatterns(where, vpcId);
  const requested = { [`aws:RequestTag/${TAG.cluster}`]: clusterName };
  const owned = ownedBy(clusterName);
  const balancing = scope.elb('loadbalancer/net/*', 'listener/net/*', 'targetgroup/*');
  const creates = ['CreateLoadBalancer', 'CreateTargetGroup'];

  return [
    allow('CreateTagged', [...elb(...creates), ...ec2('CreateSecurityGroup')], ownKinds(scope), {
      StringEquals: requested,
    }),
    allow('CreateGroupInVpc', ec2('CreateSecurityGroup'), [scope.vpc]),
    allow('TagBalancingOnCreate', elb('AddTags'), balancing, {
      StringEquals: { ...requested, 'elasticloadbalancing:CreateAction': [...creates, 'CreateListener'] },
    }),
    allow('TagGroupOnCreate', ec2('CreateTags'), scope.groups, {
      StringEquals: { ...requested, 'ec2:CreateAction': 'CreateSecurityGroup' },
    }),
    allow(
      'ChangeOwn',
      [
        ...elb(
          'AddListenerCertificates',
          'CreateListener',
          'DeleteListener',
          'DeleteLoadBalancer',
          'DeleteTargetGroup',
          'DeregisterTargets',
          'ModifyListener',
          'ModifyListenerAttributes',
          'ModifyLoadBalancerAttributes',
          'ModifyTargetGroup',
          'ModifyTargetGroupAttributes',
          'RegisterTargets',
          'RemoveListenerCertificates',
          'RemoveTags',
          'SetIpAddressType',
          'SetSecurityGroups',
          'SetSubnets',
        ),
        ...ec2('AuthorizeSecurityGroupEgress', 'DeleteSecurityGroup', 'DeleteTags'),
      ],
      [...balancing, ...scope.groups],
      { StringEquals: owned },
    ),
    tagOwnResources(where, { clusterName, vpcId }, scope.elb('listener/net/*')),
    changeBoundTargets(where, { clusterName, vpcId }, ['DeregisterTargets', 'RegisterTargets']),
    allow('IngressInVpc', ec2('AuthorizeSecurityGroupIngress', 'RevokeSecurityGroupIngress'), scope.groups, {
      ArnLike: { 'ec2:Vpc': scope.vpc },
    }),
    // Authorizing is checked against the new rule as well as against its security group.
    allow('NewRules', ec2('AuthorizeSecurityGroupEgress', 'AuthorizeSecurityGroupIngress'), scope.rules),
    ...neededByElb(where),
  ];
}

/** berth calls none of these. ELB does, with the caller's permissions, to make a load balancer or check a target. */
function neededByElb(where: ArnScope): Statement[] {
  const service = 'elasticloadbalancing.amazonaws.com';
  const role = arnIn(where, {
    service: 'iam',
    region: '',
    resource: `role/aws-service-role/${service}/*`,
  });
  const reads = ec2(
    'DescribeAccountAttributes',
    'DescribeAvailabilityZones',
    'DescribeInternetGateways',
    'DescribeVpcPeeringConnections',
    'DescribeVpcs',
    'GetSecurityGroupsForVpc',
  );
  return [
    allow('ElbReads', reads, ['*']),
    allow('ElbServiceRole', ['iam:CreateServiceLinkedRole'], [role], {
      StringEquals: { 'iam:AWSServiceName': service },
    }),
  ];
}

/** The writes of `sweep` under `includeForeign`. Auto Mode's resources are only reported, so it has none. */
export function removeForeignOrphans(
  where: ArnScope,
  { clusterName, vpcId, includeIngress }: Site & Pick<Settings, 'includeIngress'>,
): Statement[] {
  const scope = arnPatterns(where, vpcId);
  const inVpc = { ArnLike: { 'ec2:Vpc': scope.vpc } };
  const balancing = scope.elb('loadbalancer/*', 'targetgroup/*');
  const forIngresses = {
    Ingress: 'ingress.k8s.aws/stack',
    GatewayNlb: 'gateway.k8s.aws.nlb/stack',
    GatewayAlb: 'gateway.k8s.aws.alb/stack',
  };
  // IAM has no "one of these tags", so each tag that names an object gets statements of its own.
  const controllers: { sid: string; tag: string; value: string; objects: Record<string, string> }[] = [
    {
      sid: 'Controller',
      tag: 'elbv2.k8s.aws/cluster',
      value: clusterName,
      objects: { Controller: 'service.k8s.aws/stack', ...(includeIngress && forIngresses) },
    },
    {
      sid: 'Provider',
      tag: `kubernetes.io/cluster/${clusterName}`,
      value: 'owned',
      objects: { Provider: 'kubernetes.io/service-name' },
    },
  ];
  // With the cluster tag or the consent tag, a resource would become one that `reconcile` may change.
  const marksOnly = {
    'ForAllValues:StringLike': { 'aws:TagKeys': 'berth/*' },
    'ForAllValues:StringNotEqualsIgnoreCase': { 'aws:TagKeys': [TAG.cluster, ACCEPTS_TAG] },
  };
  // DeleteTags without keys removes every tag, and ForAllValues is true of an empty list.
  const someKey = { 'aws:TagKeys': 'false' };

  return [
    ...controllers.flatMap(({ sid, tag, value, objects }) => {
      const ofCluster = { StringEquals: { [`aws:ResourceTag/${tag}`]: value } };
      const forObjects = Object.entries(objects).flatMap(([kind, key]) => {
        const ofObject = { [`aws:ResourceTag/${key}`]: 'false' };
        return [
          allow(`Delete${kind}Elb`, elb('DeleteLoadBalancer', 'DeleteTargetGroup'), balancing, {
            ...ofCluster,
            Null: ofObject,
          }),
          allow(`Mark${kind}Elb`, elb('AddTags', 'RemoveTags'), balancing, {
            ...ofCluster,
            ...marksOnly,
            Null: { ...ofObject, ...someKey },
          }),
        ];
      });
      return [
        ...forObjects,
        // The cloud provider's security groups, and the controller's shared one, name no Service.
        allow(`Delete${sid}Groups`, ec2('DeleteSecurityGroup'), scope.groups, { ...ofCluster, ...inVpc }),
        // DeleteTags has no condition key for the VPC.
        allow(`Mark${sid}Groups`, ec2('CreateTags', 'DeleteTags'), scope.groups, {
          ...ofCluster,
          ...marksOnly,
          Null: someKey,
        }),
      ];
    }),
    allow('RevokeInVpc', ec2('RevokeSecurityGroupIngress'), scope.groups, inVpc),
  ];
}
