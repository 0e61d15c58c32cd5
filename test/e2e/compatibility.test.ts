import { expect, test } from '@jest/globals';
import { FORMATS, recorded } from '../compatibility/recording.ts';
import { recordCommands } from './commands.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest();

test(
  'every command keeps the exit codes and JSON keys of every release',
  inWorld(async (world) => {
    const today = new Set(await recordCommands(world));
    const promised = FORMATS.flatMap((format) => recorded<string[]>(format, 'commands'));
    expect(promised.length).toBeGreaterThan(100);
    expect(promised.filter((line) => !today.has(line))).toEqual([]);
  }),
  240_000,
);
