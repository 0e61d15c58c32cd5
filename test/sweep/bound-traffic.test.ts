// A cluster with only bound Services has no NLB of berth's. Its traffic goes through berth's node rules.
import { expect, test } from '@jest/globals';
import { accessDenied } from '../../demo/world/cloud.ts';
import { OWNED, providerClassic } from '../../demo/world/other-controllers.ts';
import { setConsent } from '../../demo/world/owners.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { besideEdge, bound } from '../binding/fixture.ts';
import { findingFor, reportOf, runPrinted } from '../scan/fixture.ts';
import { plan, teardown, terminateInstances } from './fixture.ts';

/** The cluster runs, but cannot be asked, and no instance has its tag. */
async function unreachable(annotations = {}) {
  const site = await besideEdge();
  const { world } = site;
  await world.create('web', {}, { ...bound('80=edge-web'), ...annotations });
  await world.stop();
  world.cluster.outage('refused');
  for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
  return site;
}

const OWN_RULES = { 'manage-backend-security-group-rules': 'false' };

test.each([
  ['accepts the cluster', 'prod/default/web'],
  ['has lost its consent tag', undefined],
])('a teardown refuses while a group that %s serves through the rules', async (_, accepts) => {
  const { world, arn } = await unreachable();
  setConsent(world, arn, accepts);
  const { refusal, findings } = await plan(world);
  expect(refusal).toMatch(new RegExp(world.runningInstances().join('|')));
  expect(findings.map(({ decision }) => decision.action)).toEqual(['keep']);
});

test('a teardown keeps the rules for a target that became healthy while the list was being read', async () => {
  const { world } = await unreachable();
  const [rules, nodes] = [world.nodeRules(), world.runningInstances()];
  for (const id of nodes) world.cloud.health.set(id, 'unhealthy');
  const { blockers } = await teardown(world, {}, () => world.cloud.health.clear());
  expect([world.nodeRules(), blockers.length]).toEqual([rules, 1]);
});

test('a teardown that may not read the targets revokes nothing', async () => {
  const { world } = await unreachable();
  const rules = world.nodeRules();
  world.cloud.fail('DescribeTargetHealth', accessDenied('elb', 'DescribeTargetHealth'), { times: Infinity });
  await expect(teardown(world)).rejects.toMatchObject({ code: 'AccessDenied' });
  expect(world.nodeRules()).toEqual(rules);
});

test('a teardown with --force revokes them', async () => {
  const { world } = await unreachable();
  await teardown(world, { force: true });
  expect([leftovers(world.cloud), world.nodeRules()]).toEqual([[], []]);
});

test('a scan suggests a teardown only once the nodes are gone', async () => {
  const { world } = await unreachable();
  expect((await reportOf(world, [])).findings).toMatchObject([{ verdict: 'unknown', command: null }]);

  terminateInstances(world);
  await runPrinted(world, (await reportOf(world, [])).findings[0]!.command!);
  expect([leftovers(world.cloud), world.nodeRules()]).toEqual([[], []]);
});

test("a healthy bound target is a sign of life even if the node rules are the user's own", async () => {
  const { world } = await unreachable(OWN_RULES);
  world.cloud.securityGroups.update(world.cloud.layout.nodeGroupId, {
    ingress: [{ protocol: '-1', peer: '0.0.0.0/0' }],
  });
  providerClassic(world, 'old', { targets: [] });
  expect(await findingFor(world, 'default/old', [])).toMatchObject({ verdict: 'unknown', command: null });

  // Anybody's machine can be in a bound group, so a teardown takes only the cluster's own for a sign.
  expect((await plan(world)).refusal).toBeUndefined();
  for (const id of world.runningInstances()) world.cloud.instances.update(id, { tags: OWNED });
  expect((await plan(world)).refusal).toMatch(new RegExp(world.runningInstances().join('|')));
});
