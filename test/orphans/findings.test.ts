import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import type { Resource, ResourceSet } from '../../shared/model/resources.ts';
import { timeIn } from '../../shared/model/tags.ts';
import { decide, type Decision } from '../../shared/orphans/decide.ts';
import type { Evidence, OwnerEvidence } from '../../shared/orphans/evidence.ts';
import {
  findingOf,
  isPendingDeletion,
  keepWhatOthersNeed,
  lastRestore,
  unexamined,
} from '../../shared/orphans/findings.ts';
import { markedAt, markFor, recordedArn } from '../../shared/orphans/marks.ts';
import {
  BACKEND,
  evidence,
  finding,
  group,
  nlb,
  NOW,
  ruleIn,
  service,
  setOf,
  SHARED,
  targetGroup,
} from './builders.ts';

const LBC = 'load-balancer-controller';
const ago = (minutes: number) => new Date(NOW - minutes * MINUTE).toISOString();
const marked = (mark: string, name = 'a') => nlb(name, { 'berth/orphaned-at': mark });

describe('a mark', () => {
  test.each([
    [-1, true],
    [-1.01, false],
    [24 * 60 + 10, true],
    [24 * 60 + 10.01, false],
  ])('from %d minutes ago counts: %s', (minutes, counts) => {
    expect(markedAt(marked(ago(minutes)), evidence()) !== undefined).toBe(counts);
  });

  test.each(['June 1, 2026', 'since 2026-06-01T09:00:00Z', '+002026-06-01T09:00:00Z'])(
    'that says %s is no time',
    (text) => {
      expect(timeIn(text)).toBeNaN();
    },
  );

  test.each<[string | undefined, Evidence['brake'], string]>([
    [undefined, 'none', ago(0)],
    [undefined, 'on', `${ago(0)} braked`],
    [ago(5), 'on', `${ago(5)} braked`],
    [`${ago(5)} braked`, 'unknown', `${ago(5)} braked`],
    [`${ago(5)} braked`, 'off', ago(0)],
  ])('%s becomes, with the brake %s, %s', (mark, brake, next) => {
    expect(markFor(mark ? marked(mark) : nlb('a'), evidence({}, { brake }))).toBe(next);
  });

  test("of a cluster's deletion counts only if the whole set has the same", () => {
    const seen = (name: string, arn: string) => nlb(name, { 'berth/deleted-cluster': arn });
    expect(recordedArn(setOf(LBC, [seen('a', 'arn:1'), ruleIn('nodes', 'sg-a')]))).toBe('arn:1');
    expect(recordedArn(setOf(LBC, [seen('a', 'arn:1'), nlb('b')]))).toBeUndefined();
  });
});

describe('a set of several resources', () => {
  const DELETE = { 'berth/deletion-policy': 'delete' };
  const AT_ONCE = evidence({}, { graceSeconds: 0 });
  const own = (...resources: Resource[]) => setOf('berth', resources);
  const retained = (minutes: number) => nlb('a', { 'berth/retained': ago(minutes) });
  const withTarget = (owner: Partial<OwnerEvidence> = {}) =>
    evidence(owner, { targets: [{ target: { id: 'i-1', port: 1 }, health: 'running', own: true }] });
  const asks = (policy: string, state: OwnerEvidence['state']) =>
    evidence(
      { state, service: service('web', {}, { annotations: { 'berth/deletion-policy': policy } }) },
      { graceSeconds: 0 },
    );
  const backend = (tags = {}) => group('backend', { ...BACKEND, ...tags });
  const running = { target: { id: 'i-1', port: 1 }, health: 'running', own: false } as const;

  // prettier-ignore
  test.each<[string, ResourceSet, Evidence, Partial<Decision>]>([
    ['waits for its newest mark', setOf(LBC, [marked(ago(60)), marked(ago(4), 'b')]), evidence(), { action: 'wait', due: NOW + 6 * MINUTE }],
    ['is marked if one part is not', setOf(LBC, [marked(ago(60)), nlb('b')]), evidence(), { action: 'mark' }],
    ['is marked if one part is not braked', setOf(LBC, [marked(`${ago(1)} braked`), marked(ago(1), 'b')]), evidence({}, { brake: 'on' }), { action: 'mark' }],
    ['goes without a grace period, whatever its marks say', setOf(LBC, [marked(ago(-1))]), AT_ONCE, { action: 'delete' }],
    ["is kept if any part of another's is retained", setOf(LBC, [nlb('a'), targetGroup('tg', { 'berth/retained': '' })]), AT_ONCE, { verdict: 'kept' }],
    ["goes if only a part of berth's is", own(nlb('a', DELETE), targetGroup('tg', { 'berth/retained': '' })), AT_ONCE, { action: 'delete' }],
    ['is retained if one NLB asks for that', own(nlb('a', DELETE), nlb('b')), AT_ONCE, { action: 'retain' }],
    ['goes without an NLB, whatever the Service asks', own(targetGroup('tg')), asks('retain', 'given-up'), { action: 'delete' }],
    ['goes on the word of its Service', own(nlb('a')), asks(' Delete ', 'given-up'), { action: 'delete' }],
    ['does not go on the word of a later Service', own(nlb('a')), asks('delete', 'absent'), { action: 'retain' }],
    ['is emptied if one NLB was only just retained', own(retained(1), nlb('b')), withTarget(), { action: 'retain' }],
    ['also beside a Service of type ClusterIP', own(retained(1)), withTarget({ service: service('web', { type: 'ClusterIP' }) }), { action: 'retain' }],
    ['also beside one that is being deleted', own(retained(1)), withTarget({ service: service('web', {}, { terminating: true }) }), { action: 'retain' }],
    ['but not on a suspicion', own(retained(1)), withTarget({ state: 'suspected' }), { action: 'keep', verdict: 'kept' }],
    ['is only suspected', own(nlb('a', DELETE)), evidence({ state: 'suspected' }), { action: 'keep', verdict: 'probably-orphaned' }],
    ['is not even that if it is to be retained', own(nlb('a')), evidence({ state: 'suspected' }), { action: 'keep', verdict: 'kept' }],
    ["goes on EKS's word though an unhealthy instance runs", setOf(LBC, [nlb('a')]), evidence({ source: 'eks' }, { graceSeconds: 0, targets: [running] }), { action: 'delete' }],
    ['is an unused backend group, and gets ten minutes', setOf(LBC, [backend()], SHARED), AT_ONCE, { due: NOW + 10 * MINUTE }],
    ['or more, if the grace period is longer', setOf(LBC, [backend()], SHARED), evidence({}, { graceSeconds: 3600 }), { due: NOW + 60 * MINUTE }],
    ['but none if it has a user', setOf(LBC, [backend()], SHARED, [nlb('a')]), AT_ONCE, { action: 'delete' }],
    ['or a rule', setOf(LBC, [ruleIn('nodes', 'sg-backend'), backend()], SHARED), AT_ONCE, { action: 'delete' }],
    ['or has had one', setOf(LBC, [backend({ 'berth/made-for': 'shared' })], SHARED), AT_ONCE, { action: 'delete' }],
  ])('%s', (_, set, known, decision) => {
    expect(decide(set, known)).toMatchObject(decision);
  });
});

test('neither the brake nor a restore holds up what EKS speaks for', () => {
  const known = evidence({ source: 'eks' }, { brake: 'on', restoredAt: NOW });
  expect(findingOf(setOf(LBC, [marked(ago(10))]), known).decision.action).toBe('delete');
});

test('what has not been examined is neither protected nor served', () => {
  expect(unexamined(evidence(), evidence().owner)).toEqual(evidence());
});

describe('what is shared', () => {
  const IN_USE = { action: 'keep', verdict: 'in-use' } as const;
  const PROBABLY = { action: 'keep', verdict: 'probably-orphaned' } as const;
  const [a, b] = [nlb('a'), nlb('b')];

  // prettier-ignore
  test.each<[Partial<Decision>, Partial<Decision>, string]>([
    [{}, {}, 'delete orphaned: gone'],
    [{}, IN_USE, 'keep in-use: it is needed by load balancer b'],
    [{}, PROBABLY, 'keep in-use: it is needed by load balancer b'],
    [{}, { action: 'wait' }, 'keep orphaned: it goes after load balancer b'],
    [{ action: 'mark' }, { action: 'wait' }, 'mark orphaned: gone'],
    [{ action: 'keep', verdict: 'unknown' }, IN_USE, 'keep unknown: gone'],
    [PROBABLY, PROBABLY, 'keep probably-orphaned: gone'],
    [PROBABLY, IN_USE, 'keep in-use: it is needed by load balancer b'],
  ])('with %j, a user that goes, and one with %j: %s', (own, users, expected) => {
    const shared = finding(setOf(LBC, [group('backend')], SHARED, [a, b]), own);
    const { action, verdict, why } = keepWhatOthersNeed([shared, finding(setOf(LBC, [a])), finding(setOf(LBC, [b]), users)])[0]!.decision;
    expect(`${action} ${verdict}: ${why}`).toBe(expected);
  });
});

test('the brake counts what is absent from a live cluster and not kept, and whatever is unchecked', () => {
  const counts = (owner: Partial<OwnerEvidence>, decision: Partial<Decision> = {}, unchecked?: true) =>
    isPendingDeletion({ ...finding(setOf(LBC, []), decision, evidence(owner)), unchecked });
  expect([counts({}), counts({ state: 'unknown' }, { action: 'keep' }, true)]).toEqual([true, true]);
  expect([counts({ source: 'eks' }), counts({ state: 'given-up' }), counts({}, { action: 'keep' })]).toEqual([
    false,
    false,
    false,
  ]);
});

test('the last restore is that of the newest Service in use which is newer than one of its load balancers', () => {
  const at = (createdAt: number, state: OwnerEvidence['state'] = 'in-use') =>
    finding(
      setOf(LBC, [nlb('a'), nlb('b', {}, { createdAt: NOW + 9 })]),
      {},
      evidence({ state, service: service('web', {}, { createdAt }) }),
    );
  expect(lastRestore([at(NOW + 1), at(NOW + 2), at(NOW + 3, 'absent')])).toBe(NOW + 2);
  expect(lastRestore([at(NOW), finding(setOf(LBC, [nlb('a')]), {}, evidence({ state: 'in-use' }))])).toBe(
    -Infinity,
  );
});
