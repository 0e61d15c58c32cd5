import type { Action } from '../alphabet.ts';
import { run } from '../run.ts';
import { PLAIN } from '../stage/circumstances.ts';
import type { Shape } from '../stage/shape.ts';
import type { Case } from './case.ts';

const RICH: Shape = {
  ports: '80+443',
  targets: 'ip',
  certificates: 'one,two',
  tags: 'team=a',
  attributes: 'load_balancing.cross_zone.enabled=true',
};

const apply = (shape: Shape): Action => ({ kind: 'apply', name: 'web', shape });
const remove: Action = { kind: 'delete', name: 'web' };

const bind = (...groups: ('nodes' | 'pods')[]): Action => ({
  kind: 'bind',
  name: 'shop',
  type: 'LoadBalancer',
  groups,
});

/** The last action is the one that is crashed. */
export const SCENARIOS = {
  create: [apply({})],
  update: [
    apply({ ranges: '10.1.0.0/16' }),
    apply({ ports: '80+443', ranges: '10.0.0.0/8', policy: 'Local' }),
  ],
  delete: [apply({}), remove],
  'create with IP targets and TLS': [apply(RICH)],
  'update from instance to IP targets': [apply({ ports: '80+443' }), apply(RICH)],
  'update that drops every setting': [apply(RICH), apply({})],
  'delete with retention': [apply({ deletionPolicy: 'retain' }), remove],
  'take over a retained NLB': [apply({ deletionPolicy: 'retain' }), remove, apply({ ranges: '10.0.0.0/8' })],
  'sweep after a forced delete': [apply({}), { kind: 'force delete', name: 'web' }],
  bind: [bind('nodes', 'pods')],
  'bind to another group': [bind('nodes'), bind('pods')],
  'delete a bound Service': [bind('nodes', 'pods'), { kind: 'delete', name: 'shop' }],
} satisfies Record<string, Action[]>;

export type Scenario = keyof typeof SCENARIOS;

const isRead = (call: string) => /^(Describe|Get|List|GET )/.test(call);

/** Two histories for each call that a scenario makes: one crashes before the call, and the other after it. */
export async function* crashPoints(scenario: Scenario, { onlyWrites = false } = {}): AsyncGenerator<Case> {
  const steps = SCENARIOS[scenario].map((action, index) => ({ afterSeconds: index === 0 ? 5 : 90, action }));
  const history = { ...PLAIN, steps };
  const undisturbed = await run(history);
  if (undisturbed.violation) return yield { history, point: `${scenario}, with no crash` };
  for (const [call, name] of undisturbed.calls.entries()) {
    if (onlyWrites && isRead(name)) continue;
    for (const after of [false, true]) {
      const point = `${scenario}, crashed ${after ? 'after' : 'before'} call ${call} (${name})`;
      yield { history: { ...history, crash: { call, after } }, point };
    }
  }
}

/** Counts a scenario's crash points, and lists the points that broke an invariant or did not crash exactly once. */
export async function surveyCrashes(...args: Parameters<typeof crashPoints>) {
  const outcomes = [];
  for await (const { point, history } of crashPoints(...args)) {
    const { violation, counts } = await run(history);
    outcomes.push({ point, violation, crashes: Object.keys(counts).length });
  }
  const failed = outcomes.filter(({ violation, crashes }) => violation ?? crashes !== 1);
  return { points: outcomes.length, failed };
}
