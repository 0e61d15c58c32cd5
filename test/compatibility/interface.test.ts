import { expect, test } from '@jest/globals';
import { World } from '../../demo/world/world.ts';
import { listInstallations } from '../../shared/aws/installations.ts';
import { publicInterface } from './interface.ts';
import { FORMATS, FORMATS_SINCE_2, recorded } from './recording.ts';

/** The CloudFormation logical ids that an upgrade deletes. List only a resource that holds no state, and say why. */
const DROPPED_LOGICAL_IDS: string[] = [
  // A permission and retry settings, for a rule that no longer invokes route directly.
  'BerthChangesAllowEventRuleberthprodBerthrouteFunction242007FE1E11A7D6',
  'BerthrouteFunctionEventInvokeConfig98986F5F',
];

const logicalIdIn = (line: string) => /^\w+ stack has (\w+):/.exec(line)?.[1];
const today = await publicInterface();

/** CHANGELOG.md tells users of each, and how to keep the old value. */
const CHANGED_DEFAULTS = ['prop targetGroupsPerSecond defaults to 3.3'];

test.each(FORMATS)('every flag, prop, export, annotation and logical id of %s is still there', (format) => {
  const missing = recorded<string[]>(format, 'interface').filter(
    (line) => !today.includes(line) && !CHANGED_DEFAULTS.includes(line),
  );
  expect(missing.filter((line) => !DROPPED_LOGICAL_IDS.includes(logicalIdIn(line)!))).toEqual([]);
});

test('a logical id that is listed as dropped is in no stack', () => {
  expect(today.filter((line) => DROPPED_LOGICAL_IDS.includes(logicalIdIn(line)!))).toEqual([]);
});

test.each(FORMATS_SINCE_2)('the commands read the settings that a stack of %s published', async (format) => {
  const ssm: any = { send: async () => ({ Parameters: [recorded(format, 'parameter')] }) };
  const { clock, ctx } = new World();
  const { found, warnings } = await clock.run(listInstallations({ ...ctx, ssm }, 'prod'));
  expect(warnings).toEqual([]);
  expect(found).toMatchObject([
    {
      settings: { clusterName: 'prod', maxDeletions: 3, defaultTags: { env: 'test' } },
      deadLetterQueueUrls: [expect.any(String), expect.any(String)],
    },
  ]);
});
