import { expect, test } from '@jest/globals';
import {
  betweenClasses,
  type Crash,
  deletedMidway,
  handOver,
  type StartName,
  STARTS,
  twoCommands,
} from './handovers.ts';

// `npm run simulate -- --handovers` crashes every one of these, in both directions.

test.each(Object.keys(STARTS) as StartName[])(
  'an NLB of %s is adopted and handed back with no request lost',
  async (name) => {
    expect((await handOver(name, 'hand-back')).faults).toEqual([]);
  },
);

test.each<[StartName, 'adopt' | 'hand-back', Crash['mishap'], Crash['write'], Partial<Crash>?]>(
  [
    ['the cloud provider, with the policy Local', 'adopt', 'the type is set back', betweenClasses],
    ['the cloud provider', 'adopt', "the type is set back with berth's class", betweenClasses],
    ['the cloud provider', 'hand-back', 'the type is set back', betweenClasses],
    ['the cloud provider, open to all, with two ports', 'adopt', 'a port is removed', 2, { survives: true }],
    ['the controller, with two ports', 'adopt', 'a port is removed', betweenClasses],
    ['the controller', 'adopt', 'the type is set back', betweenClasses],
    ['the controller', 'hand-back', "the type is set back with berth's class", betweenClasses],
  ].map((row) => [...row, {}].slice(0, 5) as any),
)('with %s, %s holds when %s', async (name, verb, mishap, write, more) => {
  expect((await handOver(name, verb, { write, after: true, mishap, ...more })).faults).toEqual([]);
});

test.each([
  ['adopt', 'adopt', 0],
  ['adopt', 'hand-back', 14],
  ['hand-back', 'hand-back', 16],
  ['hand-back', 'adopt', 16],
] as const)(
  'of %s and %s at once, one goes on and the other says why it stops',
  async (first, second, write) => {
    expect(await twoCommands('the cloud provider', [first, second], write)).toEqual([]);
  },
);

const serving: Crash['write'] = ({ status }) =>
  status.conditions?.some(({ type, reason }: any) => type === 'berth/Handover' && reason === 'Serving');

test.each<[StartName, 'adopt' | 'hand-back', string, Omit<Crash, 'after'>]>([
  ['the cloud provider', 'adopt', 'between classes', { write: betweenClasses }],
  ['the cloud provider', 'adopt', 'by force', { write: serving, mishap: 'the Service is deleted by force' }],
  ['the controller', 'adopt', 'while berth serves it', { write: serving }],
  ['the controller', 'adopt', 'under the running command', { write: betweenClasses, survives: true }],
  ['the controller', 'hand-back', "with both controllers' tags", { write: 14 }],
])('with %s, %s leaves nothing of a Service that is deleted %s', async (name, verb, _, crash) => {
  expect(await deletedMidway(name, verb, { after: true, ...crash })).toEqual([]);
});

test('a listener may move while hand-back waits for the controller to forget its tags', async () => {
  const name = 'the controller, with gated pods and no class or node port';
  expect(await twoCommands(name, ['adopt', 'hand-back'], 31)).toEqual([]);
});
