// `berth adopt` and `berth hand-back` beside Kubernetes 1.25's own controller, which keeps running throughout.
import assert from 'node:assert';
import { expect, test } from '@jest/globals';
import { berth, spawnBerth, startBerth, target } from './harness/berth.ts';
import { startLegacyController } from './harness/controllers.ts';
import { awsError } from './harness/faults.ts';
import { LeastPrivilege } from './harness/least-privilege.ts';
import { annotations, legacyService } from './harness/manifests.ts';
import {
  assertServes,
  loadBalancerOf,
  untilClean,
  untilGone,
  untilReady,
  untilServes,
} from './harness/traffic.ts';
import { until } from './harness/until.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 2 });

const RANGE = '203.0.113.0/24';
const OPERATOR = 'operator';
const asAdmin = (world: World) => ({
  env: { KUBECONFIG: world.cluster.api.kubeconfig('admin'), AWS_ACCESS_KEY_ID: OPERATOR },
});

async function provide(world: World, spec = {}) {
  const manifest = JSON.stringify(
    legacyService('web', 'nlb', { loadBalancerSourceRanges: [RANGE], ...spec }),
  );
  const apply = () => world.cluster.kubectl(['apply', '--filename=-'], { input: manifest });
  await apply();
  await untilServes(world, 'web');
  await world.proxy.settle();
  return { apply, before: await world.cluster.service('web'), nlb: await loadBalancerOf(world, 'web') };
}

/** After every write to AWS, whoever makes it, follows a packet from the NLB on. It needs no hostname in the status. */
async function watchTraffic(world: World) {
  const nlb = await loadBalancerOf(world, 'web');
  const [{ nodePort }] = (await world.cluster.service('web')).spec!.ports! as [
    { port: number; nodePort: number },
  ];
  const nodes = world.nodes.map(({ instanceId }) => `${instanceId}:${nodePort}`);
  const follow = async () => {
    const listener = (await world.aws.listeners(nlb)).find(({ Port }) => Port === 80)!;
    const [group] = await world.aws.targetGroups([listener.DefaultActions![0]!.TargetGroupArn!]);
    const targets = await world.aws.targets(group!);
    assert.ok(
      nodes.every((each) => targets.includes(each)),
      `the targets are ${targets.join()}`,
    );
    const [nodeGroup] = await world.aws.securityGroups('group-id', [world.network.nodeGroup]);
    const sourcesOn = (port: number) =>
      nodeGroup!
        .IpPermissions!.filter(
          ({ IpProtocol, FromPort, ToPort }) => IpProtocol === 'tcp' && FromPort! <= port && port <= ToPort!,
        )
        .flatMap(({ IpRanges = [] }) => IpRanges.map(({ CidrIp }) => CidrIp!));
    const inVpc = (cidr: string) => cidr.startsWith('10.');
    assert.deepEqual(
      sourcesOn(nodePort).filter((each) => !inVpc(each)),
      [RANGE],
    );
    assert.ok(
      sourcesOn(Number(group!.HealthCheckPort) || nodePort).some(inVpc),
      'the nodes refuse the health check',
    );
  };
  await follow();
  const [incidents, inner] = [[] as string[], world.proxy.fault];
  world.proxy.fault = async (call, forward) => {
    const reply = await inner(call, forward);
    if (call.writes) {
      await follow().catch((error: Error) => incidents.push(`${call.action}: ${error.message}`));
    }
    return reply;
  };
  return incidents;
}

async function expectToFollowNodes(world: World, hostname: string | undefined) {
  await world.addNode();
  await untilServes(world, 'web');
  expect((await world.aws.loadBalancers()).map(({ DNSName }) => DNSName)).toEqual([hostname]);
}

async function expectCleanDeletion(world: World) {
  world.proxy.clearFault();
  await world.cluster.deleteService('web');
  await untilGone(world, 'web');
  await untilClean(world);
}

test(
  'an adoption that is killed goes on serving, shows in status, is finished by the same command, and outlasts the old manifest',
  inWorld(async (world) => {
    const provider = startLegacyController(world);
    const { apply, before, nlb } = await provide(world);
    await startBerth(world);
    const args = ['adopt', 'web', ...target(world)];

    const dryRun = await berth(world, [...args, '--dry-run']);
    expect(dryRun).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`internet-facing NLB ${nlb.LoadBalancerName}`),
    });
    expect(await berth(world, args, { ...asAdmin(world), input: 'no\n' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Nothing was changed'),
    });
    expect(await world.cluster.service('web')).toEqual(before);

    const doomed = await spawnBerth(world, [...args, '--yes'], asAdmin(world));
    world.proxy.fault = async (call, forward) => {
      const reply = await forward();
      if (call.caller === OPERATOR && JSON.stringify(call.params).includes('berth/adopted-from')) {
        await doomed.stop();
      }
      return reply;
    };
    const incidents = await watchTraffic(world);
    expect(await doomed.finish()).toMatchObject({ signal: 'SIGKILL' });
    await assertServes(world, 'web');
    expect((await berth(world, ['status', ...target(world)])).stdout).toMatch(/^default +web .*Adopting/m);

    expect(await berth(world, [...args, '--yes'], asAdmin(world))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^default\/web +adopted/m),
    });
    await untilReady(world, 'web');
    await apply();
    await provider.stop();
    startLegacyController(world);
    await expectToFollowNodes(world, nlb.DNSName);
    expect(await world.cluster.service('web')).toMatchObject({
      metadata: { uid: before.metadata!.uid, finalizers: ['berth/load-balancer'] },
      spec: { ...(before.spec as object), loadBalancerClass: 'berth/nlb' },
    });
    expect(await berth(world, ['validate', ...target(world), '--wait', '30s'])).toMatchObject({ code: 0 });
    expect(incidents).toEqual([]);
    await expectCleanDeletion(world);
  }),
  240_000,
);

test(
  'a Service with the policy Local goes to berth and back, with only the rights that berth iam prints',
  inWorld(async (world) => {
    startLegacyController(world);
    const { before, nlb } = await provide(world, { externalTrafficPolicy: 'Local' });
    const controller = await startBerth(world);
    const iam = new LeastPrivilege();
    iam.guard(world);
    const incidents = await watchTraffic(world);
    const env = { KUBECONFIG: world.cluster.api.kubeconfig('admin') };
    const run = (verb: string) =>
      iam.run(verb, [verb, 'default/web', ...target(world), '--yes'].join(' '), { env });

    expect(await run('adopt')).toMatchObject({ code: 0 });
    expect((await world.cluster.service('web')).spec).toEqual({
      ...(before.spec as object),
      loadBalancerClass: 'berth/nlb',
    });
    expect(await run('hand-back')).toMatchObject({ code: 0 });
    await until('the provider to hold the Service', async () => {
      const { metadata, spec, status } = await world.cluster.service('web');
      expect([metadata!.annotations, metadata!.finalizers, spec, status]).toEqual([
        before.metadata!.annotations,
        before.metadata!.finalizers,
        before.spec,
        before.status,
      ]);
    });
    await controller.stop();
    await expectToFollowNodes(world, nlb.DNSName);
    expect([incidents, iam.denied]).toEqual([[], []]);

    await startBerth(world);
    await expectCleanDeletion(world);
  }),
  240_000,
);

test(
  'adopt changes nothing without berth or without the rights, and refuses what it cannot serve',
  inWorld(async (world) => {
    startLegacyController(world);
    const { before } = await provide(world);
    await world.cluster.createService(legacyService('old', 'classic'));
    await until(
      'old to get an address',
      async () => (await world.cluster.service('old')).status?.loadBalancer?.ingress ?? null,
    );
    const adopt = (flags: string[], options = {}) =>
      berth(world, ['adopt', ...target(world), '--yes', ...flags], options);

    expect(await adopt([])).toMatchObject({ code: 2, stderr: expect.stringContaining('--all') });
    expect(await adopt(['web'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('You may not patch services'),
    });
    const { code, stdout } = await adopt(['--all', '--timeout', '4s'], asAdmin(world));
    expect(code).toBe(1);
    expect(stdout).toMatch(/^default\/old +refused: .* is a Classic load balancer/m);
    expect(stdout).toMatch(/^default\/web +refused: No berth has answered/m);
    const { metadata, spec, status } = await world.cluster.service('web');
    expect([metadata!.annotations, spec, status]).toEqual([
      before.metadata!.annotations,
      before.spec,
      before.status,
    ]);

    await world.cluster.patchService('web', {
      metadata: { annotations: annotations({ 'proxy-protocol': '*' }) },
    });
    expect(await adopt(['web'], asAdmin(world))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('proxy_protocol_v2.enabled of port 80 is false'),
    });
    expect(world.proxy.writes().filter(({ caller }) => caller === OPERATOR)).toEqual([]);
  }),
);

test(
  'adopt leaves the Service as it was after Ctrl-C while it waits for berth, and if AWS denies a write',
  inWorld(async (world) => {
    startLegacyController(world);
    const { before } = await provide(world);
    const args = ['adopt', 'web', ...target(world), '--yes'];
    const expectAsBefore = async () => {
      const { metadata, spec, status } = await world.cluster.service('web');
      expect([metadata!.annotations, spec, status]).toEqual([
        before.metadata!.annotations,
        before.spec,
        before.status,
      ]);
    };

    const waiting = await spawnBerth(world, args, asAdmin(world));
    await until(
      'adopt to ask',
      async () => (await world.cluster.service('web')).status?.conditions?.[0] ?? null,
    );
    await waiting.stop('SIGINT');
    expect(await waiting.finish()).toMatchObject({
      code: 130,
      stdout: expect.stringContaining('Nothing was changed'),
    });
    await expectAsBefore();

    await startBerth(world);
    world.proxy.fault = async (call, forward) =>
      call.action === 'ModifyLoadBalancerAttributes' ? awsError(call, 'AccessDenied', 403) : forward();
    expect(await berth(world, args, asAdmin(world))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('AWS denies you elasticloadbalancing:ModifyLoadBalancerAttributes.'),
    });
    await expectAsBefore();
    await assertServes(world, 'web');
  }),
);

test(
  'a policy against the new class is found in a dry run, and no signal but SIGKILL comes between the two patches',
  inWorld(async (world) => {
    const provider = startLegacyController(world);
    const { before } = await provide(world, { externalTrafficPolicy: 'Local' });
    const args = ['adopt', 'web', ...target(world), '--yes'];
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const metadata = { name: 'no-class' };
    const rule = {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['services'],
    };
    const validations = [{ expression: '!has(object.spec.loadBalancerClass)' }];
    const input = [
      {
        kind: 'ValidatingAdmissionPolicy',
        spec: { matchConstraints: { resourceRules: [rule] }, validations },
      },
      {
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: 'no-class', validationActions: ['Deny'] },
      },
    ]
      .map((each) => JSON.stringify({ apiVersion, metadata, ...each }))
      .join('\n');
    const preview = () => berth(world, [...args, '--dry-run'], asAdmin(world));
    await world.cluster.kubectl(['apply', '--filename=-'], { input });
    try {
      await until('the refusal', async () =>
        expect((await preview()).stdout).toMatch(/cannot get its new class/),
      );
    } finally {
      await world.cluster.kubectl(['delete', '--filename=-'], { input });
    }
    await until('the policy to go', async () => expect(await preview()).toMatchObject({ code: 0 }));

    // The command waits three seconds between the patches for a cloud provider that does not drop its finalizer.
    await provider.stop();
    await startBerth(world);
    const command = await spawnBerth(world, args, asAdmin(world));
    await until('the first patch', async () =>
      expect((await world.cluster.service('web')).spec!.type).toBe('NodePort'),
    );
    await Promise.all((['SIGHUP', 'SIGINT', 'SIGTERM'] as const).map((signal) => command.stop(signal)));
    expect(await command.finish()).toMatchObject({ code: 130 });
    expect(await world.cluster.service('web')).toMatchObject({
      spec: { ...(before.spec as object), loadBalancerClass: 'berth/nlb' },
      status: { loadBalancer: before.status!.loadBalancer },
    });
  }),
);
