// Which set berth's direct rules belong to, and which NLBs they have to wait for.
import { expect, test } from '@jest/globals';
import { NAMED_PORT } from '../../shared/model/backend.ts';
import { backendGroupName, directRuleDescription } from '../../shared/model/names.ts';
import type { Balancer, Resource } from '../../shared/model/resources.ts';
import { resourceSets } from '../../shared/orphans/resource-sets.ts';
import { BACKEND, BERTHS, group, nlb, OWNED, rule, targetGroup } from './builders.ts';

const CLUSTER = { name: 'prod', uid: 'u1' };
const backend = group(backendGroupName(CLUSTER), { 'berth/cluster': 'prod', 'berth/cluster-uid': 'u1' });
const nodesWith = (uid?: string) =>
  group('nodes', OWNED, { ingress: [rule('10.0.0.0/8', directRuleDescription({ uid }))] });

const holdersOfRules = (...all: Resource[]) =>
  resourceSets(all).filter(({ resources }) => resources.some(({ kind }) => kind === 'rule'));

function usersOf(balancer: Balancer, port: number, nodes = nodesWith('u1')) {
  const forwarded = targetGroup('a', balancer.tags, [balancer], { port, protocol: 'TCP' });
  const sets = resourceSets([backend, nodes, balancer, forwarded]);
  return sets.find(({ resources }) => resources.includes(backend))!.users;
}

test("they go with the cluster's backend group, and with no other set", () => {
  // Another controller's set names no cluster uid.
  const others = [nlb('a', BERTHS), group('theirs', BACKEND), { ...nodesWith(undefined), id: 'sg-more' }];
  const holders = holdersOfRules(backend, nodesWith('u1'), ...others);
  expect(holders.map(({ resources }) => resources.at(-1))).toEqual([backend]);
});

test.each<[string, Balancer, number, boolean]>([
  ['reaches their port', nlb('a', BERTHS), 31000, true],
  ['has a named port, which may be any', nlb('a', BERTHS), NAMED_PORT, true],
  ['reaches another port', nlb('a', BERTHS), 31001, false],
  ['has security groups', nlb('a', BERTHS, { securityGroups: ['sg-own'] }), 31000, false],
  ["is another cluster's", nlb('a', { ...BERTHS, 'berth/cluster': 'test' }), 31000, false],
])('an NLB that %s', (_, balancer, port, usesThem) => {
  expect(usersOf(balancer, port)).toEqual(usesThem ? [balancer] : []);
});

test('a backend group without such rules waits for no NLB that lacks groups', () => {
  expect(usersOf(nlb('a', BERTHS), NAMED_PORT, nodesWith('u2'))).toEqual([]);
});
