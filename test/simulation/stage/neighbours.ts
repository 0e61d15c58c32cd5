// What other people have in the VPC.
import type { Rule } from '../../../demo/world/aws/records.ts';
import { toList } from '../../../demo/world/aws/tags.ts';
import type { Call, FakeCloud } from '../../../demo/world/cloud.ts';
import { certificateArn, elasticIpFor, NAMES, SPARE_SUBNETS, TAKEN_NAME, USER_GROUP } from './shape.ts';
import { CLUSTER_NAME, type Stage } from './stage.ts';

export const BY_HAND = 'added by hand';
export const FOREIGN_TAG = 'cost-centre';

const userGroupId = (cloud: FakeCloud) => cloud.securityGroups.find(({ name }) => name === USER_GROUP)!.id;

export function addRule(cloud: FakeCloud, groupId: string, rule: Rule) {
  const { ingress } = cloud.securityGroups.get(groupId)!;
  const same = (each: Rule) =>
    each.peer === rule.peer &&
    each.protocol === rule.protocol &&
    each.from === rule.from &&
    each.to === rule.to;
  if (!ingress.some(same)) {
    cloud.securityGroups.update(groupId, { ingress: [...ingress, { ...rule, description: BY_HAND }] });
  }
}

/** Users who bring their own security group and manage the rules themselves admit it everywhere. */
export function admitUserGroup(cloud: FakeCloud, nodeGroupId: string) {
  addRule(cloud, nodeGroupId, { protocol: '-1', peer: userGroupId(cloud) });
  return nodeGroupId;
}

function addSpareSubnets(cloud: FakeCloud) {
  for (const [index, Name] of SPARE_SUBNETS.entries()) {
    const { id } = cloud.addSubnet({
      zone: cloud.layout.zones[0]!,
      cidr: `10.0.${224 + 4 * index}.0/22`,
      ipv6Cidr: Name === 'ipv4-only' ? undefined : `2001:db8:1:f${index}::/64`,
      freeAddresses: Name === 'full' ? 3 : 250,
      tags: { Name },
    });
    if (Name === 'constrained') cloud.unsupportedSubnets.add(id);
  }
  for (const { tags } of cloud.subnets.all()) {
    for (const name of [...NAMES, 'gateway-edge', 'gateway-web']) {
      cloud.addElasticIp(elasticIpFor(name, tags.Name!));
    }
  }
}

export function moveIn(cloud: FakeCloud) {
  const { vpcId: VpcId, privateSubnets: Subnets, nodeGroupId } = cloud.layout;
  for (const name of ['one', 'two']) cloud.addCertificate(certificateArn(name));
  const { GroupId } = cloud.ec2.CreateSecurityGroup({ VpcId, GroupName: USER_GROUP, Description: 'Theirs' });
  addRule(cloud, GroupId, { protocol: '-1', peer: '0.0.0.0/0' });
  admitUserGroup(cloud, nodeGroupId);

  addSpareSubnets(cloud);

  const build = (Name: string, tags: Record<string, string>) => {
    const Tags = toList(tags);
    const settings = { Name, Tags, Subnets, SecurityGroups: [GroupId] };
    const { LoadBalancerArn } = cloud.elb.CreateLoadBalancer({
      ...settings,
      Type: 'network',
      Scheme: 'internal',
    }).LoadBalancers[0]!;
    const { TargetGroupArn } = cloud.elb.CreateTargetGroup({ Name, Tags, VpcId, Protocol: 'TCP', Port: 80 })
      .TargetGroups[0]!;
    cloud.elb.CreateListener({
      LoadBalancerArn,
      Port: 80,
      Protocol: 'TCP',
      DefaultActions: [{ Type: 'forward', TargetGroupArn }],
    });
  };
  build(TAKEN_NAME, { owner: 'terraform' });
  // Another controller's orphan is reported, and deleted only if the user asks for that.
  build('k8s-default-web-0123456789', {
    'elbv2.k8s.aws/cluster': CLUSTER_NAME,
    'service.k8s.aws/stack': 'default/web',
    'service.k8s.aws/resource': 'LoadBalancer',
  });
}

/** Makes the very resource that berth is about to create, with other tags, and removes it some minutes later. */
export function squat(stage: Stage, { action, input }: Call) {
  const { cloud } = stage;
  const Tags = [{ Key: 'owner', Value: 'squatter' }];
  const taken = [...cloud.loadBalancers.all(), ...cloud.targetGroups.all(), ...cloud.securityGroups.all()];
  if (!/^Create(LoadBalancer|TargetGroup|SecurityGroup)$/.test(action)) return;
  if (taken.some(({ name }) => name === (input.Name ?? input.GroupName)) || !stage.strikes('squat')) return;
  if (input.SecurityGroups?.some((id: string) => !cloud.securityGroups.get(id))) return;
  stage.count('name taken by a racing creator', input.Name ?? input.GroupName);
  const leave = (act: () => unknown) => stage.later(200_000, act);
  if (action === 'CreateLoadBalancer') {
    const { LoadBalancerArn } = cloud.elb.CreateLoadBalancer({ ...input, Tags }).LoadBalancers[0]!;
    leave(() => cloud.elb.DeleteLoadBalancer({ LoadBalancerArn }));
  } else if (action === 'CreateTargetGroup') {
    const { TargetGroupArn } = cloud.elb.CreateTargetGroup({ ...input, Tags }).TargetGroups[0]!;
    leave(() => cloud.elb.DeleteTargetGroup({ TargetGroupArn }));
  } else {
    const { GroupId } = cloud.ec2.CreateSecurityGroup({
      ...input,
      TagSpecifications: [{ ResourceType: 'security-group', Tags }],
    });
    leave(() => cloud.ec2.DeleteSecurityGroup({ GroupId }));
  }
}
