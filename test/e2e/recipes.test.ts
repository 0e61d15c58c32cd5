// Applies and destroys every Terraform recipe of the manual.
import { CreateSecurityGroupCommand, DescribeSubnetsCommand } from '@aws-sdk/client-ec2';
import { CreateLoadBalancerCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { expect, test } from '@jest/globals';
import { terraformRecipes } from '../docs/pages.ts';
import { tagged } from './harness/network.ts';
import { Terraform, TERRAFORM_TEST_MS } from './harness/terraform.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 1 });
const RECIPES = terraformRecipes();

/** What a recipe promises beyond applying and destroying cleanly, by its section. */
const PROMISES: Record<string, (world: World, text: string) => Promise<void>> = {
  async 'docs/sweeping.md#terraform'(world, text) {
    const { aws, proxy, clusterName } = world;
    const terraform = new Terraform(world, `${text}\noutput "vpc" { value = module.vpc.vpc_id }`);
    const { vpc: VpcId } = await terraform.apply();
    const Filters = [{ Name: 'vpc-id', Values: [VpcId] }];
    const { Subnets } = await aws.ec2.send(new DescribeSubnetsCommand({ Filters }));
    const tags = (resource: string) => ({
      'elbv2.k8s.aws/cluster': clusterName,
      'service.k8s.aws/stack': 'default/web',
      'service.k8s.aws/resource': resource,
    });
    const TagSpecifications = tagged('security-group', tags('ManagedLBSecurityGroup'));
    const { GroupId } = await aws.ec2.send(
      new CreateSecurityGroupCommand({
        VpcId,
        GroupName: 'k8s-default-web-0123456789',
        Description: 'left',
        TagSpecifications,
      }),
    );
    await aws.elb.send(
      new CreateLoadBalancerCommand({
        Name: 'k8s-default-web-0123456789',
        Type: 'network',
        Subnets: Subnets!.map(({ SubnetId }) => SubnetId!),
        SecurityGroups: [GroupId!],
        Tags: Object.entries(tags('LoadBalancer')).map(([Key, Value]) => ({ Key, Value })),
      }),
    );

    const since = Date.now();
    await terraform.destroy();
    expect(proxy.writes(since).map(({ action }) => action)).toEqual([
      `DELETE /clusters/${clusterName}`,
      'DeleteLoadBalancer',
      'DeleteSecurityGroup',
      'DeleteSubnet',
      'DeleteSubnet',
      'DeleteVpc',
    ]);
  },
};

async function appliesCleanly(world: World, text: string): Promise<void> {
  const terraform = new Terraform(world, text);
  await terraform.apply();
  expect(world.proxy.writes()).not.toEqual([]);
  await terraform.destroy();
}

test('each promise is about a recipe that the manual has', () => {
  expect(Object.keys(RECIPES)).toEqual(expect.arrayContaining(Object.keys(PROMISES)));
});

for (const [section, text] of Object.entries(RECIPES)) {
  test(
    `the recipe in ${section} works, and leaves nothing behind`,
    inWorld(async (world) => {
      await (PROMISES[section] ?? appliesCleanly)(world, text);
      expect(await world.leftovers()).toEqual([]);
    }),
    TERRAFORM_TEST_MS,
  );
}
