import type { Stack } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Settings } from '../shared/core/settings.ts';
import { TAG } from '../shared/model/tags.ts';

type Conditions = Record<string, Record<string, string | string[]>>;

export function allow(
  sid: string,
  actions: string[],
  resources: string[],
  conditions?: Conditions,
): PolicyStatement {
  return new PolicyStatement({ sid, actions, resources, conditions });
}

const elb = (...actions: string[]): string[] => actions.map((action) => `elasticloadbalancing:${action}`);
const ec2 = (...actions: string[]): string[] => actions.map((action) => `ec2:${action}`);

interface ArnPatterns {
  elb(...resources: string[]): string[];
  groups: string[];
  rules: string[];
  vpc: string;
}

function arnPatterns(stack: Stack, vpcId: string): ArnPatterns {
  return {
    elb: (...resources) =>
      resources.map((resource) => stack.formatArn({ service: 'elasticloadbalancing', resource })),
    groups: [stack.formatArn({ service: 'ec2', resource: 'security-group/*' })],
    rules: [stack.formatArn({ service: 'ec2', resource: 'security-group-rule/*' })],
    // The ARN of a shared VPC holds its owner's account.
    vpc: stack.formatArn({ service: 'ec2', account: '*', resource: `vpc/${vpcId}` }),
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
  { mode, includeForeign }: Settings,
): PolicyStatement {
  const plans = mode === 'controller';
  const interfaces = plans || includeForeign ? ec2('DescribeNetworkInterfaces') : [];
  // Only other controllers make Classic load balancers.
  const classic = reader === 'sweep' ? elb('DescribeInstanceHealth') : [];
  return allow('ReadVpc', [...FINDING_ORPHANS, ...classic, ...(plans ? PLANNING : []), ...interfaces], ['*']);
}

/**
 * The writes of `reconcile`. The cluster tag is the key to a resource, so it can be set only by the
 * call that creates the resource. Ingress rules alone reach further, to the nodes' security groups.
 */
export function manageOwnResources(stack: Stack, { clusterName, vpcId }: Settings): PolicyStatement[] {
  const scope = arnPatterns(stack, vpcId);
  const requested = { [`aws:RequestTag/${TAG.cluster}`]: clusterName };
  const owned = { [`aws:ResourceTag/${TAG.cluster}`]: clusterName };
  const balancing = scope.elb('loadbalancer/net/*', 'listener/net/*', 'targetgroup/*');
  const creates = ['CreateLoadBalancer', 'CreateTargetGroup'];
  const creatable = [...scope.elb('loadbalancer/net/*', 'targetgroup/*'), ...scope.groups];

  return [
    allow('CreateTagged', [...elb(...creates), ...ec2('CreateSecurityGroup')], creatable, {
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
    allow('TagOwn', [...elb('AddTags'), ...ec2('CreateTags')], [...balancing, ...scope.groups], {
      StringEquals: owned,
      StringEqualsIfExists: requested,
    }),
    allow('IngressInVpc', ec2('AuthorizeSecurityGroupIngress', 'RevokeSecurityGroupIngress'), scope.groups, {
      ArnLike: { 'ec2:Vpc': scope.vpc },
    }),
    // Authorizing is checked against the new rule as well as against its security group.
    allow('NewRules', ec2('AuthorizeSecurityGroupEgress', 'AuthorizeSecurityGroupIngress'), scope.rules),
    ...neededByElb(stack),
  ];
}

/** berth calls none of these. ELB does, with the caller's permissions, to make a load balancer or check a target. */
function neededByElb(stack: Stack): PolicyStatement[] {
  const service = 'elasticloadbalancing.amazonaws.com';
  const role = stack.formatArn({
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
  stack: Stack,
  { clusterName, vpcId, includeIngress }: Settings,
): PolicyStatement[] {
  const scope = arnPatterns(stack, vpcId);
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
  // With the cluster tag, a resource would become one that `reconcile` may change.
  const marksOnly = {
    'ForAllValues:StringLike': { 'aws:TagKeys': 'berth/*' },
    'ForAllValues:StringNotEqualsIgnoreCase': { 'aws:TagKeys': TAG.cluster },
  };
  // DeleteTags without keys removes every tag, and ForAllValues is true of an empty list.
  const someKey = { 'aws:TagKeys': 'false' };

  return [
    ...controllers.flatMap(({ sid, tag, value, objects }) => {
      const ofCluster = { StringEquals: { [`aws:ResourceTag/${tag}`]: value } };
      const forObjects = Object.entries(objects).flatMap(([kind, key]) => {
        const ofObject = { [`aws:ResourceTag/${key}`]: 'false' };
        return [
          allow(`Delete${kind}Balancing`, elb('DeleteLoadBalancer', 'DeleteTargetGroup'), balancing, {
            ...ofCluster,
            Null: ofObject,
          }),
          allow(`Mark${kind}Balancing`, elb('AddTags', 'RemoveTags'), balancing, {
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
