// What a release had reported, marked or queued, today's build neither repeats nor forgets.
import { describe, expect, test } from '@jest/globals';
import { awsError } from '../../demo/world/cloud.ts';
import { holds } from '../../demo/world/kube/endpoints.ts';
import { keyOf } from '../../demo/world/kube/store.ts';
import { leftovers } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Fixture } from '../reconcile/fixture.ts';
import { FORMATS_SINCE_2, situation } from './recording.ts';
import { replay } from './replay.ts';

const stateOf = ({ cluster }: World, name: string) =>
  `${cluster.condition(name).reason} ${cluster.condition(name, 'berth/Diagnostics')?.reason}`;
const warnings = ({ cluster }: World) => cluster.events().filter(({ type }) => type === 'Warning');
const callsTo = ({ cloud }: World, wanted: string) =>
  cloud.calls.filter(({ action }) => action === wanted).length;

/** Sends the event that anybody may send, which has each Service reconciled in full. */
async function reconcileAll(world: World) {
  for (const { metadata } of world.cluster.services()) {
    const detail = { cluster: 'prod', namespace: metadata.namespace, name: metadata.name };
    world.stack!.deliver({ 'detail-type': 'Service Changed', detail });
  }
  await world.settle();
}

describe.each(FORMATS_SINCE_2)('after an upgrade from %s', (format) => {
  const open = (name: string) => replay(situation(format, name), Fixture);

  describe('a warning that was reported', () => {
    const STATES = {
      advised: 'Serving UnknownName',
      uncovered: 'Serving UncoveredZones',
      nodeless: 'Blocked NoUsableTarget',
      invalid: 'Invalid InvalidValue',
      blocked: 'Blocked UnknownResource',
    };
    const names = Object.keys(STATES);

    test('gets no second Event, and its condition keeps its age', async () => {
      const world = await open('warned');
      const ages = () => names.map((name) => world.cluster.condition(name).lastTransitionTime);
      const [events, before] = [warnings(world), ages()];
      expect(events).toHaveLength(6);
      await reconcileAll(await world.start());
      await world.clock.advance(20 * MINUTE);
      expect(warnings(world)).toEqual(events);
      expect(names.map((name) => stateOf(world, name))).toEqual(Object.values(STATES));
      expect([ages(), world.cloud.writes]).toEqual([before, []]);
    });

    test('is not announced again by sweeps once its Event has expired', async () => {
      // The first sweep has each Service reconciled once, to record its vitals.
      const world = await (await open('warned')).start();
      for (const { metadata } of warnings(world)) world.cluster.store.delete('events', keyOf(metadata));
      await world.clock.advance(20 * MINUTE);
      // Every sweep tries a Blocked Service again, and offers its Warning again.
      expect(['advised', 'uncovered', 'invalid'].flatMap((name) => world.warnings(name))).toEqual([]);
    });
  });

  describe('what AWS rejected', () => {
    test('is sent at most once in the first hour, since a new release may have mended it', async () => {
      const world = await open('rejected');
      const rejected = ['CreateLoadBalancer', 'ModifyLoadBalancerAttributes'];
      for (const action of rejected) {
        world.cloud.fail(action, awsError('ValidationError', 'Not in this account'), { times: Infinity });
      }
      await reconcileAll(await world.start());
      await world.clock.advance(50 * MINUTE);
      expect(rejected.filter((action) => callsTo(world, action) > 1)).toEqual([]);
      expect([stateOf(world, 'unbuilt'), stateOf(world, 'setting')]).toEqual([
        'Invalid RejectedByAws',
        'Invalid SettingRejected',
      ]);
    });

    test('is sent again in the end, but a subnet only after a new retry, because trying one cuts a zone', async () => {
      const world = await open('rejected');
      const before = world.warnings('subnet');
      await reconcileAll(await world.start());
      await world.clock.advance(80 * MINUTE);
      for (const name of ['unbuilt', 'setting']) world.expectServing(name);
      expect([stateOf(world, 'subnet'), callsTo(world, 'SetSubnets')]).toEqual(['Invalid SubnetRejected', 0]);
      expect(world.warnings('subnet')).toEqual(before);

      await world.annotate('subnet', { 'berth/retry': '2' });
      world.expectServing('subnet');
    });
  });

  describe('an orphan', () => {
    test('with a braked mark gets a whole grace period once the brake is off', async () => {
      const world = await replay({ ...situation(format, 'braked'), options: {} }, Fixture);
      await world.sweep();
      expect(world.cloud.loadBalancers.size).toBe(3);
      await world.clock.advance(world.runtime.settings.graceSeconds * SECOND);
      await world.sweep();
      expect(leftovers(world.cloud)).toEqual([]);
    });

    test("of another controller's that a sweep had half deleted goes at the next sweep", async () => {
      const world = await open('foreign-groups');
      const groups = () => world.cloud.securityGroups.all().filter(({ name }) => name.startsWith('k8s-'));
      expect(groups().map(({ tags }) => tags['berth/made-for'])).toEqual([undefined, 'shared']);
      await world.sweep();
      expect(groups()).toEqual([]);
    });
  });

  describe('queued messages alone', () => {
    async function workOff(name: string, before: (world: Fixture) => unknown = () => {}) {
      const world = await open(name);
      before(world);
      await world.workOffQueues();
      expect(world.logs.filter(({ message }) => message.startsWith('Refused'))).toEqual([]);
      return world;
    }

    test.each(['queued-provisioning', 'queued-health', 'queued-fresh'])(
      'make a Service ready from %s',
      async (name) => {
        const world = await workOff(name, ({ cluster }) =>
          expect(cluster.condition('web').status).toBe('False'),
        );
        world.expectServing();
        expect(callsTo(world, 'CreateLoadBalancer')).toBe(0);
      },
    );

    test.each(['queued-joined', 'queued-turns', 'queued-missed-nodes'])(
      'register a node from %s',
      async (name) => {
        const counts = ({ cloud }: World) =>
          new Set(cloud.targetGroups.all().map(({ id }) => cloud.targetsOf(id).length));
        const world = await workOff(name, (early) => expect(counts(early)).toEqual(new Set([2])));
        expect(counts(world)).toEqual(new Set([3]));
      },
    );

    test.each(['warming-on-listener', 'warming-on-standby'])('move a listener from %s', async (name) => {
      expect((await workOff(name)).group().targetType).toBe('ip');
    });

    test('finish a subnet swap', async () => {
      const { mappings, tags } = (await workOff('subnet-swap')).nlb();
      expect([mappings.length, tags['berth/left-subnet']]).toEqual([2, undefined]);
    });

    test('deregister a stopping pod once its successor is healthy', async () => {
      const world = await workOff('queued-urgent-health', (early) => expect(early.targets()).toHaveLength(2));
      expect(world.targets()).toEqual([world.cluster.pod('web-2')!.status.podIP]);
    });

    test('open a readiness gate', async () => {
      const isReady = ({ cluster }: World) => holds(cluster.pod('web-2')!, 'Ready');
      expect(isReady(await workOff('queued-gates', (early) => expect(isReady(early)).toBe(false)))).toBe(
        true,
      );
    });

    test('tell a Service why its node rules are missing', async () => {
      const world = await workOff('queued-obstacle', ({ cloud }) =>
        cloud.intercept((call, proceed) =>
          call.action === 'AuthorizeSecurityGroupIngress' && call.input.GroupId === cloud.layout.nodeGroupId
            ? Promise.reject(awsError('RulesPerSecurityGroupLimitExceeded', 'Full'))
            : proceed(),
        ),
      );
      expect(stateOf(world, 'web')).toBe('Blocked NodeRulesRefused');
    });

    test('deregister the targets that a deleted Service left in a bound group', async () => {
      const targets = ({ cloud }: World) => cloud.targetsOf(cloud.targetGroups.all()[0]!.id);
      const world = await workOff('queued-stranded', (early) => expect(targets(early)).toHaveLength(2));
      expect(targets(world)).toEqual([]);
    });

    test('mark an orphan as braked, and delete nothing', async () => {
      const { cloud } = await workOff('braked');
      const braked = expect.stringMatching(/ braked$/);
      expect(cloud.loadBalancers.all().map(({ tags }) => tags['berth/orphaned-at'])).toEqual([
        braked,
        braked,
        braked,
      ]);
    });

    test('remove all that a deleted cluster left', async () => {
      const world = await workOff('cluster-deleted', ({ cloud }) => expect(cloud.loadBalancers.size).toBe(1));
      expect(leftovers(world.cloud)).toEqual([]);
    });
  });
});
