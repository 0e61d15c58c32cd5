// Records the checkout as a release: npm run record -- format-N
import '../loopback.ts';
import { mkdirSync, writeFileSync } from 'node:fs';
import { recordCommands } from '../e2e/commands.ts';
import { startServers } from '../e2e/harness/servers.ts';
import { World } from '../e2e/harness/world.ts';
import { publicInterface } from './interface.ts';
import { recordStoredState } from './scenario.ts';

const [format = ''] = process.argv.slice(2);
if (!/^format-\d+$/.test(format)) throw new Error('Name the recording, as in: npm run record -- format-2');

const folder = new URL(`${format}/`, import.meta.url);
// A recording is never rewritten, so this fails if the folder exists.
mkdirSync(folder);

/** One item a line. */
const lines = (value: unknown): string =>
  Array.isArray(value)
    ? `[\n${value.map((item) => JSON.stringify(item)).join(',\n')}\n]`
    : JSON.stringify(value);
const save = (name: string, text: string) => writeFileSync(new URL(`${name}.json`, folder), `${text}\n`);

const stored = Object.entries(await recordStoredState()).map(([key, value]) => `"${key}": ${lines(value)}`);
save('stored', `{\n${stored.join(',\n')}\n}`);
save('interface', lines(await publicInterface()));

const servers = await startServers();
const world = await World.create(servers);
try {
  save('commands', lines(await recordCommands(world)));
} finally {
  await world.close();
  await servers.stop();
}
