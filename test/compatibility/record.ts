// Records the checkout as a release: npm run record -- format-N
import '../loopback.ts';
import { deepStrictEqual } from 'node:assert';
import { mkdirSync, writeFileSync } from 'node:fs';
import { World } from '../../demo/world/world.ts';
import { recordCommands } from '../e2e/commands.ts';
import { startServers } from '../e2e/harness/servers.ts';
import { World as EndToEndWorld } from '../e2e/harness/world.ts';
import { publicInterface, publishedParameter } from './interface.ts';
import { Recorder } from './recorder.ts';
import type { Recording } from './recording.ts';
import { replay } from './replay.ts';
import { recordStoredState } from './scenario.ts';
import { SITUATIONS } from './situations/all.ts';

const [format = ''] = process.argv.slice(2);
if (!/^format-\d+$/.test(format)) throw new Error('Name the recording, as in: npm run record -- format-3');

const folder = new URL(`${format}/`, import.meta.url);
// A recording is never rewritten, so this fails if the folder exists.
mkdirSync(folder);
mkdirSync(new URL('situations', folder));

/** One item a line. */
const lines = (value: unknown): string =>
  Array.isArray(value) && value.length > 0
    ? `[\n${value.map((item) => JSON.stringify(item)).join(',\n')}\n]`
    : JSON.stringify(value);
const save = (name: string, text: string) => writeFileSync(new URL(`${name}.json`, folder), `${text}\n`);

function textOf(recording: Recording): string {
  const fields = Object.entries(recording).filter(([, value]) => value !== undefined);
  return `{\n${fields.map(([key, value]) => `"${key}": ${lines(value)}`).join(',\n')}\n}`;
}

/** What a replay must restore, without the ids that the cloud chooses. */
function outline({ cloud }: World): string {
  const all = [
    cloud.loadBalancers
      .all()
      .map(({ name, tags, attributes, mappings }) => [name, tags, attributes, mappings]),
    cloud.listeners.all().map(({ port, tags, forward }) => [port, tags, forward]),
    cloud.targetGroups
      .all()
      .map(({ name, tags, healthCheck, targets }) => [name, tags, healthCheck, targets]),
    cloud.securityGroups.all().map(({ name, tags, ingress }) => [name, tags, ingress]),
  ];
  return JSON.stringify(all, undefined, 1).replaceAll(/[0-9a-f]{16,}/g, 'ID');
}

save('stored', textOf(await recordStoredState()));
for (const [name, situation] of Object.entries(SITUATIONS)) {
  const world = await Recorder.begin(situation.options);
  await situation.play(world);
  const [text, expected] = [textOf(world.recording()), outline(world)];
  deepStrictEqual([name, outline(await replay(JSON.parse(text), World))], [name, expected]);
  save(`situations/${name}`, text);
}
save('interface', lines(await publicInterface()));
save('parameter', JSON.stringify(publishedParameter()));

const servers = await startServers();
const world = await EndToEndWorld.create(servers);
try {
  save('commands', lines(await recordCommands(world)));
} finally {
  await world.close();
  await servers.stop();
}
