import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import semver from 'semver';
import { toSemver } from '../../shared/core/version.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const IN_ORDER = [
  ['84c76d1', '0.0.0+84c76d1'],
  ['v1.0.0', '1.0.0'],
  ['v1.0.0-9-g84c76d1', '1.0.1-0.9+84c76d1'],
  ['v1.0.0-10-g0123456', '1.0.1-0.10+0123456'],
  ['v1.0.1', '1.0.1'],
  ['v1.1.0-alpha.0', '1.1.0-alpha.0'],
  ['v1.1.0-alpha.0-6-g84c76d1', '1.1.0-alpha.0.6+84c76d1'],
  ['v1.1.0-alpha.0-12-g84c76d1-dirty', '1.1.0-alpha.0.12+84c76d1.dirty'],
  ['v1.1.0-dirty', '1.1.0+dirty'],
] as const;

test.each([...IN_ORDER, ['', '0.0.0+unknown'], ['v1-nightly', '0.0.0+unknown']])(
  '"%s" is %s',
  (description, expected) => {
    expect(toSemver(description)).toBe(expected);
  },
);

test('versions are valid semver, and sort in the order of their commits', () => {
  const versions = IN_ORDER.map(([description]) => toSemver(description));
  expect(semver.sort(versions.toReversed())).toEqual(versions);
});

describe('in a scratch repository', () => {
  let repository: string;
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_SYSTEM: '/dev/null' };
  const git = (...args: string[]) =>
    execFileSync('git', args, { cwd: repository, env, encoding: 'utf8' }).trim();
  const commit = () => git('commit', '--quiet', '--allow-empty', '--message=Work');
  const head = () => git('rev-parse', '--short', 'HEAD');
  const release = (version: string) =>
    spawnSync('bash', [join(ROOT, '.ci/release'), version], { cwd: repository, env, encoding: 'utf8' });

  function versionIn(directory: string): string {
    const file = pathToFileURL(join(directory, 'shared/core/version.ts'));
    const script = `console.log((await import('${file.href}')).version())`;
    const args = ['--import=tsx', '--input-type=module', '--eval', script];
    return execFileSync(process.execPath, args, { cwd: ROOT, env, encoding: 'utf8' }).trim();
  }

  /** Unpacks inside the repository, where git would find the wrong history if it were asked. */
  function unpack(ref: string): string {
    const directory = mkdtempSync(join(repository, 'archive-'));
    git('archive', '--output', join(directory, 'source.tar'), ref);
    execFileSync('tar', ['-xf', 'source.tar'], { cwd: directory });
    return directory;
  }

  beforeEach(() => {
    repository = mkdtempSync(join(tmpdir(), 'berth-release-'));
    mkdirSync(join(repository, 'shared'));
    for (const file of ['.gitattributes', 'package.json', 'shared/core/version.ts']) {
      cpSync(join(ROOT, file), join(repository, file));
    }
    git('init', '--quiet', '--initial-branch=main');
    git('config', 'user.name', 'test');
    git('config', 'user.email', 'test@example.com');
    git('add', '.');
    commit();
  });
  afterEach(() => rmSync(repository, { recursive: true, force: true }));

  test('a release splits off a branch, and main moves on to the next alpha', () => {
    const released = head();
    expect(release('1.0.0').status).toBe(0);
    expect(git('rev-parse', '--short', 'release-1.0')).toBe(released);
    expect(git('describe', 'release-1.0')).toBe('v1.0.0');
    expect(git('describe', 'main')).toBe('v1.1.0-alpha.0');

    commit();
    expect(versionIn(repository)).toBe(`1.1.0-alpha.0.1+${head()}`);
  });

  test('a patch is tagged on the release branch, and main never sees it', () => {
    release('1.0.0');
    git('switch', '--quiet', 'release-1.0');
    commit();
    expect(release('1.0.1').status).toBe(0);
    expect(versionIn(repository)).toBe('1.0.1');
    expect(git('tag', '--merged', 'main')).toBe('v1.0.0\nv1.1.0-alpha.0');
  });

  test('a source archive knows its version, with or without a tag', () => {
    expect(versionIn(unpack('HEAD'))).toBe(`0.0.0+${head()}`);
    release('1.0.0');
    expect(versionIn(unpack('v1.0.0'))).toBe('1.0.0');
  });

  test.each<[string, string, () => unknown]>([
    ['1.1', 'usage', commit],
    ['1.01.0', 'usage', commit],
    ['1.0.0', 'v1.0.0 exists already', commit],
    ['0.9.0', 'choose a later version', commit],
    ['1.0.1', 'is released from release-1.0', commit],
    ['1.1.0', 'nothing has been committed since v1.1.0-alpha.0', () => {}],
    ['1.1.0', 'commit or discard', () => appendFileSync(join(repository, 'package.json'), ' ')],
  ])('after 1.0.0, releasing %s is refused with "%s" and changes nothing', (version, message, prepare) => {
    release('1.0.0');
    prepare();
    const before = git('show-ref');
    const { status, stderr } = release(version);
    expect(stderr).toContain(message);
    expect(status).not.toBe(0);
    expect(git('show-ref')).toBe(before);
  });
});
