import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/clock.ts';
import { accessDenied, awsError, lostReply, serverError, throttled } from '../fake/cloud.ts';
import { launchNode, serviceManifest } from '../fake/fixtures.ts';
import { leftovers, trace } from '../fake/trace.ts';
import { Scene } from './scene.ts';

const CREATES = [
  'CreateSecurityGroup',
  'AuthorizeSecurityGroupIngress',
  'CreateLoadBalancer',
  'CreateTargetGroup',
  'RegisterTargets',
  'CreateListener',
];
const DELETES = [
  'DeleteLoadBalancer',
  'DeleteTargetGroup',
  'DeleteSecurityGroup',
  'RevokeSecurityGroupIngress',
];

describe('passing faults', () => {
  test.each([
    ['lost replies', lostReply(), true],
    ['server errors', serverError(), false],
    ['throttling', throttled('elb'), false],
  ])(
    '%s on every write, with listings that lag, make nothing twice and leave nothing',
    async (_, error, after) => {
      const scene = await Scene.open();
      scene.cloud.lag.ec2.newMs = scene.cloud.lag.elb.newMs = 6 * SECOND;
      for (const action of [...CREATES, ...DELETES]) scene.cloud.fail(action, error, { times: 5, after });
      await scene.create('web');
      scene.expectServing();
      expect([
        scene.cloud.loadBalancers.size,
        scene.cloud.targetGroups.size,
        scene.cloud.listeners.size,
      ]).toEqual([1, 1, 1]);
      await scene.remove('web');
      expect(leftovers(scene.cloud)).toEqual([]);
    },
  );

  test('a racing creator of the same security group is found, though the listing lags', async () => {
    const scene = await Scene.open();
    scene.cloud.lag.ec2.newMs = 5 * SECOND;
    const raced = new Set<string>();
    scene.cloud.intercept((call, proceed) => {
      if (call.action === 'CreateSecurityGroup' && !raced.has(call.input.GroupName)) {
        raced.add(call.input.GroupName);
        scene.cloud.ec2.CreateSecurityGroup(call.input);
      }
      return proceed();
    });
    await scene.create('web');
    scene.expectServing();
    expect(scene.cloud.securityGroups.all().filter(({ name }) => name.startsWith('berth'))).toHaveLength(2);
  });

  test("a create that returns somebody else's target group leads to no use of it", async () => {
    const scene = await Scene.open();
    scene.cloud.intercept((call, proceed) => {
      if (call.action === 'CreateTargetGroup') {
        scene.cloud.elb.CreateTargetGroup({ ...call.input, Tags: [{ Key: 'owner', Value: 'them' }] });
      }
      return proceed();
    });
    await scene.create('web');
    scene.expectCondition('Blocked', /is taken/);
    await scene.remove('web');
    expect(scene.cloud.targetGroups.all()).toMatchObject([{ tags: { owner: 'them' }, targets: [] }]);
  });

  test('a denial for something just made is tried again, since IAM may not see its tags yet', async () => {
    const scene = await Scene.open();
    await scene.create('first');
    scene.cloud.fail('AuthorizeSecurityGroupIngress', accessDenied('ec2'));
    await scene.create('web');
    scene.expectServing();
    expect(scene.warnings('web')).toEqual([]);
  });

  test('an API server outage delays the work and loses none', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    scene.cluster.outage('refused');
    scene.cluster.closeWatches();
    launchNode(scene);
    scene.cluster.apply(serviceManifest('late'));
    await scene.clock.advance(2 * MINUTE);
    scene.cluster.recover();
    await scene.clock.advance(MINUTE);
    scene.expectServing('late');
    expect(scene.targets()).toEqual(scene.runningInstances());
  });

  test('a correction does not wait behind a backoff', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const heal = scene.cloud.fail('CreateListener', serverError(), { times: Infinity });
    scene.cluster.edit('web', ({ spec }) => spec.ports.push({ name: 'b', port: 81 }));
    await scene.clock.advance(2 * MINUTE);
    heal();
    scene.cluster.edit('web', ({ spec }) => (spec.ports[1].port = 82));
    await scene.clock.advance(SECOND);
    expect(scene.listener(82)).toBeDefined();
  });
});

describe('lasting faults', () => {
  test('a quota is Blocked, and tried again by each sweep and not in between', async () => {
    const scene = await Scene.open();
    scene.cloud.quotas.loadBalancers = 0;
    await scene.create('web');
    scene.expectCondition('Blocked', /TooManyLoadBalancers/);
    expect(await scene.callsDuring(() => scene.clock.advance(4 * MINUTE))).toEqual([]);

    scene.cloud.quotas.loadBalancers = 50;
    await scene.clock.advance(2 * MINUTE);
    scene.expectServing();
    expect(scene.warnings('web')).toHaveLength(1);
  });

  test('an invalid edit gets one Warning and no retry, and its targets go on following the nodes', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    await scene.annotate('web', { 'healthcheck-interval': 'soon' });
    const id = scene.cloud.addNodeGroup('new');
    launchNode(scene, { groupIds: [id] });
    await scene.settle();
    expect(trace(scene, 'web')).toMatchObject({ targets: expect.arrayContaining(scene.runningInstances()) });

    const logs = scene.logs.length;
    await scene.clock.advance(30 * MINUTE);
    expect(scene.logs.slice(logs).filter(({ key }) => key === 'default/web')).toEqual([]);
    expect(scene.warnings('web')).toEqual([
      expect.stringMatching(
        /healthcheck-interval has the value "soon". Accepted: a whole number from 5 to 300/,
      ),
    ]);
  });

  test('what AWS itself rejects is not tried again until the Service changes', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    await scene.annotate('web', { attributes: 'no.such_key=1' });
    scene.expectCondition('Invalid', /no\.such_key/);
    const calls = await scene.callsDuring(() => scene.clock.advance(30 * MINUTE));
    expect(calls.filter(({ write }) => write)).toEqual([]);

    await scene.stop();
    await scene.annotate('web', { attributes: undefined });
    await scene.start();
    scene.expectServing();
  });

  test('a failed grant stops the revoke', async () => {
    const scene = await Scene.open();
    await scene.create('web', { loadBalancerSourceRanges: ['10.0.0.0/8'] });
    scene.cloud.quotas.rulesPerGroup = 1;
    await scene.editSpec('web', { loadBalancerSourceRanges: ['10.0.0.0/16'] });
    scene.expectCondition('Blocked', /RulesPerSecurityGroupLimitExceeded/);
    expect(trace(scene, 'web', { from: '10.0.0.1' }).ok).toBe(true);
  });

  test('a signature error does not carry the session token into the Service or the log', async () => {
    const scene = await Scene.open();
    const text =
      "The signature does not match.\n\nThe Canonical String should have been\n'x-amz-security-token:SECRET'";
    scene.cloud.fail('CreateLoadBalancer', awsError('SignatureDoesNotMatch', text, 403));
    await scene.create('web');
    scene.expectCondition('Blocked', /SignatureDoesNotMatch/);
    expect(JSON.stringify([scene.logs, scene.cluster.events(), scene.cluster.services()])).not.toContain(
      'SECRET',
    );
  });
});

describe('drift', () => {
  const revokeAll = (scene: Scene, id: string, changes: object) =>
    scene.cloud.securityGroups.update(id, changes);

  test.each<[string, (scene: Scene) => unknown]>([
    ['a deleted listener', (scene) => scene.cloud.elb.DeleteListener({ ListenerArn: scene.listener().id })],
    ['deregistered targets', (scene) => scene.cloud.targetGroups.update(scene.group().id, { targets: [] })],
    ['revoked node rules', (scene) => revokeAll(scene, scene.cloud.layout.nodeGroupId, { ingress: [] })],
    ['revoked source ranges', (scene) => revokeAll(scene, scene.ownGroup().id, { ingress: [] })],
    [
      'an erased status',
      (scene) =>
        scene.cluster.put('services', { ...scene.cluster.service('web')!, status: { loadBalancer: {} } }),
    ],
  ])('%s is repaired by the next sweep', async (_, damage) => {
    const scene = await Scene.open();
    await scene.create('web');
    damage(scene);
    expect(trace(scene, 'web').ok).toBe(false);
    await scene.clock.advance(6 * MINUTE);
    scene.expectServing();
  });

  test('an NLB deleted by hand is rebuilt, and its new DNS name announced', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const old = scene.cluster.hostname('web');
    scene.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: scene.nlb().id });
    await scene.clock.advance(6 * MINUTE);
    scene.expectServing();
    expect(scene.warnings('web')).toEqual([
      expect.stringMatching(new RegExp(`${old} was gone.*${scene.cluster.hostname('web')}`)),
    ]);
  });

  test('a node change that was missed reaches every Service, not only the share that a sweep checks', async () => {
    const scene = await Scene.open();
    scene.cloud.quotas.loadBalancers = 200;
    for (let index = 0; index < 120; index++) scene.cluster.apply(serviceManifest(`app-${index}`));
    await scene.settle();
    await scene.stop();
    const { instanceId } = launchNode(scene);
    await scene.start();
    expect(
      scene.cloud.targetGroups.all().filter(({ id }) => !scene.cloud.targetsOf(id).includes(instanceId)),
    ).toEqual([]);
  });

  test("a successor that is Blocked still clears every mark, and stops traffic to its predecessor's node ports", async () => {
    const scene = await Scene.open();
    await scene.create('web', { ports: [{ port: 80, nodePort: 30001 }] });
    scene.cluster.forceDelete('web');
    await scene.settle();
    const unknown = 'arn:aws:acm:us-east-1:111122223333:certificate/0';
    await scene.create('web', { ports: [{ port: 80, nodePort: 30002 }] }, { 'ssl-cert': unknown });

    scene.expectCondition('Blocked', /CertificateNotFound/);
    expect(scene.group().port).toBe(30001);
    expect(scene.group().tags).not.toHaveProperty('berth/orphaned-at');
    expect(scene.targets()).toEqual([]);
  });

  test('a re-created Service takes over its orphaned NLB', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const hostname = scene.cluster.hostname('web');
    scene.cluster.forceDelete('web');
    await scene.clock.advance(8 * MINUTE);
    expect(scene.nlb().tags).toHaveProperty('berth/orphaned-at');
    await scene.create('web');
    await scene.clock.advance(30 * MINUTE);
    scene.expectServing();
    expect(scene.cluster.hostname('web')).toBe(hostname);
    expect(scene.nlb().tags).not.toHaveProperty('berth/orphaned-at');
  });
});
