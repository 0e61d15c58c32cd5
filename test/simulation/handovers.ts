import { isDeepStrictEqual } from 'node:util';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Handovers, OFFICE, RESTRICTED, type Start } from '../adopt/fixture.ts';
import type { KubeObject } from '../../demo/world/cluster.ts';
import { AWS_PREFIX } from '../../demo/world/fixtures.ts';

// Crashes or disturbs `berth adopt` and `berth hand-back` at each of their writes, beside a model of each other controller.

const LOCAL = { externalTrafficPolicy: 'Local' };
const TWO_PORTS = { ports: [80, 443].map((port) => ({ name: `p${port}`, port, targetPort: 8000 + port })) };

export const STARTS = {
  'the cloud provider': { peer: 'provider', spec: RESTRICTED },
  'the cloud provider, open to all, with two ports': { peer: 'provider', spec: TWO_PORTS },
  'the cloud provider, with the policy Local': {
    peer: 'provider',
    spec: LOCAL,
    annotations: {
      'service.beta.kubernetes.io/load-balancer-source-ranges': OFFICE,
      'nlb-target-type': 'instance',
    },
  },
  'the cloud provider, with a security group': { peer: 'provider', spec: RESTRICTED, groups: true },
  'the controller': { peer: 'controller', spec: RESTRICTED },
  'the controller, with two ports': { peer: 'controller', spec: TWO_PORTS },
  'the controller, with the policy Local': {
    peer: 'controller',
    spec: { ...LOCAL, ...RESTRICTED },
    annotations: { attributes: 'deletion_protection.enabled=false' },
  },
  'the controller, with gated pods and no class or node port': {
    peer: 'controller',
    spec: { ...RESTRICTED, loadBalancerClass: undefined, allocateLoadBalancerNodePorts: false },
    annotations: { type: 'nlb-ip' },
    gated: true,
  },
  'the controller, internal and without security groups': {
    peer: 'controller',
    annotations: { scheme: 'internal' },
    groups: false,
    client: '10.0.250.1',
  },
  'the controller, with the policy Local and without security groups': {
    peer: 'controller',
    spec: { ...LOCAL, ...RESTRICTED },
    groups: false,
  },
} satisfies Record<string, Start>;

export type StartName = keyof typeof STARTS;
type Verb = 'adopt' | 'hand-back';

const setTypeBack = ({ cluster }: Handovers, loadBalancerClass?: string) =>
  cluster.service('web')!.spec.type !== 'LoadBalancer' &&
  cluster.changeType('web', 'LoadBalancer', loadBalancerClass);

/** What somebody may do in the middle of a handover. */
const MISHAPS = {
  'the type is set back': (world) => setTypeBack(world),
  "the type is set back with berth's class": (world) => setTypeBack(world, 'berth/nlb'),
  'a port is removed': (world) => world.removeLastPort(),
  'the Service is deleted': ({ cluster }) => cluster.delete('web'),
  'the Service is deleted by force': ({ cluster }) => cluster.forceDelete('web'),
} satisfies Record<string, (world: Handovers) => unknown>;

export const betweenClasses = ({ spec }: KubeObject) => spec.type !== 'LoadBalancer';

export interface Crash {
  /** The number of the write, or a test of the Service that the write makes true. */
  write: number | ((service: KubeObject) => unknown);
  after: boolean;
  /** The verb that is run afterwards, if it is not the same. */
  next?: Verb;
  mishap?: keyof typeof MISHAPS;
  /** Whether the command lives on, so that the mishap is all that happens. */
  survives?: boolean;
}

/** Runs the verb. At the chosen write it stops for good, as a process that is killed does. Resolves to its writes. */
async function runUntil(world: Handovers, verb: Verb, crash?: Crash) {
  const writes: string[] = [];
  let struck = false;
  async function gate<T>(name: string, proceed: () => Promise<T>): Promise<T> {
    const index = writes.push(name) - 1;
    if (!crash || struck) return proceed();
    const reply = crash.after ? proceed() : undefined;
    await reply?.catch(() => undefined);
    struck =
      typeof crash.write === 'number' ? index === crash.write : !!crash.write(world.cluster.service('web')!);
    if (struck && crash.mishap) MISHAPS[crash.mishap](world);
    return struck && !crash.survives ? new Promise(() => {}) : (reply ?? proceed());
  }
  const stops = [
    world.cloud.intercept(({ caller, write, action }, proceed) =>
      caller === 'operator' && write ? gate(action, proceed) : proceed(),
    ),
    world.cluster.intercept(({ caller, method, path }, proceed) =>
      caller === 'operator' && method !== 'GET' && !/accessreviews|dryRun/.test(path)
        ? gate(`${method} ${path.split('/').slice(-2).join('/')}`, proceed)
        : proceed(),
    ),
  ];
  let failure: string | undefined;
  let ended = false;
  void world.command(verb).then(([entry]) => ([failure, ended] = [entry?.failure?.message, true]));
  await world.clock.until(() => (struck && !crash?.survives) || ended, 40 * MINUTE);
  for (const stop of stops) stop();
  return { writes, failure, struck };
}

function faultsOfService(world: Handovers, holder: 'berth' | 'peer') {
  const [{ metadata, spec, status }, before] = [world.cluster.service('web')!, world.original];
  const loadBalancerClass = holder === 'berth' ? 'berth/nlb' : before.spec.loadBalancerClass;
  const isProviders = before.metadata.annotations?.[`${AWS_PREFIX}type`] === 'nlb';
  // A Service that never lost its class needs to be told nothing.
  const targetType = metadata.annotations?.[`${AWS_PREFIX}nlb-target-type`];
  const isStated = `${AWS_PREFIX}type` in before.metadata.annotations!;
  // The type keeps the cloud provider off, and the controller is told the target type.
  const annotations = {
    ...before.metadata.annotations,
    ...(holder === 'berth' && isProviders && { [`${AWS_PREFIX}type`]: 'external' }),
    ...(holder === 'peer' && !isStated && targetType && { [`${AWS_PREFIX}nlb-target-type`]: 'instance' }),
  };
  const expected = {
    spec: [spec, JSON.parse(JSON.stringify({ ...before.spec, loadBalancerClass }))],
    annotations: [metadata.annotations, annotations],
    finalizers: [
      metadata.finalizers,
      holder === 'berth' ? ['berth/load-balancer'] : before.metadata.finalizers,
    ],
    address: [status.loadBalancer, before.status.loadBalancer],
    conditions: [
      (status.conditions ?? []).map(({ reason }: any) => reason),
      holder === 'berth' ? ['Serving'] : [],
    ],
    protection: [world.nlb.attributes['deletion_protection.enabled'], 'false'],
    'load balancers': [world.cloud.loadBalancers.size + world.cloud.classicLoadBalancers.size, 1],
    listeners: [world.cloud.listeners.size, spec.ports.length],
  };
  return Object.entries(expected).flatMap(([what, [found, wanted]]) =>
    isDeepStrictEqual(found, wanted)
      ? []
      : `${what}: ${JSON.stringify(found)}, not ${JSON.stringify(wanted)}`,
  );
}

/** One story: the verb, a crash, some minutes of nothing, the verb again, a new node, and the Service's deletion. */
export async function handOver(name: StartName, verb: Verb, crash?: Crash) {
  const start: Start = STARTS[name];
  const world = await Handovers.open(start);
  const failures: (string | undefined)[] = [];
  const peer = start.peer === 'provider' ? world.provider : world.controller;
  const run = async (which: Verb, at?: Crash) => {
    // A controller that is not running makes the stage Returned last.
    if (which === 'hand-back' && peer === world.controller) peer.stop();
    const result = await runUntil(world, which, at);
    failures.push(result.failure);
    return result;
  };
  if (verb === 'hand-back') {
    await run('adopt');
    world.controller.readTags();
  }
  const { writes, struck } = await run(verb, crash);
  const last = crash?.next ?? verb;
  if (crash) {
    await world.clock.advance(10 * SECOND);
    const { spec, status } = world.cluster.service('web')!;
    if (spec.type === 'LoadBalancer' && !status.loadBalancer.ingress) failures.push('it has no hostname');
    // Long enough for a sweep, and for the cloud provider to try again.
    await world.clock.advance(6 * MINUTE);
    await run(last);
  }
  if (!peer.running) {
    peer.start();
    await world.clock.advance(MINUTE);
    if (start.groups === false) {
      failures.push((await runUntil(world, last)).failure);
      // Until then the controller does not know that berth's rules have become its own.
      await world.clock.advance(10 * MINUTE);
    }
  }
  await world.sweep();
  const faults = [
    ...(crash && !struck ? ['it did not crash'] : []),
    ...failures.flatMap((each) => each ?? []),
    ...faultsOfService(world, last === 'adopt' ? 'berth' : 'peer'),
    ...(await world.faultsInFollowing()),
    ...world.incidents,
    ...(await world.leftAfterDeletion()).map((each) => `${each} is left`),
    ...world.cloud.gaps.map(({ message }) => message),
  ];
  await world.stop();
  return { writes, faults };
}

/** A crash before a write leaves what a crash after the one before it does, but for what others do meanwhile. */
export async function* crashAtEveryWrite(
  name: StartName,
  verb: Verb,
  { next, before = true }: { next?: Verb; before?: boolean } = {},
) {
  const what = `${verb} with ${name}`;
  const { writes, faults } = await handOver(name, verb);
  yield { point: `${what}, with no crash`, faults };
  for (const [write, call] of faults.length > 0 ? [] : writes.entries()) {
    for (const after of before ? [false, true] : [true]) {
      const point = `${what}, crashed ${after ? 'after' : 'before'} write ${write} (${call})${next ? `, then ${next}` : ''}`;
      yield { point, faults: (await handOver(name, verb, { write, after, next })).faults };
    }
  }
}

/** A second command starts at a write of the first. One of them must finish, and the other say why it has not. */
export async function twoCommands(name: StartName, verbs: [Verb, Verb], write: number) {
  const world = await Handovers.open(STARTS[name]);
  if (verbs[0] === 'hand-back') await world.run('adopt');
  const before = world.operatorsWrites().length;
  const writes = () => world.operatorsWrites().length - before;
  world.cluster.latencyMs = 20;
  const first = world.command(verbs[0]);
  await world.clock.until(() => writes() >= write, MINUTE);
  const entries = (await world.clock.run(Promise.all([first, world.command(verbs[1])]))).flat();
  await world.clock.advance(11 * MINUTE);
  const holder = world.cluster.service('web')!.spec.loadBalancerClass === 'berth/nlb' ? 'berth' : 'peer';
  const failures = entries.flatMap(({ failure }) => failure?.message ?? []);
  const faults = [
    ...(entries.some(({ done }) => done) ? [] : ['neither has finished']),
    ...failures.filter((each) => !/has stopped, because|being handed back/.test(each)),
    ...(writes() > 150 ? [`${writes()} writes`] : []),
    ...faultsOfService(world, holder),
    ...(await world.faultsInFollowing()),
    ...world.incidents,
  ];
  await world.stop();
  return faults;
}

/** The Service is deleted at a write. If the command dies too, what it had yet to take is left to a sweep. */
export async function deletedMidway(name: StartName, verb: Verb, crash: Crash, includeForeign = false) {
  const world = await Handovers.open(STARTS[name], { eks: true, settings: { includeForeign } });
  if (verb === 'hand-back') await world.run('adopt');
  const { struck } = await runUntil(world, verb, { mishap: 'the Service is deleted', ...crash });
  await world.clock.advance(MINUTE);
  await world.sweep();
  // A target group may become an orphan only once its NLB has gone.
  for (let round = 0; round < 2 && world.left().length > 0; round++) {
    await world.clock.advance(world.runtime.settings.graceSeconds * SECOND);
    await world.sweep();
  }
  const left = struck ? world.left() : ['it was not deleted'];
  await world.stop();
  return left;
}

/** Each mishap at each write, with a command that dies of it and one that does not, and a second command at each write. */
export async function* mishapAtEveryWrite(name: StartName, verb: Verb) {
  const what = `${verb} with ${name}`;
  for (const mishap of ['the type is set back', "the type is set back with berth's class"] as const) {
    for (const survives of [false, true]) {
      const { faults } = await handOver(name, verb, { write: betweenClasses, after: true, mishap, survives });
      yield { point: `${what}, ${survives ? 'alive' : 'dead'} when ${mishap}`, faults };
    }
  }
  for (const [write, call] of (await handOver(name, verb)).writes.entries()) {
    const at = `${what}, after write ${write} (${call})`;
    for (const survives of [false, true]) {
      const [crash, state] = [{ write, after: true, survives }, survives ? 'alive' : 'dead'];
      yield { point: `${at}, ${state} and deleted`, faults: await deletedMidway(name, verb, crash, true) };
      if (!name.includes('two ports')) continue;
      const { faults } = await handOver(name, verb, { ...crash, mishap: 'a port is removed' });
      yield { point: `${at}, ${state} and without a port`, faults };
    }
    for (const second of ['adopt', 'hand-back'] as const) {
      yield { point: `${at}, and ${second} at once`, faults: await twoCommands(name, [verb, second], write) };
    }
  }
}
