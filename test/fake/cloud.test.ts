import * as EC2 from '@aws-sdk/client-ec2';
import * as ELB from '@aws-sdk/client-elastic-load-balancing-v2';
import { describe, expect, test } from '@jest/globals';
import { VirtualClock } from '../../demo/world/clock.ts';
import { FakeCloud, lostReply } from '../../demo/world/cloud.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import { trace } from '../../demo/world/trace.ts';

const tcp = (port: number, peer: object) => ({ IpProtocol: 'tcp', FromPort: port, ToPort: port, ...peer });
const from = (CidrIp: string) => ({ IpRanges: [{ CidrIp }] });

describe.each([false, true])('the in-memory cloud (bare clients: %s)', (bare) => {
  function setUp() {
    const clock = new VirtualClock();
    const cloud = new FakeCloud(clock, { bare });
    const { vpcId: VpcId, privateSubnets: Subnets } = cloud.layout;
    const { ec2, elb } = cloud.clients();
    const createGroup = async (GroupName = 'web') =>
      (await ec2.send(new EC2.CreateSecurityGroupCommand({ GroupName, Description: 'web', VpcId }))).GroupId!;
    const createBalancer = async (input: Partial<ELB.CreateLoadBalancerInput> = {}) =>
      (await elb.send(new ELB.CreateLoadBalancerCommand({ Name: 'web', Type: 'network', Subnets, ...input })))
        .LoadBalancers![0]!;
    return { clock, cloud, ec2, elb, VpcId, createGroup, createBalancer };
  }

  test('a new group is a duplicate before it can be listed or used', async () => {
    const { clock, cloud, ec2, createGroup, createBalancer } = setUp();
    cloud.lag.ec2.newMs = 3000;
    const id = await createGroup();
    const list = () =>
      ec2.send(
        new EC2.DescribeSecurityGroupsCommand({ Filters: [{ Name: 'group-name', Values: ['w?b*'] }] }),
      );
    expect((await list()).SecurityGroups).toEqual([]);
    await expect(createGroup('WEB')).rejects.toMatchObject({ name: 'InvalidGroup.Duplicate' });
    await expect(createBalancer({ SecurityGroups: [id] })).rejects.toMatchObject({
      name: 'InvalidSecurityGroupException',
    });
    await clock.advance(3000);
    expect((await list()).SecurityGroups).toMatchObject([{ GroupId: id }]);
  });

  test('a stale read still lists a deleted load balancer', async () => {
    const { clock, cloud, elb, createBalancer } = setUp();
    const { LoadBalancerArn } = await createBalancer();
    await clock.advance(60_000);
    cloud.lag.elb = { newMs: 0, staleChance: 1, staleMs: 5000 };
    await elb.send(new ELB.DeleteLoadBalancerCommand({ LoadBalancerArn }));
    const list = async () => (await elb.send(new ELB.DescribeLoadBalancersCommand({}))).LoadBalancers;
    expect(await list()).toHaveLength(1);
    await clock.advance(5000);
    expect(await list()).toEqual([]);
  });

  test('a repeated create returns the first load balancer with its own tags, and other settings are refused', async () => {
    const { cloud, createBalancer } = setUp();
    cloud.fail('CreateLoadBalancer', lostReply(), { after: true });
    await expect(createBalancer({ Tags: [{ Key: 'owner', Value: 'a' }] })).rejects.toMatchObject({
      code: 'ECONNRESET',
    });
    await createBalancer({ Tags: [{ Key: 'owner', Value: 'b' }] });
    expect(cloud.loadBalancers.all()).toMatchObject([{ tags: { owner: 'a' } }]);
    await expect(createBalancer({ Scheme: 'internal' })).rejects.toMatchObject({
      name: 'DuplicateLoadBalancerNameException',
    });
  });

  test('a batch of rules is all or nothing, and host bits are cleared', async () => {
    const { cloud, ec2, createGroup } = setUp();
    const GroupId = await createGroup();
    const authorize = (...IpPermissions: object[]) =>
      ec2.send(new EC2.AuthorizeSecurityGroupIngressCommand({ GroupId, IpPermissions }));
    await authorize(tcp(80, from('10.1.2.3/8')));
    await expect(authorize(tcp(81, from('10.0.0.0/8')), tcp(80, from('10.0.0.0/8')))).rejects.toMatchObject({
      name: 'InvalidPermission.Duplicate',
    });
    expect(cloud.securityGroups.get(GroupId)!.ingress).toMatchObject([{ from: 80, peer: '10.0.0.0/8' }]);
  });

  test("a deleted load balancer's interfaces hold its group for a while", async () => {
    const { clock, cloud, ec2, createGroup, createBalancer } = setUp();
    cloud.timing.interfacesLingerMs = 90_000;
    const GroupId = await createGroup();
    cloud.elb.DeleteLoadBalancer(
      (await createBalancer({ SecurityGroups: [GroupId] })) as ELB.DeleteLoadBalancerInput,
    );
    const remove = () => ec2.send(new EC2.DeleteSecurityGroupCommand({ GroupId }));
    await expect(remove()).rejects.toMatchObject({ name: 'DependencyViolation' });
    await clock.advance(90_000);
    await remove();
    expect(cloud.securityGroups.get(GroupId)).toBeUndefined();
  });

  test('the eleventh load balancer waits five seconds for a token, and lists come in pages', async () => {
    const { clock, cloud, elb, createBalancer } = setUp();
    cloud.throttling = true;
    for (let n = 0; n < 10; n++) await createBalancer({ Name: `web-${n}` });
    await expect(createBalancer()).rejects.toMatchObject({ name: 'ThrottlingException' });
    await clock.advance(5000);
    await createBalancer();
    const first = await elb.send(new ELB.DescribeLoadBalancersCommand({ PageSize: 7 }));
    const second = await elb.send(new ELB.DescribeLoadBalancersCommand({ Marker: first.NextMarker }));
    expect([first.LoadBalancers!.length, second.LoadBalancers!.length, second.NextMarker]).toEqual([
      7,
      4,
      undefined,
    ]);
  });

  test('a packet gets one hop further with each piece that is built', async () => {
    const { clock, cloud, VpcId, createGroup, createBalancer } = setUp();
    const cluster = new FakeCluster(clock);
    const site = { cloud, cluster };
    const { instanceId } = launchNode(site);
    const service = cluster.apply(serviceManifest('web'));
    const { nodePort } = service.spec.ports[0];
    const GroupId = await createGroup();
    const { LoadBalancerArn, DNSName } = await createBalancer({ SecurityGroups: [GroupId] });
    const { TargetGroupArn } = cloud.elb.CreateTargetGroup({
      Name: 'web',
      Protocol: 'TCP',
      Port: nodePort,
      VpcId,
      HealthCheckPort: '10256',
    }).TargetGroups[0]!;
    const admit = (port: number) =>
      cloud.ec2.AuthorizeSecurityGroupIngress({
        GroupId: cloud.layout.nodeGroupId,
        IpPermissions: [tcp(port, { UserIdGroupPairs: [{ GroupId }] })],
      });
    const health = () =>
      cloud.elb
        .DescribeTargetHealth({ TargetGroupArn })
        .TargetHealthDescriptions.map((each) => each.TargetHealth.State);
    const repairs = {
      hostname: () =>
        cluster.put('services', {
          ...service,
          status: { loadBalancer: { ingress: [{ hostname: DNSName }] } },
        }),
      'load balancer firewall': () =>
        cloud.ec2.AuthorizeSecurityGroupIngress({ GroupId, IpPermissions: [tcp(80, from('0.0.0.0/0'))] }),
      listener: () =>
        cloud.elb.CreateListener({
          LoadBalancerArn,
          Port: 80,
          Protocol: 'TCP',
          DefaultActions: [{ Type: 'forward', TargetGroupArn }],
        }),
      targets: () => cloud.elb.RegisterTargets({ TargetGroupArn, Targets: [{ Id: instanceId }] }),
      'target firewall': () => admit(nodePort),
      'health check': () => admit(10256),
    };
    for (const [hop, repair] of Object.entries(repairs)) {
      expect(trace(site, 'web')).toMatchObject({ ok: false, hop });
      expect(health()).not.toContain('healthy');
      repair();
    }
    expect(trace(site, 'web')).toMatchObject({ ok: true, targets: [instanceId] });
    expect(health()).toEqual(['healthy']);
    cloud.elb.DeregisterTargets({ TargetGroupArn, Targets: [{ Id: instanceId }] });
    expect(health()).toEqual(['draining']);
    await clock.advance(300_000);
    expect(health()).toEqual([]);
  });
});
