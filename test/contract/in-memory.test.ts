import { expect, test } from '@jest/globals';
import { VirtualClock } from '../../demo/world/clock.ts';
import { FakeCloud } from '../../demo/world/cloud.ts';
import { CASES } from './cases.ts';
import { TAG_QUESTIONS } from './questions.ts';
import type { Site } from './site.ts';

/** A backoff takes no time. */
const IMPATIENT = {
  clock: { now: () => 0, sleep: () => Promise.resolve() },
  random: () => 0.5,
  deadline: Infinity,
};

function siteIn(cloud: FakeCloud): Site {
  const { vpcId, zones, privateSubnets, publicSubnets, nodeGroupId } = cloud.layout;
  return {
    aws: { ...IMPATIENT, ...cloud.clients(), vpcId },
    suffix: '',
    subnetMappings: privateSubnets.map((subnetId, index) => ({ subnetId, zone: zones[index]! })),
    publicSubnets,
    nodeGroup: nodeGroupId,
    async launch() {
      const { id } = cloud.addInstance();
      const primary = cloud.interfaces.all().find(({ instanceId }) => instanceId === id)!;
      return { id, podAddress: cloud.assignAddress(primary.id) };
    },
    certificate: async () => cloud.addCertificate(),
    elasticIp: async () => cloud.addElasticIp(),
  };
}

test.each(CASES)('%s', async (_name, run) => {
  const cloud = new FakeCloud(new VirtualClock());
  await run(siteIn(cloud));
  expect([...cloud.gaps]).toEqual([]);
});

test.each(TAG_QUESTIONS)('answers as berth assumes: $text', async ({ ask, assumed }) => {
  expect(await ask(siteIn(new FakeCloud(new VirtualClock())))).toBe(assumed);
});
