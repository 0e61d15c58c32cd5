// What `berth sweep --delete` does about berth's finalizer, and what it reports.
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { accessDenied, serverError } from '../../demo/world/cloud.ts';
import { FakeCluster, refusal } from '../../demo/world/cluster.ts';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { after, entryFor, look, newWorld, remove, served } from './fixture.ts';

const finalizers = ['berth/load-balancer'];
const holds = ({ cluster }: World) => !!cluster.service('web')?.metadata.finalizers?.length;
const always = { times: Infinity };

test.each<[string, object, boolean, boolean]>([
  ["berth's class", {}, false, true],
  ["another class, which may be another berth's", { loadBalancerClass: 'edge/nlb' }, false, true],
  ['another class, being deleted', { loadBalancerClass: 'edge/nlb' }, true, false],
  ['no class', { loadBalancerClass: undefined }, false, false],
])('with no resources and %s, a Service keeps the finalizer: %#', async (_, spec, deleted, keeps) => {
  const world = newWorld();
  const manifest = serviceManifest('web', spec);
  world.cluster.apply({ ...manifest, metadata: { ...manifest.metadata, finalizers } });
  if (deleted) world.cluster.delete('web');
  await remove(world);
  expect(holds(world)).toBe(keeps);
});

test("a Service that berth never claimed is not written to, and another's orphan of the name has no say", async () => {
  const world = newWorld();
  peers.addService(world, 'theirs');
  await remove(world);
  expect(world.cluster.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
  world.cluster.apply({ metadata: { name: 'web', finalizers }, spec: { ports: [{ port: 80 }] } });
  peers.providerClassic(world, 'web');
  await remove(world);
  expect(holds(world)).toBe(false);
});

test.each<[string, Record<string, string>, string]>([
  ['its resources cannot be checked', {}, 'DescribeLoadBalancerAttributes'],
  ['its NLB cannot be emptied to be retained', { 'berth/deletion-policy': 'retain' }, 'DeregisterTargets'],
])('a Service that is being deleted keeps it while %s', async (_, annotations, action) => {
  const world = await served(['web', 'api'], {}, annotations);
  world.cluster.delete('web');
  const allow = world.cloud.fail(action, accessDenied('elb', action), always);
  await remove(world);
  expect(holds(world)).toBe(true);
  allow();
  await remove(world);
  expect(holds(world)).toBe(false);
});

test('it stays on a Service of a stack with another class, which uses its NLB', async () => {
  const world = await served(['web']);
  await remove(world, { loadBalancerClass: 'other/nlb' });
  expect(holds(world)).toBe(true);
});

test('a finalizer that cannot be removed is a blocker', async () => {
  const world = await served(['web']);
  world.cluster.delete('web');
  world.cluster.intercept(async ({ method }, proceed) => (method === 'PATCH' ? refusal(403) : proceed()));
  expect((await remove(world)).blockers).toEqual([
    { resource: 'Service default/web', reason: expect.stringContaining('403') },
  ]);
});

test('each resource is reported once, as removed or as staying, however many rounds it takes', async () => {
  const world = newWorld();
  world.cloud.timing.interfacesLingerMs = MINUTE;
  peers.providerClassic(world, 'web');
  peers.providerClassic(world, 'stuck');
  const { id } = world.cloud.classicLoadBalancers.all()[1]!;
  world.cloud.intercept((call, proceed) =>
    call.write && call.input.LoadBalancerName === id ? Promise.reject(accessDenied('elb', 'x')) : proceed(),
  );
  const { findings } = await remove(world);
  expect(findings.map(({ verdict, name, resources }) => `${verdict} ${name} ${resources.length}`)).toEqual([
    'removed default/web 3',
    'orphaned default/stuck 3',
  ]);
});

test('a failure in a later round is the error of the report, which still tells what was removed', async () => {
  const world = newWorld();
  peers.providerClassic(world, 'web');
  after(world, 'DeleteSecurityGroup', () =>
    world.cloud.fail('DescribeTargetGroups', accessDenied('elb', 'DescribeTargetGroups'), always),
  );
  expect(await remove(world)).toMatchObject({
    error: expect.stringContaining('DescribeTargetGroups'),
    findings: [{ verdict: 'removed' }],
    blockers: [],
  });
});

test('a sweep that only looks reads the VPC once, and so does one that deletes and finds nothing', async () => {
  const world = newWorld();
  expect(await look(world)).toMatchObject({ blockers: [], findings: [] });
  await remove(world);
  expect(world.cloud.calls.filter(({ action }) => action === 'DescribeSecurityGroups')).toHaveLength(2);
});

test("a mistyped name gets the VPC's other names, each once and in order, and the right name gets none", async () => {
  const world = await served(['own']);
  for (const name of ['a', 'b']) peers.providerClassic(world, name, { cluster: 'dev' });
  expect((await look(world, { clusterName: 'prd' })).error).toMatch(
    /--context\. The VPC's load balancers are tagged for: dev, prod\.$/,
  );
  world.cluster = new FakeCluster(world.clock, { seed: 1 });
  expect((await look(world)).error).toMatch(/--context\.$/);
  expect((await look(newWorld(), { clusterName: 'prd' })).error).toMatch(/--context\.$/);
});

test("an earlier cluster's leftovers, or a stranger's target, are no doubt about the cluster that berth's tags prove", async () => {
  const world = await served(['old']);
  world.cluster = new FakeCluster(world.clock, { seed: 1 });
  launchNode(world);
  world.cluster.apply(serviceManifest('new'));
  await (await world.start()).stop();
  const report = await look(world);
  expect([entryFor(report, 'old')?.verdict, report.error]).toEqual(['unknown', null]);
});

test('a failure to check the nodes is an error too', async () => {
  const world = newWorld();
  world.cloud.fail('DescribeInstances', serverError(), always);
  expect((await look(world)).error).toMatch(/InternalFailure/);
});

test("a later Service that holds the finalizer loses it while the earlier one's resources wait", async () => {
  const world = await served(['web']);
  for (const lag of [0, MINUTE]) {
    world.cluster.forceDelete('web');
    world.cluster.apply({ metadata: { name: 'web', finalizers }, spec: { ports: [{ port: 80 }] } });
    await world.clock.advance(lag);
    await remove(world, {});
    expect(holds(world)).toBe(false);
  }
  expect(world.logs.findLast(({ message }) => message === 'Released the Service')?.key).toBe('default/web');
});

test('it also loses it if those cannot even be marked', async () => {
  const world = await served(['web']);
  world.cluster.forceDelete('web');
  world.cluster.apply({ metadata: { name: 'web', finalizers }, spec: { ports: [{ port: 80 }] } });
  world.cloud.fail('AddTags', accessDenied('elb', 'AddTags'), always);
  await remove(world, {});
  expect(holds(world)).toBe(false);
});

test("deleting what another controller made for it takes no finalizer off another berth's Service", async () => {
  const world = newWorld();
  const manifest = serviceManifest('web', { loadBalancerClass: 'edge/nlb' });
  world.cluster.apply({ ...manifest, metadata: { ...manifest.metadata, finalizers } });
  peers.providerClassic(world, 'web', { name: `a${'0'.repeat(31)}` });
  await remove(world, undefined, { only: ['default/web'], includeUnused: true });
  expect([world.cloud.classicLoadBalancers.size, holds(world)]).toEqual([0, true]);
});

test('a part that joins a set in a later round is reported once, and what goes later has the evidence of then', async () => {
  const world = newWorld();
  world.cloud.timing.interfacesLingerMs = MINUTE;
  peers.controllerNlb(world, 'web', { groups: [] });
  const { id } = world.cloud.addInstance();
  peers.providerClassic(world, 'other', { targets: [id] });
  after(world, 'DeleteTargetGroup', () => {
    peers.addTargetGroup(world, 'k8s-late', peers.controllerTags('web', 'default/web:81'));
    world.cloud.terminateInstance(id);
  });
  const report = await remove(world);
  expect([report.totals.removed.resources, entryFor(report, 'other')?.evidence]).toEqual([
    7,
    expect.stringMatching(/does not exist$/),
  ]);
});

test("what another controller has in use is no error, although the nodes' tags prove nothing", async () => {
  const world = await served(['own']);
  for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: {} });
  peers.addService(world, 'web');
  peers.providerClassic(world, 'web');
  expect((await look(world)).error).toBeNull();
});
