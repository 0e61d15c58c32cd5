import fc from 'fast-check';
import { CHOICES, type Shape } from './shape.ts';

export const NAMES = ['web', 'api', 'dns'] as const;
export type Name = (typeof NAMES)[number];

export const MEDDLINGS = [
  'delete the load balancer',
  'delete a listener',
  'delete a listener and its target group',
  'deregister a target',
  'register a stranger',
  'change a health check',
  'revoke a source range',
  'open a port to all',
  'revoke egress',
  'revoke a node rule',
  'add a node rule',
  'add a tag',
  'protect the load balancer',
] as const;

export const OUTAGES = ['refused', 'hang', 503, 403, 404] as const;

/** `which` picks among whatever exists by then, so that any action still means something in a shrunk history. */
export type Action =
  | { kind: 'apply' | 'edit'; name: Name; shape: Shape }
  | { kind: 'delete' | 'force delete' | 'change type' | 'move node port'; name: Name }
  | { kind: 'roll pod' | 'add pod'; name: Name; gated: boolean; ownGroup: boolean }
  | { kind: 'vary'; name: Name; which: number }
  | { kind: 'flip type'; name: Name; seconds: number }
  | { kind: 'add node'; newGroup: boolean; unsupported: boolean }
  | {
      kind: 'remove node' | 'exclude node' | 'stop instance' | 'drain nodes' | 'silence kubelets';
      which: number;
    }
  | { kind: 'meddle'; name: Name; how: (typeof MEDDLINGS)[number]; which: number }
  | { kind: 'outage'; how: (typeof OUTAGES)[number]; seconds: number; onlyServices: boolean }
  | { kind: 'delete cluster'; rebuilt: boolean }
  | CleanupAction
  | BindingAction
  | { kind: 'back up etcd' | 'restore etcd' | 'drop watches' | 'empty caches' | 'forge event' };

/** The Services in target groups that Terraform owns, each with the app whose pods it selects. */
export const BOUND = { shop: 'web', cart: 'api' } as const;
export type BoundName = keyof typeof BOUND;

export type BindingAction = { bound: BoundName } & (
  | {
      kind: 'bind';
      type: 'LoadBalancer' | 'NodePort' | 'ClusterIP';
      groups: readonly ('nodes' | 'pods' | 'mistyped' | 'wrong port')[];
    }
  | { kind: 'delete bound' | 'force delete bound' }
  | { kind: 'withdraw consent'; which: number; seconds: number }
);

/** What only the histories about deletion do. */
export type CleanupAction =
  | { kind: 'other controller creates'; name: Name; how: (typeof OTHER_KINDS)[number] }
  | {
      kind:
        | 'other Service vanishes'
        | 'other Service changes type'
        | 'return without a class'
        | 'hand over'
        | 'serve a stranger';
      name: Name;
    }
  | { kind: 'lose and restore'; firstAfterSeconds: number; everySeconds: number }
  | { kind: 'teardown' | 'sweep at once' | 'sweep the unused'; kubeconfig: (typeof KUBECONFIGS)[number] }
  | { kind: 'lose the control plane' };

export const INGRESS_KINDS = ['Ingress', 'IngressGroup', 'Gateway'] as const;
const OTHER_KINDS = ['LBC', 'LBC with IP targets', 'NLB', 'Classic', ...INGRESS_KINDS] as const;
const KUBECONFIGS = ['own', 'own', 'the twin', 'unrelated', 'none', 'no nodes'] as const;

export interface Step {
  afterSeconds: number;
  action: Action;
  /** Acts on the twin cluster, if there is one. */
  onTwin?: boolean;
}

/** Chances are in percent: of each call, of each event or message, or of each invocation. */
export interface Weather {
  crash: number;
  lostReply: number;
  error: number;
  throttle: number;
  stale: number;
  /** How long AWS takes to show something new, and how far back a stale read goes. */
  lagSeconds: number;
  mishandle: number;
  cold: number;
  /** Somebody else takes a name just before berth's create call. */
  squat: number;
  /** A request times out, and takes effect afterwards. */
  late?: number;
}

export const CALM: Weather = {
  crash: 0,
  lostReply: 0,
  error: 0,
  throttle: 0,
  stale: 0,
  lagSeconds: 0,
  mishandle: 0,
  cold: 0,
  squat: 0,
};

export interface History {
  /** Decides ids, jitter and which calls the weather hits. */
  dice: number;
  eks: boolean;
  /** A second cluster of the same name in the same VPC, with its own berth. */
  twin: boolean;
  smallPages: boolean;
  /** Target groups have room for no more targets than they need. */
  fullGroups: boolean;
  /** What `vary` changes, again and again, so that one history tries several transitions of one setting. */
  focus: keyof Shape;
  weather: Weather;
  steps: Step[];
  /** The stack's settings in a history about deletion. */
  cleanup?: { includeForeign: boolean; includeIngress?: boolean; maxDeletions: number };
}

const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const oneIn = (count: number) =>
  fc.constantFrom(...Array.from({ length: count }, (_, index) => index === count - 1));
const kind = <const K extends Action['kind']>(...kinds: K[]) => fc.constantFrom(...kinds);
const record = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
  fc.record(model, { noNullPrototype: true }) as fc.Arbitrary<T>;

const name = fc.constantFrom<Name>('web', 'web', 'web', 'api', 'api', 'dns');
const which = fc.nat(5);

const COMMON = ['ports', 'ranges', 'targets', 'subnets'];
const setting = weighted<[string, unknown]>(
  ...Object.entries(CHOICES).map(([field, values]): [number, fc.Arbitrary<[string, unknown]>] => [
    COMMON.includes(field) ? 4 : 1,
    fc.tuple(fc.constant(field), fc.constantFrom<unknown>(...values)),
  ]),
);
const shape = (minLength: number, maxLength: number) =>
  fc.array(setting, { minLength, maxLength }).map((settings): Shape => Object.fromEntries(settings));

const apply = record({ kind: kind('apply'), name, shape: shape(0, 5) });

const action = weighted<Action>(
  [10, apply],
  [12, record({ kind: kind('vary'), name: fc.constant('web'), which })],
  [2, record({ kind: kind('flip type'), name, seconds: fc.constantFrom(0.3, 0.5, 1, 3) })],
  [16, record({ kind: kind('edit'), name, shape: shape(1, 2) })],
  [
    12,
    record({
      kind: kind('delete', 'delete', 'force delete', 'force delete', 'change type', 'move node port'),
      name,
    }),
  ],
  [6, record({ kind: kind('roll pod', 'add pod'), name, gated: oneIn(3), ownGroup: oneIn(4) })],
  [4, record({ kind: kind('add node'), newGroup: oneIn(3), unsupported: oneIn(5) })],
  [
    7,
    record({
      kind: kind('remove node', 'exclude node', 'stop instance', 'drain nodes', 'silence kubelets'),
      which,
    }),
  ],
  [9, record({ kind: kind('meddle'), name, how: fc.constantFrom(...MEDDLINGS), which })],
  [
    3,
    record({
      kind: kind('outage'),
      how: fc.constantFrom(...OUTAGES),
      onlyServices: fc.boolean(),
      seconds: fc.constantFrom(3, 40, 200, 1000),
    }),
  ],
  [
    7,
    record({
      kind: kind(
        'back up etcd',
        'restore etcd',
        'restore etcd',
        'drop watches',
        'empty caches',
        'forge event',
      ),
    }),
  ],
  [1, record({ kind: kind('delete cluster'), rebuilt: fc.boolean() })],
);

/** Mostly inside the reconcile or the provisioning that the last step set off; now and then around a grace period. */
const afterSeconds = weighted<number>(
  [4, fc.constantFrom(120, 60, 30)],
  [6, fc.constantFrom(0, 0.2, 0.5, 1, 2, 4, 8, 15)],
  [1, fc.constantFrom(300, 600, 660)],
);

const chance = (...percents: number[]) => fc.constantFrom(0, ...percents);

const WEATHER = {
  crash: chance(0.5, 3),
  lostReply: chance(1, 8),
  error: chance(1, 8),
  throttle: chance(3, 30),
  stale: chance(10, 50),
  lagSeconds: chance(1, 3, 10),
  mishandle: chance(5, 30),
  cold: chance(20, 100),
  squat: chance(0, 0, 0, 10),
};

const stepsOf = (first: fc.Arbitrary<Action>, most: number, rest: fc.Arbitrary<Action>) =>
  fc
    .tuple(
      fc.array(record({ afterSeconds, action: first }), { minLength: 1, maxLength: most, size: 'max' }),
      fc.array(record({ afterSeconds, action: rest, onTwin: oneIn(4) }), { maxLength: 20, size: 'max' }),
    )
    .map((parts): Step[] => parts.flat());

const CIRCUMSTANCES = {
  eks: fc.boolean(),
  smallPages: oneIn(5),
  focus: fc.constantFrom(...(Object.keys(CHOICES) as (keyof Shape)[])),
  dice: fc.noShrink(fc.nat()),
};

const aboutEdits = record<History>({
  steps: stepsOf(apply, 2, action),
  weather: record<Weather>(WEATHER),
  twin: oneIn(7),
  fullGroups: oneIn(8),
  ...CIRCUMSTANCES,
});

const anyName = fc.constantFrom(...NAMES);
const create = weighted<Action>(
  [
    3,
    record({
      kind: kind('apply'),
      name: anyName,
      shape: fc.constantFrom<Shape>({}, {}, { targets: 'ip' }, { deletionPolicy: 'retain' }),
    }),
  ],
  [
    3,
    record({ kind: kind('other controller creates'), name: anyName, how: fc.constantFrom(...OTHER_KINDS) }),
  ],
);

const cleanupAction = weighted<Action>(
  [14, create],
  [8, record({ kind: kind('delete', 'force delete', 'force delete', 'change type'), name: anyName })],
  [
    9,
    record({
      kind: kind(
        'other Service vanishes',
        'other Service vanishes',
        'other Service changes type',
        'return without a class',
        'hand over',
        'serve a stranger',
      ),
      name: anyName,
    }),
  ],
  [
    3,
    record({
      kind: kind('lose and restore'),
      firstAfterSeconds: fc.constantFrom(60, 420, 2000),
      everySeconds: fc.constantFrom(30, 240, 480),
    }),
  ],
  [
    7,
    record({
      kind: kind('teardown', 'sweep at once', 'sweep the unused'),
      kubeconfig: fc.constantFrom(...KUBECONFIGS),
    }),
  ],
  [
    2,
    record({
      kind: kind('outage'),
      how: fc.constantFrom(...OUTAGES),
      onlyServices: fc.boolean(),
      seconds: fc.constantFrom(40, 1000),
    }),
  ],
  [1, record({ kind: kind('delete cluster'), rebuilt: fc.boolean() })],
  [1, record({ kind: kind('lose the control plane') })],
);

const aboutDeletion = record<History>({
  steps: stepsOf(create, 5, cleanupAction),
  weather: record<Weather>({ ...WEATHER, squat: fc.constant(0), late: chance(2, 10) }),
  twin: oneIn(2),
  fullGroups: fc.constant(false),
  cleanup: record({
    includeForeign: fc.constantFrom(true, true, false),
    includeIngress: fc.constantFrom(true, true, false),
    maxDeletions: fc.constantFrom(10, 1),
  }),
  ...CIRCUMSTANCES,
});

const bound = fc.constantFrom<BoundName>('shop', 'shop', 'cart');
const bind = record({
  kind: kind('bind'),
  bound,
  type: fc.constantFrom('LoadBalancer', 'NodePort', 'ClusterIP'),
  groups: fc.constantFrom(
    ['nodes'],
    ['pods'],
    ['pods'],
    ['nodes', 'pods'],
    [],
    ['mistyped'],
    ['pods', 'mistyped'],
    ['wrong port'],
  ),
});

const bindingAction = weighted<Action>(
  [14, bind],
  [5, record({ kind: kind('delete bound', 'force delete bound'), bound })],
  [2, record({ kind: kind('withdraw consent'), bound, which, seconds: fc.constantFrom(5, 100, 700) })],
  [6, record({ kind: kind('roll pod', 'add pod'), name, gated: oneIn(3), ownGroup: oneIn(4) })],
  [3, record({ kind: kind('add node'), newGroup: oneIn(3), unsupported: fc.constant(false) })],
  [5, record({ kind: kind('remove node', 'exclude node', 'stop instance', 'drain nodes'), which })],
  [2, record({ kind: kind('apply'), name, shape: fc.constantFrom<Shape>({}, { targets: 'ip' }) })],
  [1, record({ kind: kind('delete'), name })],
  [2, record({ kind: kind('drop watches', 'empty caches') })],
  [
    1,
    record({
      kind: kind('outage'),
      how: fc.constantFrom(...OUTAGES),
      onlyServices: fc.boolean(),
      seconds: fc.constantFrom(3, 200),
    }),
  ],
);

const aboutBindings = record<History>({
  steps: stepsOf(bind, 2, bindingAction),
  weather: record<Weather>({ ...WEATHER, squat: fc.constant(0) }),
  twin: fc.constant(false),
  fullGroups: fc.constant(false),
  ...CIRCUMSTANCES,
});

export const histories = fc.oneof(
  { weight: 3, arbitrary: aboutEdits },
  { weight: 2, arbitrary: aboutDeletion },
  { weight: 1, arbitrary: aboutBindings },
);

/** With these parameters fast-check's first case is the history of this seed, and the one it shrinks. */
export const parametersFor = (seed: number) => ({ seed, numRuns: 1, unbiased: true });

export const historyOf = (seed: number) => fc.sample(histories, parametersFor(seed))[0]!;
