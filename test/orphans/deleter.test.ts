// One attempt of the deleter: what it goes on with, what it holds back, and what it says.
import { beforeEach, expect, test } from '@jest/globals';
import { Deleter } from '../../shared/orphans/delete/deleter.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import type { Settings } from '../../shared/core/settings.ts';
import { collect } from '../../shared/orphans/collect.ts';
import { accessDenied, awsError } from '../../demo/world/cloud.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import { AT_ONCE, balancers, carrying, contents, newWorld, runtimeOf, served } from '../sweep/fixture.ts';

const SHARED_RULE = 'elbv2.k8s.aws/targetGroupBinding=shared';

let world: World;
let deleter: Deleter;
function open(given: World) {
  [world, deleter] = [given, new Deleter(given.runtime.log)];
}
beforeEach(() => open(newWorld()));

async function read(settings: Partial<Settings> = AT_ONCE, signal?: AbortSignal) {
  const collected = await world.clock.run(collect(runtimeOf(world, settings), { ...world.ctx, signal }, {}));
  const execute = (findings = collected.findings) => world.clock.run(deleter.execute(collected, findings));
  return { ...collected, execute };
}

const attempt = async (settings?: Partial<Settings>) => (await read(settings)).execute();
const deny = (action: string, chosen = (_input: any) => true) =>
  world.cloud.intercept((call, proceed) =>
    call.action === action && chosen(call.input) ? Promise.reject(accessDenied('ec2', action)) : proceed(),
  );
const headlines = () => world.logs.filter(({ evidence }) => evidence);

test('what is shared goes after its users in the same attempt, in whatever order they come', async () => {
  const empty = contents(world);
  peers.controllerNlb(world, 'web');
  const { findings, execute } = await read();
  expect(await execute(findings.toReversed())).toEqual([]);
  expect(contents(world)).toEqual(empty);
  expect([findings.length, deleter.remaining(findings)]).toEqual([2, []]);
});

test('a load balancer that will not go keeps all its parts, and what it shares', async () => {
  const { arn, name } = peers.controllerNlb(world, 'web');
  const before = contents(world);
  deny('DeleteLoadBalancer');
  expect(await attempt()).toMatchObject([
    { id: arn, what: `load balancer ${name}`, why: expect.stringMatching(/perform DeleteLoadBalancer$/) },
    { what: expect.stringMatching(/^rule tcp 30000/), why: `it goes after load balancer ${name}` },
  ]);
  expect(contents(world)).toEqual(before);
});

test("a target group that will not go holds up no security group, and gets AWS's own reason", async () => {
  const { group } = peers.controllerNlb(world, 'web', { groups: [] });
  world.cloud.fail('DeleteTargetGroup', awsError('ResourceInUseException', 'In use'));
  expect(await attempt()).toMatchObject([{ why: expect.stringMatching(/ResourceInUse: In use$/) }]);
  expect(world.cloud.securityGroups.get(group)).toBeUndefined();
});

test('nothing of a set goes if its group cannot be told what it was for, and other sets still do', async () => {
  peers.providerNlb(world, 'web', { managed: true });
  peers.providerClassic(world, 'other');
  deny('CreateTags');
  await attempt();
  expect([world.cloud.loadBalancers.size, world.cloud.classicLoadBalancers.size]).toEqual([1, 0]);
});

test('a group whose rule cannot be revoked is not tried, nor are its other rules, and a second group goes', async () => {
  const { group } = peers.controllerNlb(world, 'web', { groups: [] });
  const second = peers.addGroup(
    world,
    'k8s-second',
    peers.MANAGED,
    peers.controllerTags('web', 'ManagedLBSecurityGroup'),
  );
  peers.admit(world, group, 'tcp', [80], SHARED_RULE);
  const more = peers.inVpc(world, {
    ...world.cloud.layout,
    nodeGroupId: world.cloud.addNodeGroup('more-nodes'),
  });
  peers.admit(more, group, 'tcp', [80], SHARED_RULE);
  deny('RevokeSecurityGroupIngress');
  expect(await attempt()).toMatchObject([
    { id: expect.stringContaining(group), what: expect.stringMatching(/^rule tcp 80 /) },
  ]);
  expect(world.cloud.securityGroups.get(second)).toBeUndefined();
});

test("a group that an instance has keeps its rule, though that is revoked along with another group's", async () => {
  const groups = ['k8s-a', 'k8s-b'].map((name) =>
    peers.addGroup(world, name, peers.MANAGED, peers.controllerTags('web', 'ManagedLBSecurityGroup')),
  );
  for (const id of groups) peers.admit(world, id, 'tcp', [80], SHARED_RULE);
  const { id } = world.cloud.addInstance({ groupIds: groups.slice(1) });
  expect(await attempt()).toMatchObject([{ why: expect.stringContaining(id), passing: false }]);
  expect(world.cloud.writes).toEqual([]);
});

test('a rule that is going, or has gone, is not blamed for a group that AWS still holds', async () => {
  world.cloud.timing.interfacesLingerMs = MINUTE;
  const [first, second] = ['a', 'b'].map((name) => peers.providerClassic(world, name).group);
  peers.admit(
    peers.inVpc(world, { ...world.cloud.layout, nodeGroupId: second! }),
    first!,
    'tcp',
    [80],
    'mine',
  );
  const { findings, execute } = await read();
  const waiting = { why: 'AWS has not yet released its network interfaces', passing: true };
  expect(await execute()).toMatchObject([waiting, waiting]);
  expect(await execute(deleter.remaining(findings))).toMatchObject([waiting, waiting]);
});

test('but one in a group that stays is', async () => {
  const { group } = peers.providerClassic(world, 'web');
  peers.addService(world, 'live');
  const nodeGroupId = peers.providerClassic(world, 'live').group;
  peers.admit(peers.inVpc(world, { ...world.cloud.layout, nodeGroupId }), group, 'tcp', [80], 'mine');
  expect(await attempt()).toMatchObject([
    { why: expect.stringContaining(`in ${nodeGroupId}. Remove them.`) },
  ]);
});

test('a denied deletion of a group is reported as that', async () => {
  peers.providerClassic(world, 'web');
  deny('DeleteSecurityGroup');
  expect(await attempt()).toMatchObject([{ why: expect.stringContaining('Unauthorized'), passing: false }]);
});

test('an NLB that cannot be emptied is not tagged as retained', async () => {
  open(await served(['web'], {}, { 'berth/deletion-policy': 'retain' }));
  world.cluster.forceDelete('web');
  deny('DeregisterTargets');
  expect(await attempt()).toHaveLength(1);
  expect(carrying(world, 'berth/retained')).toEqual([]);
});

test('each decision is logged once, however many attempts it takes, and a mark with its end', async () => {
  world.cloud.timing.interfacesLingerMs = MINUTE;
  peers.providerNlb(world, 'web', { managed: true, targets: [] });
  await attempt({ includeForeign: true });
  const due = new Date(world.clock.now() + 10 * MINUTE).toISOString();
  await attempt();
  await attempt();
  const ofService = headlines().filter(({ key }) => key === 'default/web');
  expect(ofService.map((each) => [each.message.split(':')[0], each.due])).toEqual([
    ['Marking as orphaned', due],
    ['Deleting', undefined],
  ]);
});

test('a deletion is not announced before it has been checked again', async () => {
  peers.providerNlb(world, 'web', { managed: true });
  const { execute } = await read();
  peers.addService(world, 'web');
  expect((await execute())[0]).toMatchObject({
    why: expect.stringContaining('a Service changed'),
    passing: true,
  });
  expect(headlines()).toEqual([]);
});

test('what needs nothing, or has been done, costs no call and no line in the log', async () => {
  peers.addService(world, 'live');
  peers.providerClassic(world, 'live');
  peers.providerClassic(world, 'web');
  const { execute } = await read();
  await execute();
  const calls = world.cloud.calls.length;
  expect(await execute()).toEqual([]);
  expect([world.cloud.calls.length, headlines().length]).toEqual([calls, 1]);
});

test('after an interruption nothing is attempted, and nothing is blamed', async () => {
  const interruption = new AbortController();
  peers.providerClassic(world, 'web');
  const { execute } = await read(AT_ONCE, interruption.signal);
  interruption.abort();
  expect([await execute(), balancers(world)]).toEqual([[], 1]);
});

test.each<[string, (arn: string) => unknown]>([
  [
    'another sweep marks it',
    (arn) =>
      world.cloud.elb.AddTags({
        ResourceArns: [arn],
        Tags: ['orphaned-at', 'deleted-cluster'].map((key) => ({ Key: `berth/${key}`, Value: 'x' })),
      }),
  ],
  ['a Service of type ClusterIP appears', () => peers.addService(world, 'other', { type: 'ClusterIP' })],
  [
    'a node of the cluster becomes its target',
    () =>
      world.cloud.elb.RegisterTargets({
        TargetGroupArn: world.cloud.targetGroups.all()[0]!.id,
        Targets: [{ Id: world.cloud.instances.all()[0]!.id }],
      }),
  ],
])('it all still goes if, after the reading, %s', async (_, change) => {
  const { arn } = peers.controllerNlb(world, 'web', { targets: [] });
  const { execute } = await read();
  change(arn);
  expect([await execute(), balancers(world)]).toEqual([[], 0]);
});

test('a mark that a lagging listing does not show yet is not written again with a later time', async () => {
  peers.providerClassic(world, 'web');
  const { findings, execute } = await read({ includeForeign: true });
  await execute();
  await execute(
    findings.map((each) => ({ ...each, evidence: { ...each.evidence, now: each.evidence.now + 1 } })),
  );
  expect(world.cloud.writes).toHaveLength(2);
});

test('a rule counts as removed only once its own group has let it go', async () => {
  const { group } = peers.providerClassic(world, 'web');
  const nodeGroupId = world.cloud.addNodeGroup('more-nodes');
  peers.admit(peers.inVpc(world, { ...world.cloud.layout, nodeGroupId }), group, '-1', []);
  deny('RevokeSecurityGroupIngress', ({ GroupId }) => GroupId === nodeGroupId);
  await attempt();
  expect([...deleter.removed.keys()].filter((id) => id.includes(nodeGroupId))).toEqual([]);
});

test('a deletion is not logged again when only its last part is left', async () => {
  world.cloud.timing.interfacesLingerMs = MINUTE;
  peers.providerClassic(world, 'web');
  await attempt();
  await attempt();
  expect(headlines()).toHaveLength(1);
});
