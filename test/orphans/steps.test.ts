import { expect, test } from '@jest/globals';
import { stepsOf } from '../../shared/orphans/delete/steps.ts';
import type { Decision } from '../../shared/orphans/decide.ts';
import type { Evidence } from '../../shared/orphans/evidence.ts';
import type { ResourceSet } from '../../shared/model/resources.ts';
import { BACKEND, evidence, finding, group, nlb, ruleIn, setOf, SHARED, targetGroup } from './builders.ts';

const LBC = 'load-balancer-controller';
const KEEP = { action: 'keep', verdict: 'unknown' } as const;
const BY_EKS = evidence({ source: 'eks', arn: 'arn:prod' });
const MARKED = nlb('a', { 'berth/orphaned-at': 'then', 'berth/deleted-cluster': 'arn:prod' });
const [generated, backend] = [group('k8s-shop-web-1'), group('backend', BACKEND)];

function lines(set: ResourceSet, decision: Partial<Decision>, known?: Evidence) {
  return stepsOf(finding(set, decision, known)).map((step) => {
    const keys = step.kind === 'tag' ? Object.keys(step.to) : step.kind === 'untag' ? step.keys : [];
    const targets = step.kind === 'deregister' ? step.targets.map(({ id }) => id) : [];
    return [step.kind, step.on.name, ...keys.map((key) => key.replace('berth/', '')), ...targets].join(' ');
  });
}

// prettier-ignore
test.each<[string, ResourceSet, Partial<Decision>, Evidence | undefined, string[]]>([
  ["the provider's group is told its Service before its NLB goes", setOf('cloud-provider', [nlb('a'), targetGroup('k8s-shop-web-2'), generated, group('k8s-elb-a')]), {}, undefined, ['tag k8s-shop-web-1 made-for']],
  ['but not while it waits', setOf('cloud-provider', [nlb('a'), generated]), { action: 'wait' }, undefined, []],
  ["nor another controller's", setOf(LBC, [nlb('a'), generated]), {}, undefined, []],
  ['the backend group is told that it had a user', setOf(LBC, [backend], SHARED, [nlb('a')]), {}, undefined, ['tag backend made-for']],
  ['or a rule', setOf(LBC, [ruleIn('nodes', backend.id), backend], SHARED), {}, undefined, ['tag backend made-for']],
  ['but not if it had neither', setOf(LBC, [backend], SHARED), {}, undefined, []],
  ["a cluster's deletion is recorded on another's orphan", setOf(LBC, [nlb('a')]), { action: 'wait' }, BY_EKS, ['tag a deleted-cluster']],
  ['also on one that a target keeps', setOf(LBC, [nlb('a')]), { ...KEEP, servedTarget: 'i-1' }, BY_EKS, ['tag a deleted-cluster']],
  ['but not on what stays anyway', setOf(LBC, [nlb('a')]), KEEP, BY_EKS, []],
  ['nor without includeForeign', setOf(LBC, [nlb('a')]), { ...KEEP, servedTarget: 'i-1' }, { ...BY_EKS, includeForeign: false }, []],
  ["nor on berth's own", setOf('berth', [nlb('a')]), { action: 'wait' }, BY_EKS, []],
  ["nor on Auto Mode's", setOf('auto-mode', [nlb('a')]), { ...KEEP, servedTarget: 'i-1' }, BY_EKS, []],
  ['what is in use loses both marks', setOf(LBC, [MARKED]), { ...KEEP, verdict: 'in-use' }, undefined, ['untag a orphaned-at deleted-cluster']],
  ['what serves a stranger loses one', setOf(LBC, [MARKED]), { ...KEEP, servedTarget: 'i-1' }, undefined, ['untag a orphaned-at']],
  ['what is unknown loses none', setOf(LBC, [MARKED]), KEEP, undefined, []],
])('%s', (_, set, decision, known, tagging) => {
  expect(lines(set, decision, known).filter((line) => /^(un)?tag/.test(line))).toEqual(tagging);
});

test('a deletion goes from the front to the back', () => {
  const resources = [
    nlb('alb', {}, { type: 'application' }),
    nlb('front'),
    targetGroup('pods'),
    targetGroup('to-alb', {}, [], { targetType: 'alb' }),
  ];
  expect(lines(setOf(LBC, [...resources, ruleIn('nodes', 'sg-own'), group('own')]), {})).toEqual([
    ...['front', 'to-alb', 'alb', 'pods'].map((name) => `delete ${name}`),
    'revoke sg-nodes',
    'delete own',
  ]);
});

test('retaining empties only the groups that are behind nothing else, and tags the NLB last', () => {
  const own = nlb('a');
  const since = { 'berth/retained': 'then' };
  const groups = [
    targetGroup('own', since, [own]),
    targetGroup('empty', since, [own]),
    targetGroup('both', since, [own, nlb('b')]),
  ];
  const targets = ['own', 'both'].map((name) => ({
    target: { id: `i-${name}`, port: 1 },
    targetGroupArn: `arn:${name}`,
    health: 'running' as const,
    own: true,
  }));
  expect(
    lines(setOf('berth', [own, ...groups, group('sg')]), { action: 'retain' }, evidence({}, { targets })),
  ).toEqual(['deregister own i-own', 'tag sg retained', 'tag a retained']);
});

test('nothing is deleted while it waits', () => {
  expect(lines(setOf(LBC, [nlb('a')]), { action: 'wait' })).toEqual([]);
});
