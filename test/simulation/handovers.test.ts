import { expect, test } from '@jest/globals';
import type { History } from './history.ts';
import { run } from './run.ts';
import { type Disturbance, handover, type Verb } from './scripted/handovers.ts';
import { ADOPTABLE, type StartName } from './stage/starts.ts';

// `npm run simulate -- --handovers` disturbs every one of these at each write.

/** How each command has ended, once the history has broken no invariant. */
async function outcomesOf(history: History) {
  const { violation, commands } = await run(history);
  expect(violation).toBeUndefined();
  return commands.map(({ outcome }) => outcome!);
}

test.each(ADOPTABLE)('an NLB of %s is adopted and handed back with no request lost', async (start) => {
  expect(await outcomesOf(handover(start, 'hand back', undefined, true))).toEqual(['done', 'done']);
});

const BETWEEN = 'between classes';

test.each<[StartName, Verb, Disturbance['mishap'], Disturbance['at'], boolean]>([
  ['the cloud provider, with the policy Local', 'adopt', 'the type is set back', BETWEEN, true],
  ['the cloud provider', 'adopt', "the type is set back with berth's class", BETWEEN, true],
  ['the cloud provider', 'hand back', 'the type is set back', BETWEEN, true],
  ['the cloud provider, open to all, with two ports', 'adopt', 'a port is removed', 3, false],
  ['the controller, with two ports', 'adopt', 'a port is removed', BETWEEN, true],
  ['the controller', 'adopt', 'the type is set back', BETWEEN, true],
  ['the controller', 'hand back', "the type is set back with berth's class", BETWEEN, true],
])('with %s, %s holds when %s', async (start, verb, mishap, at, dies) => {
  const outcomes = await outcomesOf(handover(start, verb, { at, mishap, dies }));
  expect(outcomes.slice(verb === 'adopt' ? 0 : 1)).toEqual(dies ? ['killed', 'done'] : ['done']);
});

test.each<[Verb, Disturbance['mishap'], number]>([
  ['adopt', 'adopt starts', 0],
  ['adopt', 'hand-back starts', 14],
  ['hand back', 'hand-back starts', 16],
  ['hand back', 'adopt starts', 16],
])('when %s runs and %s, one goes on and the other says why it stops', async (verb, mishap, at) => {
  const all = await outcomesOf(handover('the cloud provider', verb, { at, mishap }));
  const outcomes = all.slice(verb === 'adopt' ? 0 : 1);
  expect(outcomes).toHaveLength(2);
  expect(outcomes).toContain('done');
  expect(outcomes.filter((each) => !/^done$|has stopped, because|being handed back/.test(each))).toEqual([]);
});

test.each<[StartName, Verb, string, Partial<Disturbance> & Pick<Disturbance, 'at'>]>([
  ['the cloud provider', 'adopt', 'between classes', { at: BETWEEN }],
  [
    'the cloud provider',
    'adopt',
    'by force',
    { at: 'while berth serves', mishap: 'the Service is deleted by force' },
  ],
  ['the controller', 'adopt', 'while berth serves it', { at: 'while berth serves' }],
  ['the controller', 'adopt', 'under the running command', { at: BETWEEN, dies: false }],
  ['the controller', 'hand back', "with both controllers' tags", { at: 15 }],
])('with %s, %s leaves nothing of a Service that is deleted %s', async (start, verb, _, given) => {
  const disturbance: Disturbance = { mishap: 'the Service is deleted', dies: true, ...given };
  const outcomes = await outcomesOf(handover(start, verb, disturbance));
  expect(outcomes.at(-1)).toMatch(disturbance.dies ? 'killed' : 'has been deleted');
});

test('a listener may move while hand-back waits for the controller to forget its tags', async () => {
  const start = 'the controller, with gated pods and no class or node port';
  const history = handover(start, 'adopt', { at: 'while berth serves', mishap: 'hand-back starts' });
  history.steps.at(-1)!.action = { kind: 'hand back', isPatient: true };
  expect(await outcomesOf(history)).toEqual([expect.stringMatching('has stopped, because'), 'done']);
});
