// Every combination of the facts that the rule reads, held to the safety rules and to a table of examples.
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { decide } from '../../shared/orphans/decide.ts';
import type { ResourceSet } from '../../shared/model/resources.ts';

const NOW = Date.parse('2026-06-01T09:00:00Z');
const ago = (minutes: number) => new Date(NOW - minutes * MINUTE).toISOString();

const FACTS = {
  controller: ['berth', 'load-balancer-controller', 'cloud-provider', 'auto-mode'],
  exempt: [false, true],
  state: ['absent', 'given-up', 'going', 'unknown', 'in-use'],
  actor: ['sweep', 'reconciler', 'teardown'],
  includeForeign: [true, false],
  force: [false, true],
  brake: ['off', 'on', 'unknown', 'none'],
  graceSeconds: [600, 0],
  mark: ['old', 'none', 'fresh', 'old and braked', 'lapsed'],
  restored: [false, true],
  keeper: ['none', 'policy', 'protection', 'retained', 'just retained'],
  target: ['none', 'own', 'healthy', 'running', 'dead'],
} as const;
type Facts = { -readonly [K in keyof typeof FACTS]: (typeof FACTS)[K][number] };

/** The first value of each fact: an orphan of berth's that is due. */
const DUE = Object.fromEntries(Object.entries(FACTS).map(([key, [first]]) => [key, first])) as Facts;

const MARKS = {
  none: undefined,
  fresh: ago(9),
  old: ago(10),
  'old and braked': `${ago(60)} braked`,
  lapsed: ago(24 * 60 + 11),
};
const RETAINED: Record<string, string> = { retained: ago(60), 'just retained': ago(59) };

function decisionFor(facts: Facts) {
  const { controller, exempt, state, mark, keeper, target } = facts;
  const tags = {
    'berth/deletion-policy': keeper === 'policy' ? 'retain' : 'delete',
    ...(MARKS[mark] && { 'berth/orphaned-at': MARKS[mark] }),
    ...(RETAINED[keeper] && { 'berth/retained': RETAINED[keeper] }),
  };
  const set = {
    owner: { controller, cluster: { name: 'prod' }, exemption: exempt ? 'exempt' : undefined },
    resources: [{ kind: 'load-balancer', id: 'arn:nlb', name: 'nlb', tags }],
    users: [],
  } as unknown as ResourceSet;
  return decide(set, {
    ...facts,
    now: NOW,
    restoredAt: facts.restored ? NOW - MINUTE : undefined,
    owner: { state, source: 'cluster', text: 'gone' },
    isProtected: keeper === 'protection',
    targets:
      target === 'none'
        ? []
        : [
            {
              target: { id: 'i-1', port: 80 },
              health: target === 'own' ? 'healthy' : target,
              own: target === 'own',
            },
          ],
  });
}

function* combinations([entry, ...rest]: [string, readonly unknown[]][], chosen = {}): Generator<Facts> {
  if (!entry) return yield chosen as Facts;
  for (const value of entry[1]) yield* combinations(rest, { ...chosen, [entry[0]]: value });
}

/** The manual's conditions for taking a load balancer out of service, written out apart from the rule. */
function mayGo(f: Facts) {
  const permitted = f.controller === 'berth' || (f.controller !== 'auto-mode' && f.includeForeign);
  const strangerRuns = f.target === 'running' && f.controller !== 'berth' && f.actor === 'sweep';
  const servesAnother = (f.target === 'healthy' || strangerRuns) && !f.force;
  const markCounts = f.mark === 'old' || (f.mark === 'old and braked' && f.brake !== 'off');
  const seenTwice = f.graceSeconds === 0 || (markCounts && !f.restored);
  const gone =
    f.state === 'given-up' ||
    (f.state === 'absent' && seenTwice && (f.brake === 'off' || f.brake === 'none'));
  return gone && permitted && !f.exempt && !servesAnother;
}

test('in all 960,000 combinations it deletes, and retains, exactly when the manual says', () => {
  const wrong: Facts[] = [];
  let count = 0;
  for (const f of combinations(Object.entries(FACTS))) {
    count++;
    const { action, verdict, why } = decisionFor(f);
    const isBerths = f.controller === 'berth';
    const deletes = mayGo(f) && (f.keeper === 'none' || (f.keeper === 'policy' && !isBerths));
    const mayRetain = isBerths && f.actor !== 'teardown';
    const retains = mayRetain && mayGo(f) && (f.keeper === 'policy' || f.keeper === 'protection');
    const emptiesAgain =
      mayRetain &&
      f.keeper === 'just retained' &&
      !f.exempt &&
      f.state !== 'in-use' &&
      f.state !== 'unknown' &&
      f.target !== 'none' &&
      (f.target !== 'healthy' || f.force);
    const right = (action === 'delete') === deletes && (action === 'retain') === (retains || emptiesAgain);
    const writesNothing = f.state === 'in-use' || f.state === 'unknown' || f.exempt;
    if (!right || !why || (writesNothing && action !== 'keep') || (deletes && verdict !== 'orphaned')) {
      wrong.push(f);
    }
  }
  expect(wrong.slice(0, 3)).toEqual([]);
  expect(count).toBe(960_000);
});

const LBC = { controller: 'load-balancer-controller' } as const;
const TEARDOWN = { actor: 'teardown', state: 'given-up' } as const;

test.each<[Partial<Facts>, string, string, string | RegExp, number?]>([
  [{}, 'delete', 'orphaned', /^gone$/],
  [{ mark: 'none' }, 'mark', 'orphaned', /^gone$/, 10],
  [{ mark: 'lapsed' }, 'mark', 'orphaned', /^gone$/, 10],
  [{ mark: 'fresh' }, 'wait', 'orphaned', /^gone$/, 1],
  [{ restored: true }, 'wait', 'orphaned', /^gone$/, 9],
  [{ brake: 'on' }, 'mark', 'orphaned', /^gone$/],
  [{ brake: 'on', mark: 'old and braked' }, 'wait', 'orphaned', /^gone$/],
  [{ mark: 'old and braked' }, 'mark', 'orphaned', /^gone$/, 10],
  [{ brake: 'unknown' }, 'wait', 'orphaned', /^gone$/],
  [{ state: 'going' }, 'wait', 'orphaned', /^gone$/],
  [{ state: 'in-use' }, 'keep', 'in-use', /^gone$/],
  [{ state: 'in-use', exempt: true }, 'keep', 'in-use', /^gone$/],
  [{ state: 'in-use', exempt: true, ...LBC }, 'keep', 'kept', /^exempt$/],
  [{ state: 'in-use', ...LBC }, 'keep', 'in-use', /^gone$/],
  [{ state: 'unknown' }, 'keep', 'unknown', /^gone$/],
  [{ state: 'unknown', keeper: 'retained' }, 'keep', 'unknown', 'gone, and it is tagged berth/retained'],
  [{ state: 'unknown', keeper: 'retained', ...LBC }, 'keep', 'kept', 'berth/retained'],
  [{ state: 'unknown', keeper: 'protection', ...LBC }, 'keep', 'kept', /^deletion protection is on$/],
  [{ keeper: 'policy' }, 'retain', 'kept', 'gone, but its berth/deletion-policy is not delete'],
  [{ keeper: 'protection', mark: 'none' }, 'mark', 'kept', 'protection', 10],
  [{ keeper: 'retained', target: 'own' }, 'keep', 'kept', 'gone, but it is tagged berth/retained'],
  [{ target: 'healthy' }, 'keep', 'unknown', 'its target i-1 is healthy'],
  [{ target: 'running', ...LBC }, 'keep', 'unknown', 'its target i-1 is running'],
  [{ includeForeign: false, ...LBC }, 'keep', 'orphaned', /^gone$/],
  [{ controller: 'auto-mode' }, 'keep', 'orphaned', 'gone; berth only reports'],
  [{ ...TEARDOWN, controller: 'auto-mode' }, 'keep', 'kept', 'Auto Mode'],
  [{ ...TEARDOWN, ...LBC, includeForeign: false }, 'keep', 'kept', '--include-foreign'],
  [{ ...TEARDOWN, keeper: 'retained' }, 'keep', 'kept', /retained; delete the load balancer yourself/],
  [
    { ...TEARDOWN, keeper: 'policy', force: true },
    'keep',
    'kept',
    /not delete; delete the load balancer yourself/,
  ],
])('an orphan that is due, but with %j: %s, %s', (...[facts, action, verdict, why, dueInMinutes]) => {
  const decision = decisionFor({ ...DUE, ...facts });
  expect(decision).toMatchObject({ action, verdict });
  expect(decision.why).toMatch(why);
  expect(decision.due).toBe(dueInMinutes && NOW + dueInMinutes * MINUTE);
});
