import { AllocateAddressCommand } from '@aws-sdk/client-ec2';
import { EKSClient } from '@aws-sdk/client-eks';
import { STSClient } from '@aws-sdk/client-sts';
import { expect, test } from '@jest/globals';
import { accountFromSts } from '../../shared/aws/sts.ts';
import { CASES } from '../contract/cases.ts';
import { MOTO_DIFFERENCES } from '../contract/moto-differences.ts';
import { IMPATIENT, type Site } from '../contract/site.ts';
import { ZONES } from './harness/network.ts';
import { assignPodAddress } from './harness/pods.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 0 });

function siteIn(world: World): Site {
  const { vpcId, privateSubnets, publicSubnets, nodeGroup } = world.network;
  const { ec2, elb, classic, config } = world.aws;
  return {
    aws: {
      ...IMPATIENT,
      vpcId,
      ec2,
      elb,
      classic,
      eks: new EKSClient(config),
      accountId: accountFromSts(new STSClient(config)),
    },
    subnetMappings: privateSubnets.map((subnetId, index) => ({ subnetId, zone: ZONES[index]! })),
    publicSubnets,
    nodeGroup,
    async launch() {
      const node = await world.addNode();
      return { id: node.instanceId, podAddress: await assignPodAddress(world, node) };
    },
    certificate: () => world.aws.certificate('example.com'),
    elasticIp: async () => (await ec2.send(new AllocateAddressCommand({ Domain: 'vpc' }))).AllocationId!,
  };
}

// oxlint-disable-next-line jest/expect-expect -- each case holds its assertions
test.each(CASES.filter(([name]) => !MOTO_DIFFERENCES[name]))('%s', (_name, run) =>
  inWorld((world) => run(siteIn(world)))(),
);

test.each(Object.keys(MOTO_DIFFERENCES))('not on moto: %s', (name) => {
  const run = new Map(CASES).get(name)!;
  return inWorld((world) => expect(run(siteIn(world))).rejects.toThrow())();
});
